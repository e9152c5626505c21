"""Assigning actions to new rows, with a count of the values that the rule never met."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import level_name
from grovr.core.result import Result
from grovr.data.encoding import UNSEEN, Column
from grovr.data.inputs import Rows
from grovr.display.phrases import count
from grovr.rules.lottery import Draw, purpose_of
from grovr.rules.nodes import leaves_of, route
from grovr.rules.rule import Rule
from grovr.rules.sharing import RARE
from grovr.rules.wording import values_of

# A column that says nothing in this share of the rows that need it is taken to be the wrong one.
NEARLY_ALL, FEWEST_JUDGED = 0.9, 3


@dataclass(frozen=True, repr=False)
class Assignment(Result):
    """Each row's action under a rule.

    `missing` and `unseen` have a column for each of the rule's variables. They mark the rows that
    came to a question on that variable with no value, or with a level that the rule does not know.
    """

    rule: Rule
    actions: pd.Series
    leaves: pd.Series
    missing: pd.DataFrame
    unseen: pd.DataFrame
    draw: Draw

    def counts(self) -> pd.DataFrame:
        """For each variable, the rows that were routed on a missing or an unseen value."""
        counts = pd.DataFrame({"missing": self.missing.sum(), "unseen": self.unseen.sum()})
        return counts.astype(int).rename_axis("column")

    def to_frame(self) -> pd.DataFrame:
        """Each row's action and leaf, the leaf's condition, and a note on any doubtful value.

        A row that was in a lottery also has its ticket, and with `places` its turn in the queue.
        """
        notes = pd.Series("", self.actions.index, dtype="str")
        for word, marked in (("missing", self.missing), ("unseen", self.unseen)):
            for name, rows in marked.items():
                notes = notes.mask(rows.to_numpy(), notes + f"; {name} is {word}")
        reasons = self.rule.to_frame()["condition"].array.take(self.leaves.to_numpy() - 1)
        frame = self.actions.to_frame().assign(leaf=self.leaves.array, reason=reasons)
        return frame.assign(note=notes.str.removeprefix("; ").array, **self._lots())

    def _lots(self) -> dict[str, pd.arrays.IntegerArray]:
        draw, ends, reached = self.draw, self.rule.ends, self.leaves.to_numpy() - 1
        if draw.places is not None:
            turns = draw.turns(ends, reached, self.rule.control)
            lots = {"ticket": draw.tickets("place"), "turn": turns}
            return {name: pd.arrays.IntegerArray(lot, turns == 0) for name, lot in lots.items()}
        tickets = np.full(len(reached), -1)
        for position, leaf in enumerate(ends):
            if leaf.is_lottery:
                tickets = np.where(reached == position, draw.tickets(purpose_of(leaf)), tickets)
        return {"ticket": pd.arrays.IntegerArray(tickets, tickets < 0)} if self._drew else {}

    @property
    def _drew(self) -> bool:
        return self.rule.has_lottery or self.draw.places is not None

    def _heading(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """How many rows get each action, and how any lots were drawn."""
        counts, total, draw = self.actions.value_counts(), len(self.actions), self.draw
        shares = [(action, int(counts.get(action, 0))) for action in self.rule.actions]
        parts = [f"{n:,} ({n / max(total, 1):.1%}) get '{action}'" for action, n in shares]
        said = f"Of {count(total, 'row')}, {', '.join(parts)}."
        if draw.places and (spare := draw.places - total + shares[self.rule.control][1]):
            said += f" That leaves {count(spare, 'place')} unfilled."
        if self._drew:
            by = "each row's id" if draw.ids else "position, so they hold for this order of rows"
            said += f" Lots were drawn with seed {draw.seed}, by {by}."
        return said


def apply_rule(
    rule: Rule,
    X: TableLike,
    *,
    strict: bool = False,
    allow_missing: bool = False,
    seed: int = 1,
    places: int | None = None,
    draw_by: VectorLike | None = None,
) -> Assignment:
    """Each row's action, as `predict` gives it, and the rows whose values were doubtful.

    A missing value takes the side that the rule stores for each question. An unseen level is none
    of the known ones, and in an ordered category it counts as missing. Both are counted in a
    warning, or refused when `strict`. A column that is missing or unseen in nine of ten rows that
    need it is refused, unless `allow_missing`. The other arguments are those of `predict`.
    """
    columns, draw = rule.columns_of(X), Draw.of(X, draw_by, seed, places)
    index, rule = Rows.of(X).index, rule.narrowed()
    matrix = rule.encode(pd.DataFrame(columns, index=index, copy=False))
    leaves, features = route(rule.root, matrix), rule.encoding.features
    asks = [{features[s.feature].column.name for s, _ in path} for _, path in leaves_of(rule.root)]
    doubts = {}
    for column in rule.encoding.columns:
        asked = np.array([column.name in names for names in asks])[leaves]
        encoded = matrix[:, features.index(column.features[0])]
        doubts[column.name] = doubt = Doubts.of(column, columns[column.name], encoded, asked)
        if not (allow_missing or strict):
            doubt.refuse_if_uninformed(int(asked.sum()))
    found = [pair for doubt in doubts.values() for pair in doubt.sentences()]
    if strict and found:
        faults = " ".join(fault for fault, _ in found)
        raise InputError(f"{faults} Correct those rows, or apply the rule without strict=True.")
    for pair in found:
        warnings.warn(" ".join(pair), GrovrWarning, stacklevel=2)
    return Assignment(
        rule,
        pd.Series(pd.Index(rule.actions).take(rule.drawn(leaves, draw)), index, name="action"),
        pd.Series(leaves + 1, index, name="leaf"),
        pd.DataFrame({name: doubt.missing for name, doubt in doubts.items()}, index),
        pd.DataFrame({name: doubt.unseen for name, doubt in doubts.items()}, index),
        draw,
    )


@dataclass(frozen=True)
class Doubts:
    """The rows that came to a question on one column with no value, or an unknown one."""

    column: Column
    series: pd.Series
    missing: Bools
    unseen: Bools

    @classmethod
    def of(cls, column: Column, series: pd.Series, encoded: Floats, asked: Bools) -> "Doubts":
        absent = np.isnan(encoded)
        if column.levels:
            new = column.level_codes(series) == UNSEEN
        else:  # A 2 among 0 and 1 is most often another coding of no and yes.
            new = ~absent & (encoded != 0) & (encoded != 1) & column.binary
        return cls(column, series, absent & ~new & asked, new & asked)

    def _where(self, rows: Bools) -> str:
        return f"{count(int(rows.sum()), 'row')}, first in row {self.series.index[rows][0]}"

    def sentences(self) -> list[tuple[str, str]]:
        """Each fault, and what the rule does about it."""
        column, said = self.column, []
        if self.missing.any():
            fault = f"{column.name!r} is missing in {self._where(self.missing)}."
            never = "" if column.has_missing else ", though it was learnt from data with none"
            said.append((fault, f"The rule takes its side for missing values{never}."))
        if self.unseen.any():
            met = listing(dict.fromkeys(map(level_name, self.series[self.unseen].unique())), most=4)
            seldom = ", or saw too seldom to name" * (RARE in column.levels)
            known = listing(value for value in values_of(column) if value != RARE)
            fault = (
                f"{column.name!r} has a level that the rule never saw{seldom} ({met}) in "
                f"{self._where(self.unseen)}. The known levels are {known}."
            )
            taken = {"ordered": "missing", "category": "none of them"}
            said.append((fault, f"Any other counts as {taken.get(column.kind, 'a number')}."))
        return said

    def refuse_if_uninformed(self, asked: int) -> None:
        doubtful = int((self.missing | self.unseen).sum())
        if asked >= FEWEST_JUDGED and doubtful >= NEARLY_ALL * asked:
            faults = " ".join(fault for fault, _ in self.sentences())
            raise InputError(
                f"The rule needs {self.column.name!r} in {asked:,} rows, and cannot use it in "
                f"{doubtful:,}. {faults} Check that it is the right column, coded as when the "
                "rule was learnt. If it is, pass allow_missing=True."
            )
