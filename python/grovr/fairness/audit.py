"""The audit of an allocation: who gains, through which proxies, and with what disparities."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.levels import level_key
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.groups import MISSING, MOST_GROUPS, Grouping, group_labels
from grovr.data.inputs import Rows, has_column_names
from grovr.data.scores import as_scores
from grovr.fairness.allocation import chances, in_arms_of, top_share
from grovr.fairness.figures import Evidence, audit_groups
from grovr.fairness.intervals import simultaneous
from grovr.fairness.proxies import Question, associate, surrogate_questions, tree_questions
from grovr.fairness.result import AttributeAudit, FairnessAudit, LeafComposition
from grovr.rules.nodes import assign, route, splits_of
from grovr.rules.tree import PolicyTree


def audit_fairness(
    actions: VectorLike | PolicyTree,
    Gamma: TableLike | Scores,
    groups: TableLike,
    *,
    control: object = None,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    current: VectorLike | float | None = None,
    X: TableLike | None = None,
    tree: PolicyTree | None = None,
    share: float | None = None,
    propensity: VectorLike | float | None = None,
    cost: VectorLike | float = 0.0,
    lower_is_better: bool = False,
    reference: Mapping[str, object] | None = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    intersections: int = 2,
    level: float = 0.95,
) -> FairnessAudit:
    """Estimate each group's share treated, gain and outcome gap under a fixed allocation.

    Use rows that played no part in choosing the allocation, or its gains are overstated.

    Args:
        actions: Each row's decision (a label of `Gamma`, 0/1, yes/no, or a chance of treatment);
            or a tree, with `X`; or priorities, with `share`.
        Gamma: Doubly robust scores in the outcome's own units, with a column for each arm.
        groups: One attribute or a table of them. They need not be covariates.
        control: The untreated arm, where the names in `Gamma` leave it in doubt.
        clusters: Ids of the units that were sampled or assigned together.
        sample_weights: Each row's weight in the population.
        current: Current practice, as decisions or chances. Where that is the treatment observed
            in these data, pass the propensity: the scores depend on the treatment itself.
        X: Covariates, in which proxies are looked for.
        tree: The rule behind `actions`. With `X`, its splits and leaves are examined.
        share: Treat this weighted share of rows, the highest `actions` first.
        propensity: The chance of treatment in the data, to flag poor overlap within a group.
        cost: The cost of treatment in the outcome's units. It is taken off gains, not outcomes.
        lower_is_better: Turn gains so that positive is good. Outcomes keep their sign.
        reference: For any attribute, the group that gaps are measured from. Default: the largest.
        bands: For any numeric attribute, where its bands begin. Default: near its quartiles.
        intersections: Cross up to this many attributes at a time; 1 crosses none.
        level: The chance that a figure's intervals hold for all of an attribute's groups at once.
    """
    check_number("level", level, 0, 1, strict=True)
    check_number("intersections", intersections, 1, whole=True)
    rows = Rows.of(Gamma.values if isinstance(Gamma, Scores) else Gamma)
    if not len(rows):
        raise InputError("There are no rows to audit.")
    design: Json = {"clusters": clusters, "sample_weights": sample_weights, "cost": cost}
    scores = as_scores(rows, Gamma, control=control, lower_is_better=lower_is_better, **design)
    sample, labels = scores.sample, scores.arms
    if len(labels) != 2:
        raise InputError(f"Gamma must have two columns; it has {len(labels)}.")
    if isinstance(actions, PolicyTree):
        tree, actions = actions, None
    tree = None if tree is None else in_arms_of(tree, labels)
    encoding, matrix = _covariates(rows, X, tree)
    ruled = None if tree is None or matrix is None else assign(tree.root, matrix).astype(float)
    if share is not None:
        if tree is not None:
            raise InputError("A share applies to priorities. A rule sets its own share treated.")
        action = top_share(rows.numbers(actions, "Priority"), sample.weights, share)
    elif actions is not None:
        action = chances(rows, actions, "Decisions", labels)
    elif ruled is not None:
        action = ruled
    else:
        raise InputError("Give each row's decision, or a rule together with its covariates (X=).")
    if ruled is not None and (differ := int((ruled != action).sum())):
        raise InputError(
            f"The decisions differ from the rule's in {differ:,} rows. Audit either the rule or, "
            "without it, the decisions."
        )

    kept = sample.weights > 0  # Rows without weight must not make a group look large enough.
    matrix = None if matrix is None else matrix[kept]
    evidence = Evidence(
        scores.take(kept),
        action[kept],
        None if current is None else chances(rows, current, "Current practice", labels)[kept],
        None if propensity is None else chances(rows, propensity, "Propensity")[kept],
        _missing_input(tree, matrix),
    )
    questions: list[Question] = []
    if encoding is not None and matrix is not None:
        questions = (
            surrogate_questions(matrix, encoding, evidence.action, evidence.sample.weights)
            if tree is None
            else list(tree_questions(tree.root, matrix, encoding, evidence.action))
        )

    attributes, notes = [], []
    labelled = _attributes(rows, groups, kept, bands or {}, reference or {})
    for order in range(1, intersections + 1):
        for columns in combinations(labelled.columns, order):
            grouping = Grouping.of(labelled[list(columns)])
            if len(grouping.labels) > MOST_GROUPS:
                notes.append(f"{grouping.name} has over {MOST_GROUPS} groups and is not audited.")
                continue
            base = _reference(grouping, evidence.sample, reference or {})
            each_split = simultaneous(level, len(questions))
            splits = (associate(q, evidence.sample, grouping, each_split) for q in questions)
            attributes.append(
                AttributeAudit(
                    grouping.name,
                    grouping.columns,
                    grouping.labels[base],
                    audit_groups(evidence, grouping, base, level),
                    tuple(filter(None, splits)),
                    ()
                    if tree is None or matrix is None
                    else _leaves(tree, matrix, evidence, grouping),
                )
            )
    overall = evidence.intervals(evidence.means(kept[kept]), level)
    n, rule = int(kept.sum()), None if tree is None else tree.describe()
    lower = scores.lower_is_better
    return FairnessAudit(level, n, lower, rule, overall, tuple(attributes), tuple(notes))


def _covariates(
    rows: Rows, X: TableLike | None, tree: PolicyTree | None
) -> tuple[Encoding | None, Floats | None]:
    if X is None:
        return None, None
    aligned = rows.align_frame(X, "X")
    table = aligned if has_column_names(X) else X
    if tree is not None:
        return tree.encoding, tree.encode(table)
    encoding = Encoding.fit(table)
    return encoding, encoding.transform(table)


def _missing_input(tree: PolicyTree | None, matrix: Floats | None) -> Bools | None:
    if tree is None or matrix is None:
        return None
    missing = np.isnan(matrix[:, [split.feature for split in splits_of(tree.root)]]).any(axis=1)
    return np.asarray(missing) if missing.any() else None


def _attributes(
    rows: Rows,
    groups: TableLike,
    kept: Bools,
    bands: Mapping[str, Sequence[float]],
    reference: Mapping[str, object],
) -> pd.DataFrame:
    if isinstance(groups, pd.Categorical | pd.Index | pd.api.extensions.ExtensionArray):
        groups = rows.align(groups, "groups")
    frame = rows.align_frame(groups, "groups")[kept]
    names = [str(name) for name in frame.columns]
    names = ["group"] if names == ["0"] else names
    if not names:
        raise InputError("There are no attributes to audit. Give at least one column.")
    if unknown := [name for name in (*bands, *reference) if name not in names]:
        raise InputError(f"{unknown[0]!r} is not among the attributes: {', '.join(names)}.")
    frame = frame.set_axis(names, axis=1)
    labelled = {name: group_labels(frame[name], bands=bands.get(name)) for name in names}
    return pd.DataFrame(labelled).reset_index(drop=True)


def _reference(grouping: Grouping, sample: Sample, chosen: Mapping[str, object]) -> int:
    """The group that was named, or else the largest whose attributes are known."""
    large: Bools = np.bincount(grouping.codes) >= FEWEST_PUBLISHED
    if all(column in chosen for column in grouping.columns):
        wanted = " × ".join(level_key(chosen[column]) for column in grouping.columns)
        offered: Ints = np.flatnonzero(large)
        for code in offered.tolist():
            if level_key(grouping.labels[code]) == wanted:
                return int(code)
        if len(grouping.columns) == 1:
            names = ", ".join(f"'{grouping.labels[code]}'" for code in offered[:12])
            raise InputError(
                f"The reference for {grouping.name!r} must be a group of {FEWEST_PUBLISHED} or "
                f"more rows: {names}. Got '{chosen[grouping.name]}'."
            )
    known = np.array([MISSING not in label for label in grouping.labels])
    return int(np.lexsort((np.bincount(grouping.codes, sample.weights), known, large))[-1])


def _leaves(
    tree: PolicyTree, matrix: Floats, evidence: Evidence, grouping: Grouping
) -> tuple[LeafComposition, ...]:
    reached, leaves = route(tree.root, matrix), []
    for position, condition in enumerate(tree.to_frame()["condition"]):
        if (inside := reached == position).any():
            weights = evidence.sample.weights[inside]
            mass = np.bincount(grouping.codes[inside], weights, len(grouping.labels))
            shares = dict(zip(grouping.labels, (mass / mass.sum()).tolist(), strict=True))
            treated = bool(evidence.action[inside][0])
            leaves.append(LeafComposition(position + 1, condition, treated, len(weights), shares))
    return tuple(leaves)
