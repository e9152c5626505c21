"""From attribute columns to groups: levels, bands, missing values and intersections."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, VectorLike
from grovr.core.columns import name_key
from grovr.core.errors import InputError, LimitError
from grovr.core.levels import level_name
from grovr.data.column import Column
from grovr.data.inputs import as_series
from grovr.data.notes import is_declared_numeric

MISSING = "(missing)"
MOST_NUMERIC_LEVELS = 10  # Numbers with no more values than this are taken to be codes.
MOST_GROUPS = 200

_names_groups = re.compile(
    r"ethni|\brac(?:e|ial)|relig|\bcaste|tribe|\biwi|region|district|province|countr?y|\bstate"
    r"|language|nationality|origin|ancestry|occupation|\bcode|\bid\b"
).search
_names_an_amount = re.compile(
    r"\bage|(?:hh|head|mom|dad|child)age|year|yrs|month|week|days|hours|edu|schooling|grade|income|earn|wage|pay|salary"
    r"|wealth|asset|size|count|\bnum|\bn\b|children|score|index|scale|percent|decile|rank"
    r"|weight|height|distance|experience|tenure|recency"
).search


def group_labels(values: VectorLike, *, bands: Sequence[float] | None = None) -> pd.Series:
    """Each row's group, as a categorical Series whose `.cat.codes` count from 0.

    Missing is a group. Numbers with more than ten values, and dates by their year, are cut at
    round figures near their quartiles, or at `bands`: the lowest value of each band but the first.
    """
    series = as_series(values, "The attribute")
    name = "group" if series.name is None else str(series.name)
    column = Column.of(name, series) if series.count() else Column(name, "category")
    if column.kind in ("number", "date"):
        numbers = column.values(series)
        if column.kind == "date":
            numbers = pd.to_datetime(numbers, unit="D").year.to_numpy(np.float64)
        elif len(np.unique(numbers[~np.isnan(numbers)])) > MOST_NUMERIC_LEVELS or bands:
            column.refuse_coded_answers(series)
            if bands is None and _may_be_codes(series, column, numbers):
                raise InputError(
                    f"Attribute {name!r} has {series.nunique()} whole numbers from "
                    f"{level_name(np.nanmin(numbers))} to {level_name(np.nanmax(numbers))}, which "
                    "may be codes for groups. Name it in categorical= to compare each, or in "
                    "numeric= to cut it into bands."
                )
        codes, labels = _number_groups(numbers, bands)
    elif bands is not None:
        raise InputError(f"Attribute {column.name!r} does not hold numbers, so it has no bands.")
    elif column.kind == "boolean":
        codes, labels = np.nan_to_num(column.values(series), nan=-1).astype(int), ["false", "true"]
    else:
        codes, labels = column.level_codes(series), list(column.levels)
    labels = labels if MISSING in labels else [*labels, MISSING]
    codes = np.where(codes < 0, labels.index(MISSING), codes)
    groups = pd.Categorical.from_codes(codes, pd.Index(labels), ordered=True)
    groups = groups.remove_unused_categories()
    if len(groups.categories) > MOST_GROUPS:
        raise LimitError(
            f"Attribute {column.name!r} has {len(groups.categories):,} levels, and an audit "
            f"compares at most {MOST_GROUPS} groups. Merge its levels."
        )
    return pd.Series(groups, index=series.index, name=series.name)


def _may_be_codes(series: pd.Series, column: Column, numbers: Floats) -> bool:
    """Whole numbers that neither their name nor their shape shows to be amounts."""
    distinct = np.unique(numbers[np.isfinite(numbers)])
    if not isinstance(series.name, str) or is_declared_numeric(series) or (distinct % 1).any():
        return False
    if len(distinct) > min(MOST_GROUPS, len(numbers) / 3) or distinct[0] < -9:
        return False
    words = name_key(re.sub("(?<=[a-z])(?=[A-Z])", " ", f"{column.name} {column.title or ''}"))
    if len(column.labels) > len(distinct) / 2 or _names_groups(words):
        return True
    # Codes count from the start, or come in clumps such as 11, 12, 21, 22.
    clumped = len(distinct) <= min(40, 0.6 * (distinct[-1] - distinct[0]))
    return not _names_an_amount(words) and bool(distinct[0] <= 1 or clumped)


def _number_groups(numbers: Floats, bands: Sequence[float] | None) -> tuple[Ints, list[str]]:
    missing = np.isnan(numbers)
    distinct = np.unique(numbers[~missing])
    if bands is None and len(distinct) <= MOST_NUMERIC_LEVELS:
        codes = np.searchsorted(distinct, numbers)
        return np.where(missing, -1, codes), [level_name(value) for value in distinct]
    cuts = _round_quartiles(numbers[np.isfinite(numbers)]) if bands is None else sorted(set(bands))
    if not cuts or not np.isfinite(cuts).all():
        raise InputError(f"Bands must be one or more finite numbers; got {bands}.")
    whole = not (np.append(distinct[np.isfinite(distinct)], cuts) % 1).any()

    def between(low: float, high: float) -> str:
        if not whole:
            return f"{level_name(low)} to under {level_name(high)}"
        return " to ".join(dict.fromkeys([level_name(low), level_name(high - 1)]))

    inner = [between(low, high) for low, high in pairwise(cuts)]
    labels = [f"under {level_name(cuts[0])}", *inner, f"{level_name(cuts[-1])} or over"]
    return np.where(missing, -1, np.searchsorted(cuts, numbers, side="right")), labels


def _round_quartiles(numbers: Floats) -> list[float]:
    """For each quartile, the roundest figure that leaves about as many rows below it."""
    ordered = np.sort(numbers)
    # Where the lowest value is common, as zero earnings are, the first band holds it alone.
    quartiles = np.quantile(ordered, [0.25, 0.5, 0.75], method="lower")
    quartiles = np.unique(np.maximum(quartiles, ordered[ordered > ordered[0]][0]))
    coarsest = math.floor(math.log10(ordered[-1] - ordered[0]))
    cuts = set()
    for quartile in map(float, quartiles):
        below = np.searchsorted(ordered, quartile)
        for power, step in ((p, s) for p in range(coarsest, coarsest - 17, -1) for s in (5, 1)):
            cut = round(round(quartile / (step * 10.0**power)) * step * 10.0**power, -power)
            moved = abs(np.searchsorted(ordered, cut) - below)
            if moved <= 0.07 * len(ordered) and ordered[0] < cut <= ordered[-1]:
                break
        cuts.add(cut)
    return sorted(cuts)


@dataclass(frozen=True)
class Grouping:
    """The groups of one attribute, or of an intersection of several."""

    columns: tuple[str, ...]
    labels: tuple[str, ...]
    codes: Ints

    @classmethod
    def of(cls, labelled: pd.DataFrame) -> "Grouping":
        """The combinations that occur among columns made by `group_labels`."""
        grouped = labelled.groupby(list(labelled.columns), observed=True)
        found = grouped.size().index.to_frame().itertuples(index=False)
        labels = tuple(" × ".join(levels) for levels in found)
        return cls(tuple(labelled.columns), labels, grouped.ngroup().to_numpy())

    @property
    def name(self) -> str:
        return " × ".join(self.columns)
