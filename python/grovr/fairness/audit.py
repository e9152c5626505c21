"""The audit of an allocation: who gains, through which proxies, and with what disparities."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from typing import Protocol

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate, Sample
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.data.scores import Cost, aligned, read_scores
from grovr.fairness.attributes import Auditor, label_groups
from grovr.fairness.evidence import Evidence
from grovr.fairness.proxies import Question, surrogate_questions, tree_questions
from grovr.fairness.result import FairnessAudit
from grovr.rules.allocation import arm_chances, in_arms_of, top_share
from grovr.rules.nodes import chances, route, splits_of
from grovr.rules.tree import PolicyTree


class Judged(Protocol):
    """What rules that never saw a row would have given it. A `Policy` has one as `judged`."""

    @property
    def chances(self) -> Floats: ...

    @property
    def rows(self) -> Bools: ...

    def gain(self, scores: Scores, *, within: Bools) -> Estimate: ...


def audit_fairness(
    actions: VectorLike | PolicyTree,
    Gamma: TableLike | Scores,
    groups: TableLike,
    *,
    control: object = None,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    enrolled: VectorLike | None = None,
    current: VectorLike | float | None = None,
    X: TableLike | None = None,
    tree: PolicyTree | None = None,
    share: float | None = None,
    propensity: VectorLike | float | None = None,
    cost: Cost = 0.0,
    lower_is_better: bool = False,
    reference: Mapping[str, object] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    intersections: int = 2,
    level: float = 0.95,
) -> FairnessAudit:
    """Estimate each group's share treated, gain and outcome gap under a fixed allocation.

    Use rows that played no part in choosing the allocation, or its gains are overstated.

    Args:
        actions: Each row's decision (a label of `Gamma`, and with two arms also 0/1, yes/no or
            a chance of treatment); or a table with each arm's chance; or a tree, with `X`; or
            priorities, with `share`.
        Gamma: Doubly robust scores in the outcome's own units, with a column for each arm.
        groups: One attribute or a table of them. They need not be covariates.
        control: The untreated arm, where the names in `Gamma` leave it in doubt.
        clusters: Ids of the units that were sampled or assigned together.
        sample_weights: Each row's weight in the population.
        enrolled: Weights for the shares, where those also count rows that have no score.
        current: Current practice, as decisions or chances. Where that is the treatment observed
            in these data, pass the propensity: the scores depend on the treatment itself.
        X: Covariates, in which proxies are looked for.
        tree: The rule behind `actions`. With `X`, its splits and leaves are examined.
        share: Treat this weighted share of rows, the highest `actions` first.
        propensity: The chance of treatment in the data, or of each arm, to flag poor overlap.
        cost: The cost of treatment in the outcome's units, or a dict with each arm's. It is taken
            off gains, not outcomes.
        lower_is_better: Turn gains so that positive is good. Outcomes keep their sign.
        reference: For any attribute, the group that gaps are measured from. Default: the largest.
        bands: For any numeric attribute, where its bands begin. Default: near its quartiles.
        intersections: Cross up to this many attributes at a time; 1 crosses none.
        level: The chance that a figure's intervals hold for all of an attribute's groups at once.
    """
    design = {"control": control, "clusters": clusters, "sample_weights": sample_weights}
    rows, scores = read_scores(Gamma, cost, lower_is_better=lower_is_better, **design)
    everyone = rows.weights(enrolled, "enrolled")
    if isinstance(actions, PolicyTree):
        tree, actions = actions, None
    tree = None if tree is None else in_arms_of(tree, scores.arms)
    encoding, matrix = _covariates(rows, X, tree)
    if isinstance(groups, pd.Categorical | pd.Index | pd.api.extensions.ExtensionArray):
        groups = rows.align(groups, "groups")

    def read(values: VectorLike | None, name: str) -> Floats | None:
        return None if values is None else arm_chances(rows, values, name, scores.arms)

    weights = scores.sample.weights if everyone is None else everyone
    return audit_allocation(
        scores,
        _allocation(rows, scores.arms, weights, actions, share, tree, matrix),
        rows.align_frame(groups, "groups"),
        rule=tree,
        matrix=matrix,
        encoding=encoding,
        enrolled=weights,
        current=read(current, "Current practice"),
        propensities=read(propensity, "Propensity"),
        reference=reference,
        bands=bands,
        intersections=intersections,
        level=level,
    )


def audit_allocation(
    scores: Scores,
    judged: Floats | Judged,
    groups: pd.DataFrame,
    *,
    rule: PolicyTree | None = None,
    matrix: Floats | None = None,
    encoding: Encoding | None = None,
    enrolled: Floats | None = None,
    current: Floats | None = None,
    propensities: Floats | None = None,
    reference: Mapping[str, object] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    intersections: int = 2,
    level: float = 0.95,
    beside: Sequence[Ints] = (),
) -> FairnessAudit:
    """The audit, from arguments on the same rows and with the scores' order of arms.

    Gains are those of the `judged` chances. Shares, leaves and proxies are those of the `rule` on
    its `matrix`, among everyone `enrolled`, which is each row's weight with or without a score.
    With no rule they are those of `judged` too, and `encoding` describes the matrix. `beside`
    numbers each row's group, or -1, in any other tables that are published of the same scores.
    """
    check_number("level", level, 0, 1, strict=True)
    check_number("intersections", intersections, 1, whole=True)
    people = Sample(scores.sample.weights if enrolled is None else enrolled, scores.sample.clusters)
    kept = people.weights > 0  # Rows without weight must not make a group look large enough.
    matrix = None if matrix is None else matrix[kept]
    evidence = _evidence(scores, people, judged, kept)
    evidence = replace(
        evidence,
        current=None if current is None else current[kept],
        propensities=None if propensities is None else propensities[kept],
    )
    questions: list[Question] = []
    if rule is not None and matrix is not None:
        missing = np.isnan(matrix[:, [split.feature for split in splits_of(rule.root)]]).any(axis=1)
        evidence = replace(
            evidence,
            given=chances(rule.root, matrix, len(scores.arms)),
            leaves=route(rule.root, matrix),
            missing_input=np.asarray(missing) if missing.any() else None,
        )
        questions = list(tree_questions(rule.root, matrix, rule.encoding, 1 - evidence.given[:, 0]))
    elif encoding is not None and matrix is not None:
        treated = 1 - evidence.given[:, 0]
        questions = surrogate_questions(matrix, encoding, treated, evidence.people.weights)
    labelled = label_groups(groups[kept], bands or {}, reference or {})
    auditor = Auditor(evidence, rule, questions, level, [codes[kept] for codes in beside])
    return auditor.audit(labelled, intersections, reference or {})


def _evidence(scores: Scores, people: Sample, judged: Floats | Judged, kept: Bools) -> Evidence:
    if isinstance(judged, np.ndarray):
        return Evidence(scores.take(kept), people.take(kept), judged[kept], judged[kept])

    def std_err_of_gain(within: Bools) -> float:
        everywhere = kept.copy()
        everywhere[kept] = within
        return judged.gain(scores, within=everywhere).std_err

    sample = replace(scores.sample, weights=scores.sample.weights * judged.rows)
    evidence = _evidence(replace(scores, sample=sample), people, judged.chances, kept)
    return replace(evidence, std_err_of_gain=std_err_of_gain)


def _allocation(
    rows: Rows,
    arms: Sequence[Hashable],
    weights: Floats,
    actions: VectorLike | None,
    share: float | None,
    tree: PolicyTree | None,
    matrix: Floats | None,
) -> Floats:
    ruled = None if tree is None or matrix is None else chances(tree.root, matrix, len(arms))
    if share is not None:
        if tree is not None:
            raise InputError("A share applies to priorities. A rule sets its own share treated.")
        if len(arms) > 2:
            raise InputError(
                "A ranking does not say which arm to give. Give the scores of the control and of "
                "one treatment, or each row's arm as a decision."
            )
        treated = top_share(rows.numbers(actions, "Priority"), weights, share)
        return np.column_stack([1 - treated, treated])
    if actions is None:
        if ruled is None:
            raise InputError("Give each row's decision, or a rule with its covariates (X=).")
        return ruled
    decided = arm_chances(rows, actions, "Decisions", arms)
    if ruled is None:
        return decided
    if differ := int(((decided > 0) & (ruled == 0)).any(axis=1).sum()):
        raise InputError(
            f"The decisions differ from the rule's in {differ:,} rows. Audit either the rule or, "
            "without it, the decisions."
        )
    return ruled


def _covariates(
    rows: Rows, X: TableLike | None, tree: PolicyTree | None
) -> tuple[Encoding | None, Floats | None]:
    if X is None:
        return None, None
    table = aligned(rows, X)
    if tree is not None:
        return tree.encoding, tree.encode(table)
    encoding = Encoding.fit(table)
    return encoding, encoding.transform(table)
