"""From the roles of a table's columns to the rows that an analysis can use."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import distinct_levels, find_level, level_name
from grovr.data.arms import Arms, choose_arms
from grovr.data.inputs import Rows


@dataclass(frozen=True)
class Usable:
    """The rows kept, which of the table's they are, their arms, and the others by reason."""

    frame: pd.DataFrame
    kept: Bools
    treatment: Floats
    arms: Arms | None = None
    left_out: dict[str, int] = field(default_factory=dict)

    def only(self, rows: Bools, reason: str) -> "Usable":
        if rows.all():
            return self
        if not rows.any():
            raise InputError(f"No row is left: {reason} in all {len(rows):,}.")
        kept, counted = self.kept.copy(), self.left_out | {reason: int((~rows).sum())}
        kept[self.kept] = rows
        arms = self.arms and replace(self.arms, codes=self.arms.codes[rows])
        return Usable(self.frame[rows], kept, self.treatment[rows], arms, counted)

    def warn(self) -> None:
        for reason, count in self.left_out.items():
            message = f"Left out {count:,} of {len(self.kept):,} rows: {reason}."
            warnings.warn(message, GrovrWarning, stacklevel=3)


def usable_rows(
    frame: pd.DataFrame,
    *,
    treatment: str | None = None,
    treated: object = None,
    control: object = None,
    several: bool = False,
    needed: Sequence[str] = (),
    keep: Mapping[str, list[Any]] | None = None,
    weight: str | None = None,
) -> Usable:
    """The rows at the levels to `keep` that have an arm, every `needed` column and some weight.

    There are two arms, or up to ten when `several`.
    """
    if frame.empty:
        raise InputError("The data have no rows.")
    found = Usable(frame, np.full(len(frame), True), np.zeros(len(frame)))
    for name, levels in (keep or {}).items():
        kept = _has_level(found.frame[name], levels)
        found = found.only(kept, f"{name} is not among the levels kept")
    for name in needed:
        found = found.only(found.frame[name].notna().to_numpy(), f"{name!r} is missing")
    if treatment is not None:
        found = found.only(distinct_levels(found.frame[treatment])[0] >= 0, "treatment is missing")
        arms = choose_arms(found.frame[treatment], treated, control)
        if len(arms.labels) > 2 and not several:
            raise InputError(
                f"Treatment column {treatment!r} has the arms {listing(arms.labels)}. Choose two "
                "with both treated= and control=."
            )
        found = replace(found, treatment=arms.codes.astype(np.float64), arms=arms)
        found = found.only(arms.codes >= 0, "in another arm")
    if weight and (weights := Rows.of(found.frame).weights(found.frame[weight])) is not None:
        # Such rows would count towards every size, and decide whether an outcome is binary.
        found = found.only(weights > 0, "weight is zero")
    return found


def _has_level(column: pd.Series, chosen: list[Any]) -> Bools:
    def written(level: object) -> str:
        return str(level_name(level)).removesuffix(" 00:00:00")  # A date needs no time.

    codes, levels = distinct_levels(column)
    names = [written(level) for level in levels]
    found = [find_level(names, written(level)) for level in chosen]
    if absent := [level for level, at in zip(chosen, found, strict=True) if at is None]:
        raise InputError(
            f"Column {column.name!r} has no level {listing(absent)} to keep. Its levels are "
            f"{listing(map(level_name, levels))}."
        )
    return np.isin(codes, np.array(found))
