"""How one input column is understood, when a model is fitted and in new data."""

import math
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.columns import listing
from grovr.core.errors import InputError, LimitError
from grovr.core.levels import (
    TRUTH_WORDS,
    Label,
    Verbatim,
    distinct_levels,
    factorized,
    is_number,
    labels_of,
    level_key,
    level_name,
    spelling,
)
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.precision import as_written, last_written_at_most, single_twin, was_single
from grovr.data.codes import refuse_coded_answers
from grovr.data.kinds import Kind, all_missing, kind_of
from grovr.data.notes import notes_of, title_of, unit_of
from grovr.io.marks import (
    Span,
    marks_for,
    numbers_among,
    spans_of,
    within,
    without,
    without_exactly,
)
from grovr.io.reading import MISSING_MARKS
from grovr.io.values import MICROSECONDS_A_DAY, first_rows, to_days, to_floats

MISSING, UNSEEN = -1, -2
MAX_LEVELS = 1000
_TRAILING_ZEROS = re.compile(r"^(-?[0-9]*\.[0-9]*[1-9])0+$")


@dataclass(frozen=True)
class Column:
    """How one input column is understood.

    A date is days since 1970-01-01, an ordered category is its rank, and any other category is
    an indicator for each level (for the second alone, when there are two). `labels` pairs the
    codes of a Stata or SPSS column with their value labels; new data may hold either.
    `missing_marks` are the values that were declared missing, as they then are in new data.

    A `literal` column takes numbers and marks just as they are stored, as those of an array and
    of a file in format 1 do. Any other knows that a single-precision 0.1 is 0.1, and a `single`
    one was itself stored so, and reads new values to that precision.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    has_missing: bool = False
    labels: tuple[tuple[float, str], ...] = ()
    missing_marks: tuple[str, ...] = ()
    title: str | None = None
    unit: str | None = None
    case_sensitive: bool = False
    literal: bool = True
    single: bool = False
    binary: bool = False  # Numbers that were all 0 or 1.
    rare: tuple[str, ...] = field(default=(), compare=False)  # Levels of few rows. Never saved.

    @classmethod
    def of(cls, name: str, series: pd.Series, *, literal: bool = False) -> "Column":
        column = cls(
            name,
            kind_of(name, series),
            labels=tuple((label.code, str(label)) for label in labels_of(series) if label.named),
            missing_marks=tuple(marks_for(name, notes_of(series).get("missing", ()))),
            title=title_of(series),
            unit=unit_of(series),
            literal=literal,
        )
        if column.kind in ("ordered", "category"):
            return column._with_levels(series)
        values = column.values(series)
        missing = np.isnan(values)
        column = replace(column, has_missing=bool(missing.any()))
        if column.kind != "number":
            return column
        finite = values[np.isfinite(values)]
        single = (finite % 1).any() if series.dtype == np.float32 else was_single(finite)
        binary = ((values == 0) | (values == 1) | missing).all()
        return replace(column, single=bool(single and not literal), binary=bool(binary))

    def _with_levels(self, series: pd.Series) -> "Column":
        codes, levels = distinct_levels(series)
        if not levels:
            raise all_missing(self.name)
        cased = isinstance(levels[0], Verbatim) or len(set(map(level_key, levels))) < len(levels)
        key = spelling if cased else level_key
        counts = dict(zip(map(key, levels), np.bincount(codes[codes >= 0]), strict=True))
        if self.kind == "ordered":
            spelt = {key(level): level for level in series.cat.categories[::-1]}
            levels = [spelt[k] for k in dict.fromkeys(map(key, series.cat.categories)) if k]
        elif len(levels) > MAX_LEVELS:
            raise LimitError(
                f"Column {self.name!r} has {len(levels):,} levels, and the limit is "
                f"{MAX_LEVELS:,}. Merge its levels, or leave it out."
            )
        names = tuple(map(level_name, levels))
        rare = tuple(name for name in names if counts.get(key(name), 0) < FEWEST_PUBLISHED)
        missing = bool((codes < 0).any())
        return replace(self, levels=names, has_missing=missing, case_sensitive=cased, rare=rare)

    def refuse_coded_answers(self, series: pd.Series) -> None:
        """Stop if a code for no answer would be taken as an amount or a rank."""
        if self.kind == "number" or (self.kind == "ordered" and self.labels):
            numbers = self.values(series) if self.kind == "number" else to_floats(series, "")
            refuse_coded_answers(series, numbers, f"Column {self.name!r}", covariate=True)

    @property
    def caption(self) -> str:
        """The column in a reader's words, such as 'Weight change, kg'."""
        return ", ".join(filter(None, [self.title or self.name, self.unit]))

    def key(self, value: object) -> str:
        """What two spellings of one of this column's levels have in common."""
        return spelling(value) if self.case_sensitive else level_key(value)

    @cached_property
    def features(self) -> tuple["Feature", ...]:
        if self.kind != "category":
            return (Feature(self),)
        indicated = self.levels[1:] if len(self.levels) == 2 else self.levels
        return tuple(Feature(self, level) for level in indicated)

    @cached_property
    def _positions(self) -> tuple[dict[str, int], dict[str, int]]:
        """Each level's position, by the key of its name and by the key of its code."""
        named = {self.key(level): position for position, level in enumerate(self.levels)}
        coded = {self.key(c): named[k] for c, text in self.labels if (k := self.key(text)) in named}
        if not coded and [TRUTH_WORDS.get(key) for key in named] == [0, 1]:
            return named, dict(TRUTH_WORDS)
        return named, coded

    @property
    def spellings(self) -> dict[str, int]:
        """Each `key` that means a level beyond doubt, with the level's position."""
        named, coded = self._positions
        return named if self._codes_look_like_labels else coded | named

    @property
    def marks(self) -> list[str]:
        """The exact spellings that stand for a missing value in this column."""
        marks = dict.fromkeys([*MISSING_MARKS, *self.missing_marks])
        return [mark for mark in marks if self.key(mark) not in self.spellings]

    @property
    def missing_keys(self) -> list[str]:
        """The `key` of each word that was declared missing."""
        declared = [] if self.literal else [m for m in self.marks if m in self.missing_marks]
        return [self.key(mark) for mark in declared if not spans_of([mark])]

    @property
    def missing_spans(self) -> list[Span]:
        """The numbers that were declared missing, from and to."""
        if self.kind == "date" or (self.literal and self.kind != "number"):
            return []
        if self.literal:
            return [(float(mark), float(mark)) for mark in self.missing_marks if is_number(mark)]
        return spans_of(self.marks)

    def at_most(self, threshold: float) -> tuple[float, float | None]:
        """A stored number is at most `threshold` if it is at most the first, or is the second."""
        if self.single:
            return last_written_at_most(threshold), None
        twin = threshold if self.literal or self.kind != "number" else single_twin(threshold)
        return threshold, twin if twin > threshold else None

    @property
    def _codes_look_like_labels(self) -> bool:
        named, coded = self._positions
        return any(named.get(key, position) != position for key, position in coded.items())

    def level_codes(self, series: pd.Series) -> Ints:
        """Each row's position in `levels`, or MISSING or UNSEEN."""
        codes, uniques = pd.factorize(series)
        values = uniques.tolist() if self.literal else factorized(pd.Series(uniques))[1]
        marks, known, gone = self.marks, self.spellings, self._declared_missing(values)
        keys = [
            "" if missing or level_name(value) in marks else self.key(value)
            for value, missing in zip(values, gone, strict=True)
        ]
        if self._codes_look_like_labels and not labels_of(series):
            fitting = [spelt for spelt in self._positions if set(keys) <= {"", *spelt}]
            if len(fitting) != 1:
                raise InputError(
                    f"Column {self.name!r} could hold codes or value labels, since some labels "
                    f"are themselves numbers: {listing(self.levels)}. Use the labelled file."
                )
            known = fitting[0]
        if labels_of(series) and not self.labels and not set(keys) & set(self._positions[0]):
            keys = [self.key(value.code) for value in values if isinstance(value, Label)]
        if not self.literal:  # A column of fixed decimals spells the level 0.5 as 0.50.
            keys = [key if key in known else _TRAILING_ZEROS.sub(r"\1", key) for key in keys]
        positions = [known.get(key, UNSEEN) if key else MISSING for key in keys]
        return np.array([*positions, MISSING])[codes]

    def _declared_missing(self, values: Sequence[object]) -> Bools:
        found, words = np.zeros(len(values), bool), self.missing_keys
        if words:
            found |= np.array([self.key(value) in words for value in values], bool)
        if self.levels and (spans := self.missing_spans):
            text = pd.Series([level_name(getattr(v, "code", v)) for v in values], dtype="str")
            found |= within(numbers_among(text), spans)
        return found

    def values(self, series: pd.Series, cutoffs: Sequence[float] = ()) -> Floats:
        """A number, boolean or date column as floats.

        A number that is one of the `cutoffs` in single precision becomes that cut-off.
        """
        title = f"Column {self.name!r}"
        if series.dtype.kind == "O":
            series = without_exactly(series, self.marks)
            if self.missing_keys:
                codes, uniques = pd.factorize(series)
                series = without(
                    series, np.append(self._declared_missing(list(uniques)), False)[codes]
                )
        if self.kind == "date":
            return to_days(series, title)
        if self.kind == "number":
            values = to_floats(series, title, words={level_key(t): c for c, t in self.labels})
            if spans := self.missing_spans:
                values = np.where(within(values, spans), np.nan, values)
            if self.single or (series.dtype == np.float32 and not self.literal and not cutoffs):
                return as_written(values)
            for cutoff in sorted(cutoffs):
                if (twin := self.at_most(cutoff)[1]) is not None:
                    values = np.where(values == twin, cutoff, values)
            return values
        values = to_floats(series, title, words=TRUTH_WORDS)
        values = np.where(within(values, self.missing_spans), np.nan, values)
        if (faulty := (values != 0) & (values != 1) & ~np.isnan(values)).any():
            raise InputError(
                f"{title} must be true or false, but has {first_rows(series, faulty)}."
            )
        return values

    def encode(self, series: pd.Series, cutoffs: Sequence[float] = ()) -> Iterable[Floats]:
        """One array for each feature."""
        if self.levels:
            return self.encode_levels(self.level_codes(series))
        return [self.values(series, cutoffs)]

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
