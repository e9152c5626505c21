"""Each attribute's audit and each intersection's: in full, and as it may be published."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Ints
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.levels import level_key
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.groups import MISSING, MOST_GROUPS, Grouping, group_labels
from grovr.data.pooling import pool_small_groups
from grovr.fairness.disclosure import Screen
from grovr.fairness.evidence import Evidence
from grovr.fairness.figures import Means, audit_groups
from grovr.fairness.intervals import simultaneous
from grovr.fairness.proxies import Question, associate
from grovr.fairness.result import AttributeAudit, FairnessAudit, LeafComposition
from grovr.rules.tree import PolicyTree


def label_groups(
    frame: pd.DataFrame, bands: Mapping[str, Sequence[float]], reference: Mapping[str, object]
) -> pd.DataFrame:
    names = [str(name) for name in frame.columns]
    names = ["group"] if names == ["0"] else names
    if not names:
        raise InputError("There are no attributes to audit. Give at least one column.")
    if unknown := [name for name in (*bands, *reference) if name not in names]:
        raise InputError(f"{unknown[0]!r} is not among the attributes: {', '.join(names)}.")
    frame = frame.set_axis(names, axis=1)
    labelled = {name: group_labels(frame[name], bands=bands.get(name)) for name in names}
    return pd.DataFrame(labelled).reset_index(drop=True)


@dataclass(frozen=True)
class Auditor:
    evidence: Evidence
    rule: PolicyTree | None
    questions: Sequence[Question]
    level: float
    beside: Sequence[Ints] = ()

    def audit(
        self, labelled: pd.DataFrame, intersections: int, reference: Mapping[str, object]
    ) -> FairnessAudit:
        evidence, rule = self.evidence, self.rule
        pooled = pd.DataFrame({name: pool_small_groups(group) for name, group in labelled.items()})
        own, shared, groupings, notes = [], [], [], []
        crossed = (combinations(labelled.columns, order + 1) for order in range(intersections))
        for columns in (list(names) for ways in crossed for names in ways):
            grouping = Grouping.of(labelled[columns])
            if len(grouping.labels) > MOST_GROUPS:
                notes.append(f"{grouping.name} has over {MOST_GROUPS} groups and is not audited.")
                continue
            base = _reference(grouping, evidence.people, reference)
            own.append(audit := self._attribute(grouping, base))
            groupings.append(coarser := Grouping.of(pooled[columns]))
            if coarser.labels != grouping.labels:
                audit = self._attribute(coarser, int(coarser.codes[grouping.codes == base][0]))
                small = int((np.bincount(grouping.codes) < FEWEST_PUBLISHED).sum())
                audit = replace(audit, pooled=small * (len(columns) == 1))
            shared.append(audit)
        overall = Means.of(evidence, np.full(len(labelled), True)).figures(self.level)
        screen = Screen(evidence, groupings, self.questions, self.beside)
        arms = evidence.scores.arms
        return FairnessAudit(
            level=self.level,
            n=len(labelled),
            lower_is_better=evidence.scores.lower_is_better,
            arms=tuple(map(str, arms)),
            usual_arm=str(arms[evidence.usual]),
            rule=None if rule is None else rule.describe(),
            instruction=None if rule is None else rule.instruction(),
            overall=overall,
            attributes=tuple(own),
            published=(screen.figures(overall), tuple(screen.attributes(shared))),
            notes=tuple(notes),
        )

    def _attribute(self, grouping: Grouping, base: int) -> AttributeAudit:
        people, each = self.evidence.people, simultaneous(self.level, len(self.questions))
        splits = (associate(i, q, people, grouping, each) for i, q in enumerate(self.questions))
        return AttributeAudit(
            grouping.name,
            grouping.columns,
            grouping.labels[base],
            audit_groups(self.evidence, grouping, base, self.level),
            tuple(filter(None, splits)),
            tuple(self._leaves(grouping)),
        )

    def _leaves(self, grouping: Grouping) -> list[LeafComposition]:
        rule, evidence, leaves = self.rule, self.evidence, []
        if rule is None or evidence.leaves is None:
            return []
        for position, condition in enumerate(rule.to_frame()["condition"]):
            if (inside := evidence.leaves == position).any():
                weights, leaf = evidence.people.weights[inside], rule.ends[position]
                mass = np.bincount(grouping.codes[inside], weights, len(grouping.labels))
                shares = dict(zip(grouping.labels, (mass / mass.sum()).tolist(), strict=True))
                treated = bool(leaf.chances(len(rule.actions))[0] < 1)
                gets = treated, str(evidence.scores.arms[leaf.action]), leaf.chance
                leaves.append(LeafComposition(position + 1, condition, *gets, len(weights), shares))
        return leaves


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
