"""From one outcome's scores to its rule, verdict, price, frontiers and audit."""

import re
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.effects.fit import Fit
from grovr.fairness.audit import audit_allocation
from grovr.policy import Policy, Problem, solve, too_few
from grovr.policy.figures.disclosure import nearly_same, published
from grovr.policy.judging.rivals import choice_level
from grovr.study.design import Design
from grovr.study.modifiers import Selector
from grovr.study.partition import partition
from grovr.study.ranking import compare_with_ranking
from grovr.study.rows import RowData
from grovr.study.spec import OVERALL, of_outcome

RULE_PARTS = ("modifiers", "policy", "ranking", "frontiers", "partition")
CLEARLY_MORE = 1.1
NOTHING_FOUND = "The adjusted interval for its effect includes zero, and no rule is shown to help."


def allocate(
    design: Design, outcome: str, fit: Fit, effect: Json, rows: RowData, threads: int
) -> tuple[Json, Policy | None]:
    """The outcome's rule, if it earns one, and its figures. Its assignments are added to `rows`."""
    spec, scores, nothing = design.spec, fit.scores, dict.fromkeys(RULE_PARTS)
    if reason := fit.no_rule or too_few(scores.sample, spec):
        return nothing | {"no_policy": reason}, None
    selector, prices = Selector(design, scores), design.prices
    design = selector.widened()
    spec = design.spec
    problem = Problem(
        design.policy_covariates,
        design.policy_encoding,
        design.inputs.index,
        scores,
        spec,
        groups=design.gap_groups,
        enrolled=design.cohort.sample.weights,
        prices=prices if prices is None or fit.take_up is None else prices * fit.take_up,
        take_up=fit.take_up,
        worth=of_outcome(spec.worth, outcome),
        current=design.current,
        select=partial(selector.allowed, design)
        if spec.modifiers and spec.policy_covariates
        else None,
        outcome_sd=fit.sd,
        threads=threads,
    )
    policy = solve(problem, level=design.rule_level)
    searches = selector.found()
    for figures, search in zip(effect["by_arm"].values(), searches, strict=False):
        figures["modifiers"] = search
    found: Json = {"modifiers": searches[0] if len(searches) == 1 else None}
    if design.offered is not None and spec.test_share is not None:
        found["discovery"] = selector.on_all_rows()
    wanted = effect["passes_gate"] or outcome in (*spec.policy_outcomes, OVERALL)
    if policy.verdict == "inconclusive" and not wanted:
        return nothing | found | {"no_policy": NOTHING_FOUND}, None
    rows.add_policy(policy)

    def ranking() -> Json:
        given = fit.predicted if outcome in spec.predicted else None
        columns = partial(selector.unleaked, design) if design.offered else None
        figures, rows.arrays["priority"] = compare_with_ranking(
            policy, given, spec, threads, columns
        )
        return figures

    def frontiers() -> Json:
        gaps = {n: policy.gap_frontier(design.protected[[n]]).to_dict() for n in spec.protected}
        return {"budget": policy.budget_frontier().to_dict(), "gap": gaps}

    benefits = scores.as_rewards(np.insert(fit.predicted, 0, 0, axis=1))[:, 1:].max(axis=1)
    drawn = np.flatnonzero(fit.covered)
    if not set(policy.tree.variables) <= set(spec.covariates):
        # The forest has not seen these columns, so its predictions would be flat along them.
        seen = policy.smoothed()
        benefits[seen.rows] = seen.rewards[:, 1:].max(axis=1)
        drawn = np.intersect1d(drawn, seen.rows)
    shown = problem.matrix[drawn], benefits[drawn], scores.sample.weights[drawn]
    rankable = spec.policy_covariates or outcome in spec.predicted
    return found | {
        "no_policy": None,
        "policy": policy.to_dict()
        | _money(design, outcome, fit, policy)
        | {"over_current": _over_current(policy), "current_over_budget": _overspent(problem)}
        | {"rule_file": _rule_file(design, outcome), "smoothed_gain": _smoothed_gain(policy)},
        "partition": partition(policy.tree, *shown) or None,
        "ranking": _attempt("The ranking", ranking) if rankable else None,
        "frontiers": _attempt("The frontiers", frontiers),
    }, policy


