"""Assigning actions to new rows, with a count of the values that the rule never met."""

import warnings
from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, TableLike
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import level_name
from grovr.core.result import Result
from grovr.data.encoding import UNSEEN, Column
from grovr.data.inputs import Rows
from grovr.rules.nodes import leaves_of, route
from grovr.rules.rule import Rule


@dataclass(frozen=True, repr=False)
class Assignment(Result):
    """Each row's action under a rule.

    `missing` and `unseen` have a column for each of the rule's variables. They mark the rows that
    came to a question on that variable with no value, or with a level that was not in the data
    the rule was learnt from.
    """

    rule: Rule
    actions: pd.Series
    leaves: pd.Series
    missing: pd.DataFrame
    unseen: pd.DataFrame

    def counts(self) -> pd.DataFrame:
        """For each variable, the rows that were routed on a missing or an unseen value."""
        counts = pd.DataFrame({"missing": self.missing.sum(), "unseen": self.unseen.sum()})
        return counts.astype(int).rename_axis("column")

    def to_frame(self) -> pd.DataFrame:
        """Each row's action and leaf, the leaf's condition, and a note on any doubtful value."""
        notes = pd.Series("", self.actions.index, dtype="str")
        for word, marked in (("missing", self.missing), ("unseen", self.unseen)):
            for name, rows in marked.items():
                notes = notes.mask(rows.to_numpy(), notes + f"; {name} is {word}")
        reasons = self.rule.to_frame()["condition"].array.take(self.leaves.to_numpy() - 1)
        frame = self.actions.to_frame().assign(leaf=self.leaves.array, reason=reasons)
        return frame.assign(note=notes.str.removeprefix("; ").array)

    def _heading(self) -> str:
        return self.summary()

    def summary(self) -> str:
        """How many rows get each action."""
        counts, total = self.actions.value_counts(), len(self.actions)
        shares = [(action, int(counts.get(action, 0))) for action in self.rule.actions]
        parts = [f"{n:,} ({n / max(total, 1):.1%}) get '{action}'" for action, n in shares]
        return f"Of {_rows(total)}, {', '.join(parts)}."


def apply_rule(rule: Rule, X: TableLike, *, strict: bool = False) -> Assignment:
    """Each row's action, as `rule.predict` gives it, and the rows whose values were doubtful.

    A missing value takes the side that the rule stores for each question. An unseen level is none
    of the known ones, and in an ordered category it counts as missing. Both are counted in a
    warning, or refused when `strict`.
    """
    columns = rule.encoding.match(X, only=set(rule.variables))
    index, rule = Rows.of(X).index, rule.narrowed()
    matrix = rule.encode(pd.DataFrame(columns, index=index, copy=False))
    leaves, paths = route(rule.root, matrix), list(leaves_of(rule.root))
    features = rule.encoding.features
    missing, unseen, doubts = {}, {}, []
    for column in rule.encoding.columns:
        series = columns[column.name]
        asked = np.array(
            [any(features[s.feature].column == column for s, _ in path) for _, path in paths]
        )[leaves]
        new = column.level_codes(series) == UNSEEN if column.levels else np.zeros_like(asked)
        absent = np.isnan(matrix[:, features.index(column.features[0])]) & ~new
        missing[column.name], unseen[column.name] = absent & asked, new & asked
        doubts += _doubts(column, series, absent & asked, new & asked, strict=strict)
    if strict and doubts:
        raise InputError(
            " ".join(doubts) + " Correct those rows, or apply the rule without strict=True."
        )
    for doubt in doubts:
        warnings.warn(doubt, GrovrWarning, stacklevel=2)
    actions = pd.Index(rule.actions).take([leaf.action for leaf, _ in paths]).take(leaves)
    return Assignment(
        rule,
        pd.Series(actions, index, name="action"),
        pd.Series(leaves + 1, index, name="leaf"),
        pd.DataFrame(missing, index),
        pd.DataFrame(unseen, index),
    )


def _doubts(
    column: Column, series: pd.Series, missing: Bools, unseen: Bools, *, strict: bool
) -> list[str]:
    doubts = []
    if missing.any():
        never = "" if column.has_missing else ", though it was learnt from data with none"
        doubts.append(
            f"{column.name!r} is missing in {_rows(int(missing.sum()))}, first in row "
            f"{series.index[missing][0]}."
            + (
                ""
                if strict
                else f" The rule takes the side that it keeps for missing values{never}."
            )
        )
    if unseen.any():
        levels = listing(dict.fromkeys(map(level_name, series[unseen].unique())), most=4)
        taken = "missing" if column.kind == "ordered" else "none of them"
        doubts.append(
            f"{column.name!r} has a level that the rule never saw ({levels}) in "
            f"{_rows(int(unseen.sum()))}, first in row {series.index[unseen][0]}. The known "
            f"levels are {listing(column.levels)}."
            + ("" if strict else f" Any other counts as {taken}.")
        )
    return doubts


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * int(count != 1)}"
