"""The whole analysis of one outcome: the unit of work that is saved, resumed and sent out."""

import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import Floats
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, plain
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.display.progress import Advance
from grovr.effects import growing
from grovr.effects.cohort import Fitting
from grovr.effects.fit import Fit
from grovr.effects.measured import Measured
from grovr.effects.summary import summarise
from grovr.fairness.audit import audit_fairness
from grovr.policy.groups import gap_groups
from grovr.policy.learn import Policy, solve, too_few
from grovr.policy.problem import Problem
from grovr.study.design import Design
from grovr.study.modifiers import find_modifiers
from grovr.study.partition import partition
from grovr.study.ranking import compare_with_ranking

# An outcome's figures, and its rows as Parquet.
type Finished = tuple[Json, bytes]

STEPS = 2
RULE_PARTS = ("modifiers", "policy", "ranking", "frontiers", "partition", "fairness")
# One forest at a time in a process, and each warning with its own outcome.
_one_at_a_time = threading.Lock()


def analyse(design: Design, outcome: str, threads: int, advance: Advance) -> Finished:
    with (
        _one_at_a_time,
        # BLAS rounds differently with each number of threads, and workers have their own.
        threadpool_limits(1, user_api="blas"),
        warnings.catch_warnings(record=True) as caught,
    ):
        warnings.simplefilter("always", GrovrWarning)
        spec, measured = design.spec, Measured(design.outcomes[outcome])
        fitting = Fitting(spec.num_trees, spec.seed, spec.engine, threads)
        fit = measured.fit(design, fitting)
        lower, costs = outcome in spec.lower_is_better, np.outer(design.costs[outcome], [0, 1])
        fit = replace(fit, scores=replace(fit.scores, lower_is_better=lower, costs=costs))
        figures = summarise(fit, design, fitting, spec.adjusted_level).to_dict()
        rows = pd.DataFrame(
            {"position": np.arange(len(design)), "test": design.test}
            | {"propensity": fit.propensities[:, 1], "control": fit.scores.values[:, 0]}
            | {"treated": fit.scores.values[:, 1], "effect": fit.predicted[:, 0]}
        )[fit.known].reset_index(drop=True)
        advance(f"{outcome}: effect estimated")
        figures |= dict.fromkeys(RULE_PARTS) | {"no_policy": _why_no_rule(design, outcome, figures)}
        if figures["no_policy"] is None:
            figures |= _allocate(design, outcome, fit, figures["sd"], rows, fitting)
        advance(f"{outcome}: done")
    ours = [
        str(warning.message) for warning in caught if issubclass(warning.category, GrovrWarning)
    ]
    # grf's warning about propensities advises R arguments; the overlap figures say it in full.
    told = [text for text in ours if not text.startswith("Estimated treatment propensities")]
    return plain(figures | {"warnings": list(dict.fromkeys(told))}), rows.to_parquet()


def _why_no_rule(design: Design, outcome: str, figures: Json) -> str | None:
    if figures["overlap"]["poor"]:
        return "Overlap is too poor to support the average effect, or any rule."
    if not figures["passes_gate"] and outcome not in design.spec.policy_outcomes:
        return "The adjusted interval for its effect includes zero."
    observed = design.observed(outcome)
    return too_few(design.sample.take(observed), design.test[observed])


def _allocate(
    design: Design, outcome: str, fit: Fit, sd: float, rows: pd.DataFrame, fitting: Fitting
) -> Json:
    """The figures of the outcome's rule. Its assignments are added to `rows`."""
    spec, observed, scores, test = (
        design.spec,
        fit.known,
        fit.scores.take(fit.known),
        design.test[fit.known],
    )
    encoding, modifiers = design.policy_encoding, None
    matrix, protected = design.policy_covariates[observed], design.protected.iloc[observed]
    if spec.modifiers == "nexis" and encoding.columns:
        modifiers = find_modifiers(design, observed & ~design.test, scores.take(~test))
        certified = (modifiers or {}).get("sources", [])
        matrix = matrix[:, [feature.column.name in certified for feature in encoding.features]]
        encoding = Encoding(tuple(c for c in encoding.columns if c.name in certified))
    groups = None
    if spec.max_gap is not None:
        groups = gap_groups(design.protected[list(spec.gap_between)])[observed]
    problem = Problem(
        matrix, encoding, protected.index, scores, test, spec, groups, fitting.threads
    )
    policy = solve(problem, outcome_sd=sd, level=spec.adjusted_level)
    rows["action"] = problem.treats(policy.tree.root).astype(np.int8)

    def benefit(effects: Floats, of: Scores) -> Floats:
        return of.as_rewards(np.outer(effects, [0, 1]))[:, 1]

    def ranking() -> Json:
        allowed = replace(design, covariates=design.policy_covariates)
        gains = np.diff(fit.scores.values)[:, 0]
        forest = growing.regression(allowed, fitting, observed & ~design.test, gains)
        effects = forest.predictions[observed & design.test]
        rows.loc[test, "priority"] = priority = benefit(effects, scores.take(test))
        return compare_with_ranking(policy, priority, fitting.threads or 1)

    def frontiers() -> Json:
        gaps = {name: policy.gap_frontier(protected[[name]]).to_dict() for name in spec.protected}
        return {"budget": policy.budget_frontier().to_dict(), "gap": gaps}

    def fairness() -> Json:
        return _audit(design, outcome, policy, rows)

    return {
        "modifiers": modifiers,
        "policy": policy.to_dict() | {"rule_file": _rule_file(design, outcome)},
        "partition": partition(
            policy.tree, matrix, benefit(fit.predicted[observed, 0], scores), scores.sample.weights
        )
        or None,
        "ranking": _attempt("The ranking", ranking) if spec.policy_covariates else None,
        "frontiers": _attempt("The frontiers", frontiers),
        "fairness": _attempt("The fairness audit", fairness) if spec.protected else None,
    }


def _attempt(what: str, part: Callable[[], Json]) -> Json | None:
    """A part that too few rows can rule out, without the effect and the rule being lost."""
    try:
        return part()
    except InputError as error:
        warnings.warn(f"{what} could not be computed. {error}", GrovrWarning, stacklevel=1)
        return None


def _audit(design: Design, outcome: str, policy: Policy, rows: pd.DataFrame) -> Json:
    held_out, sample = design.observed(outcome) & design.test, policy.problem.held_out
    inputs, scored = design.inputs.iloc[held_out], rows[rows["test"]]
    propensity = scored["propensity"].to_numpy()
    return audit_fairness(
        policy.tree,
        scored[list(TWO_ARMS)].set_axis(inputs.index),
        design.protected.iloc[held_out],
        X=inputs,
        clusters=None if design.clusters is None else sample.clusters,
        sample_weights=sample.weights,
        current=propensity if design.current is None else design.current[held_out],
        propensity=propensity,
        cost=design.costs[outcome][held_out],
        lower_is_better=outcome in design.spec.lower_is_better,
    ).to_dict()


def _rule_file(design: Design, outcome: str) -> str:
    """A name that is safe on any system, and differs between outcomes even if case is ignored."""

    def stem(name: str) -> str:
        return re.sub(r"[^\w.-]+", "_", name).strip("._-")[:50] or "outcome"

    outcomes = design.spec.outcomes
    if len({stem(name).casefold() for name in outcomes}) == len(outcomes):
        return f"rules/{stem(outcome)}.json"
    return f"rules/{outcomes.index(outcome) + 1:02}-{stem(outcome)}.json"
