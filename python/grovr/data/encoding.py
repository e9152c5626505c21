"""From typed columns to the float64 matrix that forests and trees split on."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from functools import cached_property

import msgspec
import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike
from grovr.core.columns import find, listing, matches, select, suggestion
from grovr.core.errors import InputError, LimitError
from grovr.core.files import Json
from grovr.core.levels import (
    TRUTH_WORDS,
    Label,
    as_category,
    distinct_levels,
    is_number,
    labels_of,
    level_key,
    level_name,
)
from grovr.data.inputs import as_frame, has_column_names
from grovr.data.kinds import Kind, all_missing, kind_of
from grovr.io.reading import DECLARED_MISSING, MISSING_MARKS, check_size, marks_for
from grovr.io.values import MICROSECONDS_A_DAY, first_rows, to_days, to_floats, without_marks

MISSING, UNSEEN = -1, -2
MAX_LEVELS = 1000


@dataclass(frozen=True)
class Column:
    """How one input column is understood.

    A date is days since 1970-01-01, an ordered category is its rank, and any other category is
    an indicator for each level (for the second alone, when there are two). `labels` pairs the
    codes of a Stata or SPSS column with their value labels; new data may hold either.
    `missing_marks` are the values that were declared missing, as they then are in new data.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    has_missing: bool = False
    labels: tuple[tuple[float, str], ...] = ()
    missing_marks: tuple[str, ...] = ()

    @classmethod
    def of(cls, name: str, series: pd.Series) -> "Column":
        kind = kind_of(name, series)
        labels = tuple((label.code, str(label)) for label in labels_of(series) if label.named)
        marks = tuple(marks_for(name, series.attrs.get(DECLARED_MISSING, ())))
        column = cls(name, kind, labels=labels, missing_marks=marks)
        if kind not in ("ordered", "category"):
            return replace(column, has_missing=bool(np.isnan(column.values(series)).any()))
        codes, levels = distinct_levels(series)
        if not levels:
            raise all_missing(name)
        if kind == "ordered":
            spelt = {level_key(level): level for level in series.cat.categories[::-1]}
            levels = [spelt[k] for k in dict.fromkeys(map(level_key, series.cat.categories)) if k]
        elif len(levels) > MAX_LEVELS:
            raise LimitError(
                f"Column {name!r} has {len(levels):,} levels, and the limit is {MAX_LEVELS:,}. "
                "Merge its levels, or leave it out."
            )
        return replace(
            column, levels=tuple(map(level_name, levels)), has_missing=bool((codes < 0).any())
        )

    @cached_property
    def features(self) -> tuple["Feature", ...]:
        if self.kind != "category":
            return (Feature(self),)
        indicated = self.levels[1:] if len(self.levels) == 2 else self.levels
        return tuple(Feature(self, level) for level in indicated)

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each level's position, by the key of its name and by the key of its code."""
        named = {level_key(level): position for position, level in enumerate(self.levels)}
        coded = {
            level_key(c): named[k] for c, text in self.labels if (k := level_key(text)) in named
        }
        if not coded and [TRUTH_WORDS.get(key) for key in named] == [0, 1]:
            return named, dict(TRUTH_WORDS)
        return named, coded

    @property
    def spellings(self) -> dict[str, int]:
        """Each `level_key` that means a level beyond doubt, with the level's position."""
        named, coded = self._positions
        return named if self._codes_look_like_labels else coded | named

    @property
    def marks(self) -> list[str]:
        """Everything that stands for a missing value in this column."""
        marks = dict.fromkeys([*MISSING_MARKS, *self.missing_marks])
        return [mark for mark in marks if level_key(mark) not in self.spellings]

    @property
    def _codes_look_like_labels(self) -> bool:
        named, coded = self._positions
        return any(named.get(key, position) != position for key, position in coded.items())

    def level_codes(self, series: pd.Series) -> Ints:
        """Each row's position in `levels`, or MISSING or UNSEEN."""
        codes, uniques = pd.factorize(series)
        values = uniques.tolist()
        marks, known = self.marks, self.spellings
        keys = ["" if level_name(value) in marks else level_key(value) for value in values]
        if self._codes_look_like_labels and not labels_of(series):
            fitting = [spelt for spelt in self._positions if set(keys) <= {"", *spelt}]
            if len(fitting) != 1:
                raise InputError(
                    f"Column {self.name!r} could hold codes or value labels, since some labels "
                    f"are themselves numbers: {listing(self.levels)}. Use the labelled file."
                )
            known = fitting[0]
        if labels_of(series) and not self.labels and not set(keys) & set(self._positions[0]):
            keys = [level_key(value.code) for value in values if isinstance(value, Label)]
        positions = [known.get(key, UNSEEN) if key else MISSING for key in keys]
        return np.array([*positions, MISSING])[codes]

    def values(self, series: pd.Series) -> Floats:
        """A number, boolean or date column as floats."""
        title = f"Column {self.name!r}"
        if series.dtype.kind == "O":
            series = without_marks(series, self.marks)
        if self.kind == "date":
            return to_days(series, title)
        if self.kind == "number":
            values = to_floats(series, title, words={level_key(t): c for c, t in self.labels})
            codes = [float(mark) for mark in self.missing_marks if is_number(mark)]
            return np.where(np.isin(values, codes), np.nan, values) if codes else values
        values = to_floats(series, title, words=TRUTH_WORDS)
        if (faulty := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise InputError(
                f"{title} must be true or false, but has {first_rows(series, faulty)}."
            )
        return values

    def encode(self, series: pd.Series) -> Iterable[Floats]:
        """One array for each feature."""
        return (
            self.encode_levels(self.level_codes(series)) if self.levels else [self.values(series)]
        )

    def encode_levels(self, codes: Ints) -> Iterable[Floats]:
        """An unseen level is none of the known ones, and has no rank."""
        if self.kind == "ordered":
            return [np.where(codes < 0, np.nan, codes)]
        positions = range(len(self.levels) - len(self.features), len(self.levels))
        return (np.where(codes == MISSING, np.nan, codes == position) for position in positions)

    def understood(self, series: pd.Series) -> str:
        """What the column was taken to hold, in a few words."""
        if self.kind == "ordered":
            shown = [*self.levels[:5], "…", self.levels[-1]] if self.levels[7:] else self.levels
            return "ordered: " + " < ".join(shown)
        if self.kind == "category":
            count = f"{len(self.levels):,} categor{'y' if len(self.levels) == 1 else 'ies'}"
            return f"{count}: {listing(self.levels, most=4)}"
        values = pd.Series(self.values(series))
        if self.kind == "boolean":
            return f"true or false, {values.mean():.0%} true"
        low, high = values.min(), values.max()
        if self.kind == "date":
            return f"dates from {moment(low).date()} to {moment(high).date()}"
        labels = listing((f"{level_name(c)} = {text}" for c, text in self.labels), most=4)
        span = f"always {low:.7g}" if low == high else f"numbers from {low:.7g} to {high:.7g}"
        return span + (f", with the labels {labels}" if labels else "")


def moment(days: float) -> pd.Timestamp:
    """The time that an encoded date stands for."""
    if not math.isfinite(days):
        return pd.NaT  # type: ignore[return-value]
    return pd.Timestamp(round(days * MICROSECONDS_A_DAY / 1000), unit="ms")


@dataclass(frozen=True)
class Feature:
    """One column of the matrix: an input column, or the indicator of one of its levels."""

    column: Column
    level: str | None = None

    @property
    def name(self) -> str:
        return self.column.name if self.level is None else f"{self.column.name}={self.level}"


@dataclass(frozen=True)
class Encoding:
    """The columns that a model was fitted on. New data are matched to them by name."""

    columns: tuple[Column, ...]

    @classmethod
    def fit(cls, table: TableLike, *, categorical: Iterable[str] = ()) -> "Encoding":
        """Understand each column. `categorical` names columns, or patterns, that are categories.

        Numbers with stray text, id-like text and columns with no values are refused.
        """
        frame = _named_frame(table)
        if frame.shape[1] == 0:
            raise InputError("There are no covariates. Give at least one column.")
        if len(frame) == 0:
            raise InputError("The data have no rows.")
        declared = set(select(frame, categorical)) if categorical else set()
        return cls(
            tuple(
                Column.of(str(name), as_category(series) if name in declared else series)
                for name, series in frame.items()
            )
        )

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(feature for column in self.columns for feature in column.features)

    @property
    def feature_names(self) -> list[str]:
        return [feature.name for feature in self.features]

    def match(self, table: TableLike, *, only: set[str] | None = None) -> dict[str, pd.Series]:
        """The table's column for each of ours, or for each of `only`. Arrays go by position."""
        frame, ours = _named_frame(table), [column.name for column in self.columns]
        if not has_column_names(table):
            if frame.shape[1] != len(ours):
                raise InputError(
                    f"The array has {frame.shape[1]} columns, but the model was fitted on "
                    f"{len(ours)}."
                )
            frame = frame.set_axis(ours, axis=1)
        needed = [name for name in ours if only is None or name in only]
        # A column that is one of ours by its exact name never stands in for another.
        spare = frame.columns.difference(ours)
        if absent := [name for name in needed if name not in frame and not matches(spare, name)]:
            hint = suggestion(spare, absent[0])
            raise InputError(
                f"The data lack columns that the model uses: {listing(absent)}."
                + (f" {hint}" if hint.endswith("?") else "")
            )
        return {name: frame[name if name in frame else find(spare, name)] for name in needed}

    def transform(self, table: TableLike, *, only: set[str] | None = None) -> Floats:
        """The matrix, with NaN for missing. Columns outside `only` are not needed and stay NaN."""
        found = self.match(table, only=only)
        count = len(next(iter(found.values())) if found else as_frame(table))
        check_size(count, len(self.features))
        matrix = np.empty((count, len(self.features)), order="F")
        start = 0
        for column in self.columns:
            if column.name in found:
                for offset, values in enumerate(column.encode(found[column.name])):
                    matrix[:, start + offset] = values
            else:
                matrix[:, start : start + len(column.features)] = np.nan
            start += len(column.features)
        return matrix

    def describe(self, table: TableLike) -> pd.DataFrame:
        """How each column is understood: its kind, missing rows, matrix columns and a summary."""
        found, rows = self.match(table), []
        for column in self.columns:
            series = found[column.name]
            missing = int(np.isnan(next(iter(column.encode(series)))).sum())
            rows.append((column.kind, missing, len(column.features), column.understood(series)))
        index = pd.Index(list(found), name="column")
        return pd.DataFrame(rows, index, ["kind", "missing", "features", "understood"])

    def to_dict(self) -> Json:
        return {"columns": [asdict(column) for column in self.columns]}

    @classmethod
    def from_dict(cls, content: Json) -> "Encoding":
        try:
            return msgspec.convert(content, cls)
        except msgspec.ValidationError as error:
            raise InputError(f"Its columns are not described in full: {error}") from None


def _named_frame(table: TableLike) -> pd.DataFrame:
    """The table with text names. An array's columns are X1, X2, … as in R."""
    frame = as_frame(table)
    if has_column_names(table):
        return frame.set_axis([str(name) for name in frame.columns], axis=1)
    return frame.set_axis([f"X{i + 1}" for i in range(frame.shape[1])], axis=1)
