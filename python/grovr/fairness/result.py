"""The audit as an object: its tables, its findings and the part that may be published."""

from dataclasses import dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import pandas as pd

from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.result import Result
from grovr.display.phrases import confidence
from grovr.fairness import wording
from grovr.fairness.figures import Group
from grovr.fairness.intervals import Interval
from grovr.fairness.plots import plot_groups
from grovr.fairness.proxies import Association
from grovr.fairness.text import audit_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class LeafComposition:
    """Each group's weighted share of one leaf."""

    leaf: int
    condition: str
    treated: bool
    n: int
    shares: dict[str, float]


@dataclass(frozen=True)
class AttributeAudit:
    """The audit of one attribute or intersection. Gaps are each group less `reference`."""

    name: str
    columns: tuple[str, ...]
    reference: str
    groups: tuple[Group, ...]
    splits: tuple[Association, ...]
    leaves: tuple[LeafComposition, ...]

    def to_dict(self) -> Json:
        shown = [group for group in self.groups if group.n >= FEWEST_PUBLISHED]
        shares = [group.figures["share_treated"].estimate for group in shown]
        leaves = [
            vars(leaf) | {"shares": {group.label: leaf.shares[group.label] for group in shown}}
            for leaf in self.leaves
            if leaf.n >= FEWEST_PUBLISHED
        ]
        return {
            "name": self.name,
            "columns": self.columns,
            "reference": self.reference if shown else None,
            "withheld": len(self.groups) - len(shown),
            "largest_gap": max(shares) - min(shares) if len(shares) > 1 else None,
            "groups": [group.to_dict() for group in shown],
            "splits": [split.to_dict() for split in self.splits],
            "leaves": leaves,
        }


@dataclass(frozen=True, repr=False)
class FairnessAudit(Result):
    """What an allocation does for each group, with simultaneous intervals. It gives no pass mark.

    `audit["sex"]` is one attribute's audit. `rule` is who is treated, in words, when it is known.
    """

    level: float
    n: int
    lower_is_better: bool
    rule: str | None
    overall: dict[str, Interval]
    attributes: tuple[AttributeAudit, ...]
    notes: tuple[str, ...] = ()

    def __getitem__(self, name: str) -> AttributeAudit:
        for attribute in self.attributes:
            if attribute.name == name:
                return attribute
        audited = ", ".join(repr(attribute.name) for attribute in self.attributes)
        raise InputError(f"The audit has no attribute {name!r}. It has {audited}.")

    @cached_property
    def by_group(self) -> pd.DataFrame:
        """A row for each group and a column for each figure's estimate."""
        rows = [
            {"attribute": attribute.name, "group": group.label, "n": group.n}
            | {name: figure.estimate for name, figure in group.figures.items()}
            | {"flags": " ".join(group.flags)}
            for attribute in self.attributes
            for group in attribute.groups
        ]
        table = pd.DataFrame(rows).set_index(["attribute", "group"])
        return table[[*table.columns.drop("flags"), "flags"]]

    @property
    def proxies(self) -> list[tuple[str, str]]:
        """Each variable that carries an attribute, with that attribute."""
        found = ((s.variable, a.name) for a in self.attributes for s in a.splits if s.proxy)
        return list(dict.fromkeys(found))

    @property
    def warnings(self) -> list[str]:
        """Doubts about size and overlap within groups."""
        return list(self.to_dict()["warnings"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each figure of each group, with its interval. Small groups are included."""
        rows = [
            {"attribute": attribute.name, "group": group.label, "figure": name, "n": group.n}
            | figure.to_dict()
            | {"reference": attribute.reference, "flags": " ".join(group.flags)}
            for attribute in self.attributes
            for group in attribute.groups
            for name, figure in group.figures.items()
        ]
        return pd.DataFrame(rows).set_index(["attribute", "group", "figure"])

    def to_dict(self) -> Json:
        """The figures and findings as plain JSON, without any group of under ten rows."""
        overall = self.overall if self.n >= FEWEST_PUBLISHED else {}
        audit: Json = plain(
            {
                "level": self.level,
                "n": self.n,
                "lower_is_better": self.lower_is_better,
                "rule": self.rule,
                "overall": {name: figure.to_dict() for name, figure in overall.items()},
                "attributes": [attribute.to_dict() for attribute in self.attributes],
            }
        )
        for attribute in audit["attributes"]:
            attribute["findings"] = wording.answer(
                attribute, surrogate=self.rule is None, lower_is_better=self.lower_is_better
            )
        doubts = [doubt for a in audit["attributes"] for doubt in wording.doubts(a)]
        return audit | {"contest": wording.contest(audit), "warnings": [*doubts, *self.notes]}

    def plot(
        self,
        ax: "Axes | None" = None,
        *,
        figure: str = "share_treated",
        attribute: str | None = None,
    ) -> "Axes":
        """One figure for each group of one attribute, or of every single attribute."""
        name = None if attribute is None else self[attribute].name
        return plot_groups(self.to_dict(), ax=ax, figure=figure, attribute=name)

    def _heading(self) -> str:
        return (
            f"Audit of {self.n:,} rows, with {confidence(self.level)} intervals that hold across "
            "each attribute's groups"
        )

    def __repr__(self) -> str:
        return f"{self._heading()}\n{audit_text(self.to_dict())}"

    def _repr_html_(self) -> str:
        return f'<pre style="white-space: pre-wrap">{escape(repr(self))}</pre>'
