"""Marks that a user or a file declares to mean missing: words, codes and ranges of codes."""

import re
import sys
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from grovr.core.arrays import Bools, Floats
from grovr.core.case import is_word
from grovr.core.columns import name_key
from grovr.core.levels import NUMBER, is_number, labels_of, level_key, level_name
from grovr.core.precision import single_twin
from grovr.io.values import cast_text, to_floats

type Span = tuple[float, float]

is_range = re.compile(rf"(?=.*[0-9])({NUMBER})?\.\.({NUMBER})?").fullmatch


def marks_for(column: object, declared: Iterable[str]) -> list[str]:
    """Those of the declared marks, each `VALUE` or `COLUMN=VALUE`, that apply to a column."""
    parts = (mark.rpartition("=") for mark in declared)
    return [value.strip() for name, _, value in parts if name_key(name) in ("", name_key(column))]


def range_mark(low: float | str, high: float | str) -> str:
    """The mark for one code, or for `LOW..HIGH`. An open end is left out."""
    if isinstance(low, str) or isinstance(high, str) or low == high:
        return level_name(low)
    return "..".join(level_name(end) if abs(end) < 1e300 else "" for end in (low, high))


def spans_of(marks: Iterable[str]) -> list[Span]:
    """The numbers that the marks cover, in double or single precision, with both ends included."""
    spans = []
    for mark in marks:
        if (ends := is_range(mark)) or is_number(mark):
            first, last = ends.groups() if ends else (mark, mark)
            low, high = float(first or -sys.float_info.max), float(last or sys.float_info.max)
            spans.append((min(low, single_twin(low)), max(high, single_twin(high))))
    return spans


def within(numbers: Floats, spans: Iterable[Span]) -> Bools:
    inside = np.zeros(len(numbers), bool)
    for low, high in spans:
        inside |= (low <= numbers) & (numbers <= high)
    return inside


def numbers_among(text: pd.Series) -> Floats:
    """The cells that are numbers, and NaN for the others."""
    return np.array(cast_text(text.where(text.str.fullmatch(NUMBER)), pa.float64()), np.float64)


def marked(series: pd.Series, mark: str) -> Bools:
    """The rows that hold a mark, as text in any letter case, as a number or as a label's code."""
    spans = spans_of([mark])
    if series.dtype.kind in "iuf":
        return within(to_floats(series, ""), spans)
    if series.dtype.kind != "O" or pd.api.types.infer_dtype(series) in ("bytes", "unknown-array"):
        return np.zeros(len(series), bool)
    codes, uniques = pd.factorize(series.astype("str"))
    text = pd.Series(uniques).str.strip()
    if spans:
        found = within(numbers_among(text), spans)
    elif not (found := (text == mark).to_numpy()).any() or is_word(mark):  # aa is not also AA.
        found = (text.str.casefold().str.normalize("NFC") == level_key(mark)).to_numpy()
    rows: Bools = np.append(found, False)[codes]
    return rows | within(to_floats(series, ""), spans) if labels_of(series) else rows


def without(series: pd.Series, rows: Bools) -> pd.Series:
    """The column with these rows missing. Levels and labels that only they had are gone."""
    if not rows.any():
        return series
    if not isinstance(series.dtype, pd.CategoricalDtype):
        return series.mask(rows)
    series = series.cat.set_categories(
        series.cat.categories.delete(series.cat.codes[rows].unique())
    )
    if (labels := labels_of(series)) and not any(label.named for label in labels):
        return pd.Series(to_floats(series, ""), series.index, name=series.name)
    return series


def without_exactly(series: pd.Series, marks: Sequence[str]) -> pd.Series:
    """A column of text with these very spellings made missing."""
    if series.dtype.kind != "O" or pd.api.types.infer_dtype(series) == "bytes":
        return series
    return without(series, series.astype("str").str.strip().isin(marks).to_numpy())
