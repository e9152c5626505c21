"""What `grovr evaluate` does: read a file, find or fit its scores, and compare allocations."""

import warnings
from collections.abc import Sequence
from pathlib import Path

import pandas as pd

from grovr.commands.given import check_source, scores_in, values_in
from grovr.commands.model import Model
from grovr.commands.rule import open_rule, rule_columns
from grovr.core.arrays import Floats
from grovr.core.columns import find, select
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.core.options import columns_in
from grovr.core.scores import Scores
from grovr.data.read import RawTable, Reading, open_table
from grovr.policy.evaluation import Evaluation, evaluate_policy
from grovr.rules.allocation import in_arms_of
from grovr.rules.tree import PolicyTree


def evaluate_file(
    data: str, reading: Reading, model: Model, out: str | None, options: Json
) -> Evaluation:
    check_source(model, options["scores"])
    decisions, priorities = options["decision"], options["priority"]
    if not (options["rule"] or decisions or priorities):
        raise InputError("Give something to evaluate: --rule, --decision or --priority.")
    if bool(priorities) != bool(options["share"]):
        raise InputError("--priority and --share go together: treat that share, highest first.")
    if not all(map(columns_in, priorities)):
        raise InputError("--priority names a column of priorities. Give the share in --share.")
    rules = {
        name: open_rule(path, out, unrecommended=options["unrecommended"])
        for name, path in _named(options["rule"], decisions).items()
    }
    allocating = [name for rule in rules.values() for name in rule.variables]
    for given in (*priorities, options["cost"], options["price"]):
        allocating += columns_in(given)
    needs = [*model.names, *allocating, *decisions, *(options["scores"] or ())]
    table = open_table(data, reading, needs=needs, whole=False)
    frame = table.typed(needs, text_columns=[n for n in (model.cluster, model.strata) if n])
    # Before any fitting, since a file that a rule cannot read is refused.
    read = {name: _columns(rule, table, options["allow_missing"]) for name, rule in rules.items()}
    lower, enrolled = options["lower_is_better"], None
    if options["scores"]:
        if both := set(select(frame, [*allocating, *decisions])) & set(
            select(frame, options["scores"])
        ):
            raise InputError(
                f"{min(both)!r} is a score, so it holds the outcome. It cannot allocate."
            )
        scores = scores_in(frame, options["scores"], model, lower_is_better=lower)
        policies = {name: values_in(frame, name) for name in decisions}
    else:
        frame, scores, enrolled, policies = _fitted(model, frame, allocating, decisions, lower)
    ruled = {
        name: in_arms_of(rule, scores.arms).chances(read[name].loc[frame.index]).to_numpy()
        for name, rule in rules.items()
    }
    return evaluate_policy(
        ruled | policies,
        scores,
        rankings={"/".join(columns_in(given)): values_in(frame, given) for given in priorities},
        share=options["share"] or None,
        enrolled=enrolled,
        cost=values_in(frame, options["cost"] or 0.0),
        price=values_in(frame, options["price"]),
        worth=options["worth"],
        level=options["level"],
    )


def _named(paths: Sequence[str], taken: Sequence[str]) -> dict[str, str]:
    """Each rule under its file's stem, or under its path where that is ambiguous."""
    stems = [Path(path).stem for path in paths]
    return {
        stem if stem and [*stems, *taken].count(stem) == 1 else path: path
        for stem, path in zip(stems, paths, strict=True)
    }


def _columns(rule: PolicyTree, table: RawTable, allow_missing: bool) -> pd.DataFrame:
    """Read as `grovr apply` reads them, and with its warnings and refusals."""
    X = rule_columns(rule, table)
    rule.apply(X, allow_missing=allow_missing)
    return X


def _fitted(
    model: Model, frame: pd.DataFrame, allocating: list[str], decisions: Sequence[str], lower: bool
) -> tuple[pd.DataFrame, Scores, Floats, Json]:
    """The rows enrolled, their scores and weights, and the columns of decisions."""
    from grovr.commands.scores import enrol, score  # It loads numba.

    data = enrol(model, frame)
    observed = [name for name in decisions if find(frame, name) == data.columns["W"].name]
    for name in (*select(frame, allocating), *(d for d in decisions if d not in observed)):
        data.known_before(name)
    if observed:  # The scores depend on the observed treatment, so its chance stands in for it.
        message = f"{observed[0]!r} is the treatment itself, so each row's chance of it is used."
        warnings.warn(message, GrovrWarning, stacklevel=1)
    scored = score(data, lower_is_better=lower)
    frame = scored.data.frame
    policies = {d: scored.propensities if d in observed else values_in(frame, d) for d in decisions}
    return frame, scored.scores, scored.enrolled, policies
