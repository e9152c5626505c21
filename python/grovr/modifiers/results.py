"""What NEXIS and marginal screening found."""

import math
from collections import Counter
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.files import Json, plain
from grovr.core.formats import Format
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.result import Result
from grovr.modifiers.evidence import Evidence
from grovr.modifiers.plots import plot_effects, plot_path, plot_screening
from grovr.modifiers.search import Step, Stop, Tester, false_discovery_level
from grovr.modifiers.subgroups import Subgroup

if TYPE_CHECKING:
    from matplotlib.axes import Axes

CAUTION = (
    "These are hypotheses to test in new data, not established causes. Subgroup effects are "
    "estimated after selection, so they overstate the differences and their intervals are too "
    "narrow."
)
STRONGEST = 25
SAME_FINDING = 0.5
NEXIS = Format("NEXIS result", 2)


def _table(records: list[Json], columns: list[str], index: list[str]) -> pd.DataFrame:
    return pd.DataFrame(records, columns=[*index, *columns]).set_index(index)


def _record(evidence: Evidence) -> Json:
    return {
        "p_value": evidence.p_value,
        "log10_p": evidence.log10_p,
        "statistic": evidence.statistic,
        "df": evidence.df,
    }


@dataclass(frozen=True, repr=False)
class Screening(Result):
    """Each candidate tested alone: the baselines that also select a modifier's proxies.

    `evidence` holds the candidates with a p-value of at most `alpha`, smallest first.
    """

    evidence: dict[Hashable, Evidence]
    alpha: float
    tested: int

    @property
    def levels(self) -> dict[str, float]:
        """The largest p-value that each baseline selects."""
        log_p = [evidence.log_p for evidence in self.evidence.values()]
        return {
            "uncorrected": self.alpha,
            "fdr": false_discovery_level(log_p, self.alpha, self.tested),
            "bonferroni": self.alpha / self.tested,
        }

    def _selected(self, baseline: str) -> list[Hashable]:
        log_level = math.log(self.levels[baseline])
        return [label for label, found in self.evidence.items() if found.log_p <= log_level]

    @property
    def uncorrected(self) -> list[Hashable]:
        return self._selected("uncorrected")

    @property
    def fdr(self) -> list[Hashable]:
        """Those that Benjamini and Hochberg's procedure selects."""
        return self._selected("fdr")

    @property
    def bonferroni(self) -> list[Hashable]:
        return self._selected("bonferroni")

    def to_frame(self) -> pd.DataFrame:
        records = [{"candidate": name, **_record(found)} for name, found in self.evidence.items()]
        frame = _table(records, ["p_value", "statistic", "df"], ["candidate"])
        return frame.assign(
            fdr=frame.index.isin(self.fdr), bonferroni=frame.index.isin(self.bonferroni)
        )

    def _heading(self) -> str:
        return (
            f"Marginal screening of {self.tested:,} candidates at {self.alpha:g}: "
            f"{len(self.uncorrected):,} uncorrected, {len(self.fdr):,} by Benjamini–Hochberg, "
            f"{len(self.bonferroni):,} by Bonferroni"
        )


@dataclass(frozen=True)
class Modifier:
    """A selected candidate, with its evidence alone, at entry, and at its weakest.

    `echoes` are candidates that seem to measure what this atom misses of its own concept.
    """

    label: Hashable
    source: Hashable
    certified: bool
    marginal: Evidence
    entry: Evidence
    certification: Evidence
    inside: Subgroup
    outside: Subgroup
    echoes: tuple[Hashable, ...] = ()

    @property
    def status(self) -> str:
        return "certified" if self.certified else "candidate"

    @property
    def sides(self) -> dict[str, Json]:
        return {
            side: {"condition": group.condition, "n": group.n, **group.effect.to_dict()}
            for side, group in {"inside": self.inside, "outside": self.outside}.items()
        }

    def to_dict(self, name: Callable[[Hashable], str] = str) -> Json:
        sides = self.sides
        # The other side goes too, since it and the average effect would give the small one.
        if min(self.inside.n, self.outside.n) < FEWEST_PUBLISHED:
            sides = {k: dict.fromkeys(v) | {"condition": v["condition"]} for k, v in sides.items()}
        return {
            "name": name(self.label),
            "source": str(self.source),
            "status": self.status,
            "marginal": _record(self.marginal),
            "entry": _record(self.entry),
            "certification": _record(self.certification),
            "echoes": [name(label) for label in self.echoes],
        } | sides


