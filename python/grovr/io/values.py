"""One column, however it is stored, as float64: exactly, or with the rows at fault named."""

import re
from collections.abc import Mapping

import numpy as np
import pandas as pd
import pyarrow as pa

from grovr.core.arrays import Bools, Floats
from grovr.core.columns import name_key
from grovr.core.errors import InputError
from grovr.core.levels import NUMBER, TRUTH_WORDS, labels_of, level_key

MICROSECONDS_A_DAY = 86_400_000_000
NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal")
DATE_TYPES = ("datetime64", "datetime", "date")

ANY_NUMBER = rf"(?:{NUMBER}|[+-]?(?i:inf|infinity))"
# A number as people type it: 1,200.5, $3, 45%, (7).
NUMBER_LIKE = rf"{ANY_NUMBER}|\(?[+−-]?[$€£¥]? ?-?[.,]?\d[\d.,' ]*[%$€£)-]?"
# Among numbers or dates these can only mean missing; among words they may be levels.
NO_FIGURE = r"(?i:n/?a|nan|null|#n/a|#(?:null|div/0|value|ref|num)!|#name\?|<na>|\.[a-z])"
ISO_DATE = r"\d{4}-\d\d-\d\d(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)? ?(?:Z|[+-]\d\d(?::?\d\d)?)?)?"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[A-Za-z]*"
DATE_LIKE = (
    r"(?:\d{1,2}[./-]\d{1,2}[./-](?:\d\d){1,2}|\d{4}[./-]\d{1,2}[./-]\d{1,2}"
    rf"|\d\d?[ -]?{_MONTH}[ -]?\d{{2,4}}|{_MONTH} \d\d?,? \d{{4}})(?:[ T]\d\d?:\d\d.*)?"
)


_names_a_date = re.compile(
    r"(?<!candi)(?<!man)date| (?:at|on)$"
    r"|\b(?:dob|day|born|joined|enrol+ed|registered|started|ended|timestamp)\b"
).search


def are_sheet_days(name: object, numbers: Floats) -> bool:
    """Whether a column's name and values fit dates from 1927 to 2064, counted as Excel does."""
    known = numbers[~np.isnan(numbers)]
    fit = len(known) and known.min() > 10_000 and 25_569 < known.max() < 60_000
    return bool(fit and _names_a_date(name_key(name)))


def first_rows(series: pd.Series, faulty: Bools) -> str:
    """The first few faulty values with their row labels, for a message."""
    values = series[faulty].head(3).astype(object)
    shown = ", ".join(f"{_shown(value)} in row {row}" for row, value in values.items())
    more = int(faulty.sum()) - 3
    return shown + (f" and {more:,} more" if more > 0 else "")


def _shown(value: object) -> str:
    if isinstance(value, str):
        return repr(value[:40])
    return "no value" if pd.isna(value) is True else str(value)  # type: ignore[call-overload]


def strays(text: pd.Series, faulty: Bools, alike: str) -> Bools:
    """Of the faulty cells, those to blame: one stray word leaves a whole column unparsed."""
    unlike = faulty & ~text.str.fullmatch(f"(?:{alike}|{NO_FIGURE})").to_numpy()
    return unlike if unlike.any() else faulty


def as_text(series: pd.Series) -> pd.Series:
    """The column as trimmed text, in which a blank is missing."""
    text = series.astype("str").str.strip()
    return text.mask(text == "")


def in_arrow(text: pd.Series | pa.Array) -> pa.ChunkedArray:
    # Given a Series, Arrow first looks for several attributes among its row labels, slowly.
    cells = pa.array(text.array if isinstance(text, pd.Series) else text)
    return cells if isinstance(cells, pa.ChunkedArray) else pa.chunked_array([cells])


def cast_text(text: pd.Series | pa.Array, to: pa.DataType) -> pa.ChunkedArray | None:
    """Text as dates or correctly rounded numbers, or None if any cell is something else."""
    cells = in_arrow(text)
    try:
        cells[:100].cast(to)  # Failing is slow, so fail early.
        return cells.cast(to)
    except pa.ArrowInvalid:
        return None


def to_floats(series: pd.Series, title: str, *, words: Mapping[str, float] | None = None) -> Floats:
    """Numbers or booleans of any storage as float64, with NaN for missing.

    A labelled value stands for its code, and a length of time for its days. `words` gives the
    number that a piece of text stands for, by its `level_key`.
    """
    if labels := labels_of(series):
        return np.array([*(label.code for label in labels), np.nan])[series.cat.codes]
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object)
    if series.dtype.kind == "m":
        series = series.astype("timedelta64[us]") / pd.Timedelta(days=1)
    if series.dtype.kind in "biuf":
        return series.to_numpy(dtype=np.float64, na_value=np.nan)
    if pd.api.types.infer_dtype(series) in (*NUMERIC_TYPES, "boolean"):
        return series.to_numpy(dtype=object, na_value=np.nan).astype(np.float64)
    text = as_text(series)
    if (numbers := cast_text(text, pa.float64())) is not None:
        return np.array(numbers, dtype=np.float64)
    written = text.str.fullmatch(ANY_NUMBER).to_numpy()
    values = np.array(cast_text(text.where(written), pa.float64()), dtype=np.float64)
    values[~written] = _look_up(text[~written], words or {})
    if (faulty := np.isnan(values) & text.notna().to_numpy()).any():
        faulty = strays(text, faulty, NUMBER_LIKE)
        raise InputError(
            f"{title} must hold numbers, but has {first_rows(series, faulty)}. Correct them, or "
            "name those that mean missing with missing= when reading the file."
        )
    return values


def truth_values(series: pd.Series) -> Floats | None:
    """1 and 0 for a column of words such as yes and no, or None for any other column."""
    if series.dtype.kind != "O":
        return None
    text = as_text(series)
    if not all(level_key(word) in TRUTH_WORDS for word in text.dropna().unique()):
        return None
    return _look_up(text, TRUTH_WORDS)


def _look_up(text: pd.Series, words: Mapping[str, float]) -> Floats:
    codes, uniques = pd.factorize(text)
    return np.array([*(words.get(level_key(word), np.nan) for word in uniques), np.nan])[codes]


def parse_iso_dates(text: pd.Series) -> pd.Series:
    """Dates in UTC, with no zone attached. Anything else becomes missing."""
    if (dates := cast_text(text, pa.timestamp("us"))) is not None:
        return pd.Series(dates.to_numpy(), text.index, name=text.name)
    iso = text.where(text.str.fullmatch(ISO_DATE))
    return in_utc(pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True))


def in_utc(dates: pd.Series) -> pd.Series:
    naive: pd.Series = dates.dt.tz_localize(None).dt.as_unit("us")
    return naive


def to_days(series: pd.Series, title: str) -> Floats:
    """Days since 1970-01-01 in UTC. Text must be ISO dates, since 01/02/2024 is ambiguous."""
    if isinstance(series.dtype, pd.DatetimeTZDtype):
        dates = in_utc(series.dt.tz_convert("UTC"))
    elif isinstance(series.dtype, np.dtype) and series.dtype.kind == "M":
        dates = series.dt.as_unit("us")
    else:
        text = as_text(series)
        dates = parse_iso_dates(text)
        if (faulty := (dates.isna() & text.notna()).to_numpy()).any():
            faulty = strays(text, faulty, DATE_LIKE)
            raise InputError(
                f"{title} must hold dates, but has {first_rows(series, faulty)}. Write them as "
                "2024-01-31, or say how they are written with date_format=."
            )
    return np.where(dates.isna(), np.nan, dates.to_numpy().view(np.int64) / MICROSECONDS_A_DAY)