def _attempt(what: str, part: Callable[[], Json | None]) -> Json | None:
    """A part that too few rows can rule out, without the effect and the rule being lost."""
    try:
        return part()
    except InputError as error:
        warnings.warn(f"{what} could not be computed. {error}", GrovrWarning, stacklevel=1)
        return None


def _money(design: Design, outcome: str, fit: Fit, policy: Policy) -> Json:
    span = 1.0 if fit.ends is None else fit.ends[1] - fit.ends[0]
    figures = policy.money(
        binary=fit.ends is not None, span=span, population=design.spec.population
    )
    by_price, spec = policy.by_price(), design.spec
    in_money = policy.problem.worth or spec.budget is not None
    listed = design.prices if in_money else design.costs(outcome)
    if fit.take_up is not None and listed is not None:
        # The policy knows only what an offer costs, which is less than the price that was given.
        means = np.average(listed[:, 1:], axis=0, weights=design.cohort.sample.weights)
        for row in by_price:
            row["price"] = dict(zip(row["price"], row["multiple"] * means, strict=True))
    return {"money": figures, "by_price": by_price}


def _over_current(policy: Policy) -> Json | None:
    """What a recommendation that does not target gains over today's allocation."""
    problem, today = policy.problem, policy.problem.current
    if today is None or policy.fallback is None:
        return None
    scores, scored = problem.scores, problem.sample.weights > 0
    beside = [policy.judged.chances, *map(scores.chances, range(problem.arms))]
    shown = not any(nearly_same(today, other, scored) for other in beside)
    gain = scores.value(policy.fallback.leaf.chances(problem.arms) - today)
    return published(gain, shown, choice_level(policy.level, problem.arms))


def _overspent(problem: Problem) -> bool:
    """Whether today's allocation uses clearly more than the budget."""
    if problem.current is None or (budget := problem.budget) is None:
        return False
    used = problem.everyone.average((problem.current * budget.prices).sum(axis=1))
    return used > CLEARLY_MORE * budget.limit


def _smoothed_gain(policy: Policy) -> float:
    """What the printed rule's search took it to gain, for policytree to check."""
    seen = policy.smoothed()
    gains = (policy.chances[seen.rows] * seen.rewards).sum(axis=1)
    return float(np.average(gains, weights=seen.weights))


def audit(design: Design, fit: Fit, policy: Policy | None, beside: list[Ints]) -> Json | None:
    """`beside` numbers each row's group in the other tables that are published."""
    if policy is None or not design.spec.protected:
        return None
    # Outside a trial, the chances of treatment in the data are what is done today.
    today = None if design.cohort.randomised else fit.propensities
    audited = partial(
        audit_allocation,
        fit.scores,
        policy.judged,
        design.protected,
        rule=policy.tree,
        matrix=policy.problem.matrix,
        enrolled=design.cohort.sample.weights,
        current=today if design.current is None else design.current,
        propensities=fit.propensities,
        beside=beside,
    )
    return _attempt("The fairness audit", lambda: audited().to_dict())


def _rule_file(design: Design, outcome: str) -> str:
    """A name that is safe on any system, and differs between outcomes even if case is ignored."""

    def stem(name: str) -> str:
        return re.sub(r"[^\w.-]+", "_", name).strip("._-")[:50] or "outcome"

    outcomes = design.spec.ruled
    if len({stem(name).casefold() for name in outcomes}) == len(outcomes):
        return f"rules/{stem(outcome)}.json"
    return f"rules/{outcomes.index(outcome) + 1:02}-{stem(outcome)}.json"
