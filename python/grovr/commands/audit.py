"""What `grovr audit` does: read a file, find or fit its scores, and audit an allocation."""

import warnings
from typing import Any

import pandas as pd

from grovr.commands.model import Model
from grovr.commands.rule import open_rule, rule_columns
from grovr.core.columns import find, select
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.data.groups import group_labels
from grovr.data.inputs import Rows
from grovr.data.read import Reading, open_table
from grovr.data.scores import as_scores
from grovr.fairness.audit import audit_fairness
from grovr.fairness.result import FairnessAudit
from grovr.io.write import write_table

ALLOCATING = ("decision", "priority", "current", "cost")


def audit_file(
    data: str, reading: Reading, model: Model, out: str | None, options: Json
) -> tuple[FairnessAudit, dict[str, Json]]:
    """The audit, and for a rule with covariates the cost of closing each attribute's gap."""
    _check_choices(model, options)
    tree = options["rule"] and open_rule(
        options["rule"], out, unrecommended=options["unrecommended"]
    )
    asked = [*options["protected"], *(tree.variables if tree else ())]
    needs = [*model.names, *asked, *(options["scores"] or ())]
    needs += [options[name] for name in ALLOCATING if isinstance(options[name], str)]
    table = open_table(data, reading, needs=needs, whole=False)
    frame = table.typed(needs, text_columns=[model.cluster] if model.cluster else [])
    options |= {"cluster": model.cluster, "weight": model.weight, "propensity": model.propensity}
    if options["scores"]:
        Gamma = frame[[find(frame, name) for name in options["scores"]]]
    else:
        frame, Gamma, options = _fit_scores(model, frame, options, select(frame, asked))

    def given(option: str) -> Any:
        value = options[option]
        return frame[find(frame, value)] if isinstance(value, str) else value

    scores = as_scores(
        Rows.of(frame),
        Gamma,
        control=model.control if options["scores"] else None,
        clusters=given("cluster"),
        sample_weights=given("weight"),
        lower_is_better=options["lower_is_better"],
        cost=0.0 if options["cost"] is None else given("cost"),
    )
    covariates, groups = select(frame, model.covariates), frame[select(frame, options["protected"])]
    X = frame[covariates] if covariates else None
    if tree:  # Read as `grovr apply` reads them, and with its warnings.
        X = rule_columns(tree, table).loc[frame.index]
        tree.apply(X, allow_missing=options["allow_missing"])
    bands = {find(groups, name): cuts for name, cuts in options["bands"].items()}
    result = audit_fairness(
        tree or given("decision" if options["priority"] is None else "priority"),
        scores,
        groups,
        X=X,
        share=None if tree else options["share"],
        current=given("current"),
        propensity=given("propensity"),
        reference={find(groups, name): group for name, group in options["reference"].items()},
        bands=bands,
        intersections=options["intersections"],
        level=options["level"],
    )
    frontiers = {}
    if tree and X is not None and covariates:
        from grovr.fairness.tradeoff import cost_of_closing_gap  # It loads numba.

        X = X.join(frame[[name for name in covariates if name not in select(frame, asked)]])
        X.attrs = frame.attrs
        for name in groups.columns:
            labels = group_labels(groups[name], bands=bands.get(name))
            try:
                frontiers[name] = cost_of_closing_gap(
                    tree, X, scores, labels, max_share=options["share"], seed=model.seed
                ).to_dict()
            except InputError as error:  # The audit itself still stands.
                warnings.warn(f"No capped rules by {name}: {error}", GrovrWarning, stacklevel=2)
    if out:
        write_table(result.to_frame(), out, private=True)
    return result, frontiers


def _check_choices(model: Model, options: Json) -> None:
    if sum(options[name] is not None for name in ("rule", "decision", "priority")) != 1:
        raise InputError("Give one allocation to audit: --rule, --decision or --priority.")
    if options["rule"] is None and (options["priority"] is None) != (options["share"] is None):
        raise InputError("--priority and --share go together: treat that share, highest first.")
    fitting = [model.treatment, model.outcome]
    if any(fitting) if options["scores"] else not (all(fitting) and model.covariates):
        raise InputError(
            "Give either --scores for each arm, or --treatment, --outcome and --covariates to "
            "fit them."
        )


def _fit_scores(
    model: Model, frame: pd.DataFrame, options: Json, asked: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame, Json]:
    """The usable rows, their scores, and the options with the propensity filled in."""
    prepared = model.prepare(frame)
    named = {k: find(frame, options[k]) for k in ALLOCATING if isinstance(options[k], str)}
    # The scores depend on the observed treatment, so its chance stands in for it.
    observed = [k for k in ("decision", "current") if named.get(k) == prepared.columns["W"].name]
    for name in (*asked, *(column for k, column in named.items() if k not in observed)):
        prepared.known_before(name)
    forest = prepared.grow()
    filled = [
        "propensity",
        *observed,
    ]
    scores = forest.double_robust_scores(engine="native")
    return prepared.frame, scores, options | dict.fromkeys(filled, forest.w_hat)
