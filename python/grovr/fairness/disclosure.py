"""The part of an audit that may be published: nothing that rests on under ten people."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import product

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.groups import Grouping
from grovr.fairness.evidence import Evidence
from grovr.fairness.figures import GAPS, Figures, Group
from grovr.fairness.intervals import Interval
from grovr.fairness.ledger import Ledger
from grovr.fairness.proxies import Association, Question
from grovr.fairness.result import AttributeAudit

WITHHELD = Interval(math.nan)

# The sums that each figure gives away: of heads, and of scores. Gaps follow their figures.
HEADS = {"share_treated": "treated", "share_current": "current", "share_missing_input": "missing"}
SCORES = {
    "benefit": ("all",),
    "outcome_none": ("all",),
    **dict.fromkeys(("gain", "change", "outcome_rule"), ("all", "treated")),
    "forgone": ("all", "treated", "usual"),
    "outcome_current": ("all", "current"),
    **dict.fromkeys(
        ("gain_over_current", "change_current"), ("all", "treated", "current", "moved")
    ),
}
COMPARED = GAPS | {"share_gap": "share_treated", "share_ratio": "share_treated"}


class Book:
    """A ledger whose measures have names, and whose table 0 is everyone."""

    def __init__(self, tables: Sequence[Ints], measures: Mapping[str, Floats], rows: Ints) -> None:
        self.names = list(measures)
        self.ledger = Ledger([t[rows] for t in tables], [m[rows] for m in measures.values()])

    def allows(self, table: int, cell: int, names: Iterable[str]) -> bool:
        known = [self.names.index(name) for name in names if name in self.names]
        return all(self.ledger.admit(table, cell, measure) for measure in known)


def _measures(
    evidence: Evidence, questions: Sequence[Question]
) -> tuple[dict[str, Floats], dict[str, Floats]]:
    """How each published sum counts each row: sums of heads, and sums of scores."""
    given, judged, current = evidence.given, evidence.judged, evidence.current
    both = {"all": np.ones(len(given))}
    if (reached := evidence.leaves) is not None:
        both |= {f"leaf {leaf + 1}": (reached == leaf) * 1.0 for leaf in np.unique(reached)}
    if current is not None:
        both["current"] = 1 - current[:, 0]
    heads = both | {"treated": 1 - given[:, 0]}
    heads |= {f"arm {arm}": chance for arm, chance in enumerate(given.T)}
    for number, question in enumerate(questions):
        heads[f"asked {number}"] = question.asked.astype(float)
        heads[f"met {number}"] = (question.asked & question.met).astype(float)
    if evidence.missing_input is not None:
        heads["missing"] = evidence.missing_input.astype(float)
    scores = both | {"treated": 1 - judged[:, 0], "usual": judged[:, evidence.usual]}
    if current is not None and judged.shape[1] > 2:
        scores["moved"] = np.abs(judged - current).sum(axis=1)
    return heads, scores


class Screen:
    """Decides what is published. What is asked for first is the likeliest to be allowed.

    An allocation may follow a group so closely that the group's size, less the number treated
    overall, counts a handful. The audit must not then fall silent about that group. It gives the
    sizes, and `veils` the attribute: nothing shows how its groups and the allocation coincide.
    That is no protection where the rule itself reads the attribute, and so says how they do.
    """

    def __init__(
        self,
        evidence: Evidence,
        groupings: Sequence[Grouping],
        questions: Sequence[Question],
        others: Sequence[Ints] = (),
    ) -> None:
        """`others` number each row's group, or -1, in tables that are published elsewhere."""
        self.evidence, self.groupings = evidence, groupings
        self.read = set() if evidence.leaves is None else {q.variable for q in questions}
        self.veiled: set[str] = set()
        rows, (heads, scores) = np.arange(len(evidence.given)), _measures(evidence, questions)
        tables = [np.zeros_like(rows), *(grouping.codes for grouping in groupings), *others]
        self.sizes = Book(tables, {"all": heads["all"]}, rows)
        self.heads = Book(tables, heads, rows)
        self.scores = Book(tables, scores, np.flatnonzero(evidence.scores.sample.weights))
        # A study publishes these beside the audit.
        beside = ["all", *(name for name in heads if name.startswith("leaf ")), "treated"]
        for book, name in product((self.sizes, self.heads, self.scores), beside):
            book.allows(0, 0, [name])
        for table, codes in enumerate(others, 1 + len(groupings)):
            for book, cell in product(
                (self.sizes, self.heads, self.scores), range(codes.max() + 1)
            ):
                book.allows(table, cell, ["all"])

    def _allows(self, book: Book, table: int, cell: int, names: Sequence[str]) -> bool:
        veiled = table > 0 and not self.veiled.isdisjoint(self.groupings[table - 1].columns)
        return not (veiled and set(names) != {"all"}) and book.allows(table, cell, names)

    def figures(self, figures: Figures, table: int = 0, cell: int = 0) -> Figures:
        """One group's own figures, or everyone's, with those that are withheld blank."""

        def allowed(name: str) -> bool:
            if name in SCORES:
                return self._allows(self.scores, table, cell, SCORES[name])
            return self._allows(self.heads, table, cell, ("all", HEADS.get(name, name)))

        return {
            name: figure if name in COMPARED or allowed(name) else WITHHELD
            for name, figure in figures.items()
        }

    def attributes(self, audits: Sequence[AttributeAudit]) -> list[AttributeAudit]:
        """Attributes before their intersections, and within each kind sizes before figures."""
        published: list[AttributeAudit] = []
        for order in sorted({len(audit.columns) for audit in audits}):
            tables = {t: audit for t, audit in enumerate(audits, 1) if len(audit.columns) == order}
            cells = {table: self._cells(table, audit) for table, audit in tables.items()}
            tables = {t: self._groups(t, audit, cells[t]) for t, audit in tables.items()}
            published += [self._makeup(t, audit, cells[t]) for t, audit in tables.items()]
        return published

    def _cells(self, table: int, audit: AttributeAudit) -> dict[str, int]:
        """The groups that may be named, with their cells: the reference, and then by size."""
        cells, may_veil = {}, len(audit.columns) == 1 and audit.name not in self.read
        for cell, group in sorted(
            enumerate(audit.groups), key=lambda pair: (pair[1].label != audit.reference, -pair[1].n)
        ):
            if self.sizes.allows(table, cell, ["all"]):
                if self.heads.allows(table, cell, ["all"]):
                    cells[group.label] = cell
                elif may_veil:
                    cells[group.label] = cell
                    self.veiled.add(audit.name)
        return cells

    def _groups(self, table: int, audit: AttributeAudit, cells: dict[str, int]) -> AttributeAudit:
        own = {g: self.figures(audit.groups[c].figures, table, c) for g, c in cells.items()}
        base = own.get(audit.reference, {})

        def screened(group: Group) -> Group:
            figures = own[group.label]
            for gap in COMPARED.keys() & figures.keys():
                if any(f.get(COMPARED[gap], WITHHELD) is WITHHELD for f in (figures, base)):
                    figures[gap] = WITHHELD
            return replace(group, figures=figures, few=self._few(table, cells[group.label]))

        groups = tuple(screened(group) for group in audit.groups if group.label in cells)
        return replace(audit, groups=groups, withheld=len(audit.groups) - len(groups))

    def _few(self, table: int, cell: int) -> str | None:
        """That a group is all but left out, or all but wholly treated, must not go unsaid."""
        untreated = self.evidence.given[self.groupings[table - 1].codes == cell, 0]
        sides = {"treated": (untreated < 1).sum(), "untreated": (untreated > 0).sum()}
        few = [side for side, people in sides.items() if 0 < people < FEWEST_PUBLISHED]
        # In a group of under twenty, few on one side would narrow down the other.
        return few[0] if few and len(untreated) >= 2 * FEWEST_PUBLISHED else None

    def _makeup(self, table: int, audit: AttributeAudit, cells: dict[str, int]) -> AttributeAudit:
        """How the splits and leaves sort the groups."""

        def allowed(*names: str) -> list[str]:
            return [g for g, cell in cells.items() if self._allows(self.heads, table, cell, names)]

        def screened(split: Association) -> Association:
            shown = allowed(f"asked {split.number}", f"met {split.number}")
            return replace(
                split,
                strength=split.strength if set(split.shares) <= set(shown) else math.nan,
                shares={group: share for group, share in split.shares.items() if group in shown},
                gap=split.gap if {split.group, split.reference} <= set(shown) else WITHHELD,
            )

        splits, leaves = tuple(map(screened, audit.splits)), []
        for leaf in audit.leaves:
            if self.heads.allows(0, 0, [f"leaf {leaf.leaf}"]):
                shown = allowed(f"leaf {leaf.leaf}")
                shares = {g.label: math.nan for g in audit.groups}
                leaves.append(replace(leaf, shares=shares | {g: leaf.shares[g] for g in shown}))
        return replace(audit, splits=splits, leaves=tuple(leaves))
