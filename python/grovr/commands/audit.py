"""What `grovr audit` does: read a file, find or fit its scores, and audit an allocation."""

import warnings
from collections.abc import Mapping

import pandas as pd

from grovr.commands.given import check_source, scores_in, values_in
from grovr.commands.model import Model
from grovr.commands.rule import open_rule, rule_columns
from grovr.core.columns import find, select
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.core.options import EQUAL, columns_in
from grovr.core.scores import Scores
from grovr.data.arms import per_row
from grovr.data.groups import group_labels
from grovr.data.read import Reading, open_table
from grovr.fairness.audit import audit_fairness
from grovr.fairness.result import FairnessAudit
from grovr.io.write import write_table
from grovr.rules.tree import PolicyTree

ALLOCATING = ("decision", "priority", "current")


def audit_file(
    data: str, reading: Reading, model: Model, out: str | None, options: Json
) -> tuple[FairnessAudit, dict[str, Json]]:
    """The audit, and for a rule with covariates the cost of closing each attribute's gap."""
    _check_choices(model, options)
    tree = None
    if options["rule"] is not None:
        tree = open_rule(options["rule"], out, unrecommended=options["unrecommended"])
    asked = [*options["protected"], *(tree.variables if tree else ())]
    needs = [*model.names, *asked, *(options["scores"] or ()), *columns_in(options["cost"])]
    needs += [options[name] for name in ALLOCATING if isinstance(options[name], str)]
    table = open_table(data, reading, needs=needs, whole=False)
    ids = [name for name in (model.cluster, model.strata) if name]
    frame = table.typed(needs, text_columns=ids)
    X = None
    if tree:  # Read as `grovr apply` reads them, and with its warnings and refusals.
        X = rule_columns(tree, table)
        tree.apply(X, allow_missing=options["allow_missing"])
    if options["scores"]:
        scores, options = _read_scores(model, frame, options)
    else:
        frame, scores, options = _fit_scores(model, frame, options, select(frame, asked))

    covariates, groups = select(frame, model.covariates), frame[select(frame, options["protected"])]
    X = X.loc[frame.index] if X is not None else frame[covariates] if covariates else None
    bands = {find(groups, name): cuts for name, cuts in options["bands"].items()}
    shared = {"cost": values_in(frame, options["cost"] or 0.0), "enrolled": options["enrolled"]}
    allocation = options["decision" if options["priority"] is None else "priority"]
    result = audit_fairness(
        tree or values_in(frame, allocation),
        scores,
        groups,
        X=X,
        share=None if tree else options["share"],
        current=values_in(frame, options["current"]),
        propensity=options["propensity"],
        reference={find(groups, name): group for name, group in options["reference"].items()},
        bands=bands,
        intersections=options["intersections"],
        level=options["level"],
        **shared,
    )
    frontiers = {}
    if tree and X is not None and covariates:
        X = X.join(frame[[name for name in covariates if name not in select(frame, asked)]])
        X.attrs = frame.attrs
        labels = {
            name: group_labels(groups[name], bands=bands.get(name)) for name in groups.columns
        }
        search = {"max_share": options["share"], "seed": model.seed}
        frontiers = _frontiers(tree, X, scores, labels, shared | search)
    if out:
        write_table(result.to_frame(), out, private=True)
    return result, frontiers


def _check_choices(model: Model, options: Json) -> None:
    if sum(options[name] is not None for name in ("rule", "decision", "priority")) != 1:
        raise InputError("Give one allocation to audit: --rule, --decision or --priority.")
    if options["rule"] is None and (options["priority"] is None) != (options["share"] is None):
        raise InputError("--priority and --share go together: treat that share, highest first.")
    check_source(model, options["scores"])


def _read_scores(model: Model, frame: pd.DataFrame, options: Json) -> tuple[Scores, Json]:
    scores = scores_in(frame, options["scores"], model, lower_is_better=options["lower_is_better"])
    given = None if model.propensity == EQUAL else model.propensity
    if isinstance(given, Mapping):
        chances = {arm: per_row(frame, chance, "Propensity") for arm, chance in given.items()}
        return scores, options | {
            "propensity": pd.DataFrame(chances, frame.index),
            "enrolled": None,
        }
    return scores, options | {"propensity": values_in(frame, given), "enrolled": None}


def _fit_scores(
    model: Model, frame: pd.DataFrame, options: Json, asked: list[str]
) -> tuple[pd.DataFrame, Scores, Json]:
    """The rows enrolled, their scores, and the options with the propensity filled in."""
    from grovr.commands.scores import enrol, score  # It loads numba.

    data = enrol(model, frame)
    named = {k: find(frame, options[k]) for k in ALLOCATING if isinstance(options[k], str)}
    # The scores depend on the observed treatment, so its chance stands in for it.
    observed = [k for k in ("decision", "current") if named.get(k) == data.columns["W"].name]
    allocating = (column for option, column in named.items() if option not in observed)
    for name in (*asked, *allocating, *columns_in(options["cost"])):
        data.known_before(name)
    scored = score(data, lower_is_better=options["lower_is_better"])
    filled = dict.fromkeys(["propensity", *observed], scored.propensities)
    return scored.data.frame, scored.scores, options | filled | {"enrolled": scored.enrolled}


def _frontiers(
    tree: PolicyTree,
    X: pd.DataFrame,
    scores: Scores,
    labels: Mapping[str, pd.Series],
    options: Json,
) -> dict[str, Json]:
    from grovr.fairness.tradeoff import cost_of_closing_gap  # It loads numba.

    frontiers = {}
    for name, groups in labels.items():
        try:
            frontiers[name] = cost_of_closing_gap(tree, X, scores, groups, **options).to_dict()
        except InputError as error:  # The audit itself still stands.
            warnings.warn(f"No capped rules by {name}: {error}", GrovrWarning, stacklevel=2)
    return frontiers