@dataclass(frozen=True, repr=False, eq=False)
class NexisResult(Result):
    """The effect modifiers that NEXIS selected, in order of entry. They are hypotheses.

    Attributes:
        modifiers: Each selected candidate with its evidence and subgroup effects.
        set_aside: The columns that were not tested, with the reason for each.
        tested: The number of candidates tested, m.
        stopped: Why the forward step ended.
        settings: The options, and the numbers of rows and clusters.
    """

    modifiers: tuple[Modifier, ...]
    set_aside: pd.DataFrame
    tested: int
    stopped: Stop
    settings: Json
    _steps: tuple[Step, ...]
    _tester: Tester = field(repr=False)

    @property
    def certified(self) -> list[Hashable]:
        """The labels of those that passed both the forward and the backward step."""
        return [modifier.label for modifier in self.modifiers if modifier.certified]

    @property
    def candidates(self) -> list[Hashable]:
        """The labels of those that passed the forward step only."""
        return [modifier.label for modifier in self.modifiers if not modifier.certified]

    @property
    def sources(self) -> list[Hashable]:
        """The input columns behind the certified modifiers: `region` for `region=north`."""
        return list(dict.fromkeys(found.source for found in self.modifiers if found.certified))

    def recurs_in(self, other: "NexisResult") -> list[Hashable]:
        """The selected that correlate by a half or more with one that `other` certifies.

        `other` is a search of the same rows, such as one among another dictionary's atoms.
        """
        theirs = [other._tested(label) for label in other.certified]
        return [
            modifier.label
            for modifier in self.modifiers
            if any(
                abs(np.corrcoef(self._tested(modifier.label), column)[0, 1]) >= SAME_FINDING
                for column in theirs
            )
        ]

    def _tested(self, label: Hashable) -> Floats:
        return self._tester.pool.column(list(self._tester.pool.labels).index(label))

    @cached_property
    def screening(self) -> Screening:
        """The marginal baselines under the same test, computed on first use."""
        alpha, labels = self.settings["alpha"], self._tester.pool.labels
        passing = sorted(self._tester.passing(alpha), key=lambda pair: pair[1].log_p)
        return Screening({labels[j]: evidence for j, evidence in passing}, alpha, self.tested)

    def _path(self) -> list[Json]:
        return [
            {
                "step": number,
                "action": step.action,
                "name": self._tester.pool.labels[step.candidate],
            }
            | _record(step.evidence)
            | {"level": step.level}
            for number, step in enumerate(self._steps, 1)
        ]

    @property
    def path(self) -> pd.DataFrame:
        """Each step of the search, with the level that its p-value was compared with."""
        columns = ["action", "name", "p_value", "log10_p", "statistic", "df", "level"]
        return _table(self._path(), columns, ["step"])

    @property
    def effects(self) -> pd.DataFrame:
        """Subgroup effects with 95% intervals, estimated after selection on the same rows."""
        records = [
            {"modifier": modifier.label, "side": side, **modifier.sides[side]}
            for modifier in self.modifiers
            for side in ("inside", "outside")
        ]
        columns = ["condition", "n", "estimate", "std_err", "ci_low", "ci_high"]
        return _table(records, columns, ["modifier", "side"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each selected candidate. `df` is that of its certification p-value."""
        columns = {
            "modifier": "label",
            "status": "status",
            "p_marginal": "marginal.p_value",
            "p_entry": "entry.p_value",
            "p_certification": "certification.p_value",
            "df": "certification.df",
            "effect_inside": "inside.effect.estimate",
            "effect_outside": "outside.effect.estimate",
        }
        rows = map(attrgetter(*columns.values()), self.modifiers)
        return pd.DataFrame(rows, columns=list(columns)).set_index("modifier")

    def to_dict(self) -> Json:
        """Plain JSON for the plots and for sharing. Nothing in it rests on under ten people."""
        screening, unnameable = self.screening, self._tester.pool.unnameable

        def name(label: Hashable) -> str:
            return f"{unnameable[label]} (a rare level)" if label in unnameable else str(label)

        shown = dict(list(screening.evidence.items())[:STRONGEST])
        shown |= {modifier.label: modifier.marginal for modifier in self.modifiers}
        # A rare level can be one person's name, so levels are counted under their column.
        aside = self.set_aside.astype(object)
        repeats = aside["reason"] == "duplicate"
        unused = Counter(zip(aside["source"][~repeats], aside["reason"][~repeats], strict=True))
        content: Json = plain(
            {
                "certified": [name(label) for label in self.certified],
                "candidates": [name(label) for label in self.candidates],
                "sources": [str(label) for label in self.sources],
                "caution": CAUTION,
                "settings": self.settings,
                "tested": self.tested,
                "stopped": self.stopped,
                "modifiers": [modifier.to_dict(name) for modifier in self.modifiers],
                "path": [step | {"name": name(step["name"])} for step in self._path()],
                "screening": {
                    "levels": screening.levels,
                    "counts": {kind: len(getattr(screening, kind)) for kind in screening.levels},
                    "strongest": [{"name": name(k), **_record(v)} for k, v in shown.items()],
                },
                "set_aside": [
                    {"source": str(source), "reason": reason, "count": count}
                    for (source, reason), count in unused.items()
                ],
                "duplicates": {name(k): name(v) for k, v in aside["duplicate_of"][repeats].items()},
            }
        )
        return content

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The subgroup effects with their intervals."""
        return plot_effects(self.to_dict(), ax)

    def plot_path(self, ax: "Axes | None" = None) -> "Axes":
        """Each step's evidence beside its gate, and what was left of it at certification."""
        return plot_path(self.to_dict(), ax)

    def plot_screening(self, ax: "Axes | None" = None) -> "Axes":
        """The strongest candidates of marginal screening, marked by what NEXIS made of them."""
        return plot_screening(self.to_dict(), ax)

    def summary(self) -> str:
        """The result as text, with the subgroup effects, the baselines and what was set aside."""
        parts = [repr(self)]
        if self.modifiers:
            effects = self.effects.to_string(float_format="{:.3g}".format)
            parts.append(f"Subgroup effects, estimated after selection\n{effects}")
        parts += [
            f"Echoes of {found.label}, taken as the same finding: {listing(found.echoes)}"
            for found in self.modifiers
            if found.echoes
        ]
        parts.append(self.screening._heading())
        if len(self.set_aside):
            listed = self.set_aside.drop(columns="source").fillna("").to_string(max_rows=12)
            parts.append(f"Set aside\n{listed}")
        return "\n\n".join(parts)

    def _heading(self) -> str:
        settings = self.settings
        clusters = f" in {settings['clusters']:,} clusters" if settings["clusters"] else ""
        lines = [
            f"NEXIS: {len(self.certified)} certified and {len(self.candidates)} candidate "
            f"modifiers among {self.tested:,} tested",
            f"{settings['n']:,} rows{clusters}, {settings['test']} test, "
            f"alpha {settings['alpha']:g}",
        ]
        if settings["treated"]:
            lines[1] += f", {settings['treated']} against {settings['control'] or 'the control'}"
        if len(self.set_aside):
            counts = self.set_aside["reason"].value_counts().items()
            lines.append("Set aside: " + ", ".join(f"{n:,} {reason}" for reason, n in counts))
        absent = "Finding none does not show that the effect is the same for all."
        return "\n".join([*lines, CAUTION if self.modifiers else absent])

    def __repr__(self) -> str:
        if not self.modifiers:
            return self._heading()
        return f"{self._heading()}\n{self.to_frame().to_string(float_format='{:.3g}'.format)}"
