"""The audit as an object: its tables, its findings and the part that may be published."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from html import escape
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.core.result import Result
from grovr.display.phrases import confidence
from grovr.fairness import wording
from grovr.fairness.figures import Figures, Group, figures_to_dict, named
from grovr.fairness.plots import plot_groups
from grovr.fairness.proxies import Association
from grovr.fairness.text import audit_text

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class LeafComposition:
    """Each group's weighted share of one leaf, whose rows have this `chance` of its `action`."""

    leaf: int
    condition: str
    treated: bool
    action: str
    chance: float
    n: int
    shares: dict[str, float]


@dataclass(frozen=True)
class AttributeAudit:
    """The audit of one attribute or intersection. Gaps are each group less `reference`.

    In what is published, `pooled` groups are counted with others, and `withheld` ones left out.
    """

    name: str
    columns: tuple[str, ...]
    reference: str
    groups: tuple[Group, ...]
    splits: tuple[Association, ...]
    leaves: tuple[LeafComposition, ...]
    pooled: int = 0
    withheld: int = 0

    def to_dict(self, arms: Sequence[str]) -> Json:
        shares = np.array([group.figures["share_treated"].estimate for group in self.groups])
        shown = any(group.label == self.reference for group in self.groups)
        return {
            "name": self.name,
            "columns": self.columns,
            "reference": self.reference if shown else None,
            "withheld": self.pooled + self.withheld,
            "pooled": self.pooled,
            "largest_gap": np.ptp(shares) if len(shares) > 1 else None,
            "groups": [group.to_dict(arms) for group in self.groups],
            "splits": [split.to_dict() for split in self.splits],
            "leaves": [asdict(leaf) for leaf in self.leaves],
        }


@dataclass(frozen=True, repr=False)
class FairnessAudit(Result):
    """What an allocation does for each group, with simultaneous intervals. It gives no pass mark.

    `audit["sex"]` is one attribute's audit. `rule` is who is treated, in words, when it is known.
    `usual_arm` is the treatment that `benefit` and `forgone` are about. The attributes and tables
    hold every group, and are for the data's owner. What prints, plots and `to_dict` gives is
    `published`, in which nothing rests on fewer than ten people.
    """

    level: float
    n: int
    lower_is_better: bool
    arms: tuple[str, ...]
    usual_arm: str
    rule: str | None
    instruction: str | None
    overall: Figures
    attributes: tuple[AttributeAudit, ...]
    published: tuple[Figures, tuple[AttributeAudit, ...]]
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
            | {name: figure.estimate for name, figure in named(group.figures, self.arms).items()}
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
            for name, figure in named(group.figures, self.arms).items()
        ]
        return pd.DataFrame(rows).set_index(["attribute", "group", "figure"])

    def to_dict(self) -> Json:
        """The figures and findings that may be published, as plain JSON."""
        overall, attributes = self.published
        about = ("level", "n", "lower_is_better", "arms", "usual_arm", "rule", "instruction")
        audit: Json = plain(
            {name: getattr(self, name) for name in about}
            | {"overall": figures_to_dict(overall, self.arms)}
            | {"attributes": [attribute.to_dict(self.arms) for attribute in attributes]}
        )
        for attribute in audit["attributes"]:
            attribute["findings"] = wording.answer(attribute, audit)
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
