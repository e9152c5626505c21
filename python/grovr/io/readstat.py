"""Stata, SPSS and SAS files, through pyreadstat."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.columns import select
from grovr.core.levels import with_labels
from grovr.io.layout import Choose, numbered
from grovr.io.marks import range_mark
from grovr.io.reading import Reading, check_size

STATA_DAY_0, SPSS_DAY_0 = np.datetime64("1960-01-01", "us"), np.datetime64("1582-10-14", "us")
SECOND, DAY = 10**6, 86_400 * 10**6
# A display format's start, the microseconds that it counts in, and where it counts from.
# pyreadstat knows only the commonest formats, and gives plain numbers for the rest.
STATA_CLOCKS = [("%-?t?d", DAY, STATA_DAY_0), ("%-?t[cC]", 1000, STATA_DAY_0)]
SPSS_CLOCKS = [
    ("[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", SECOND, SPSS_DAY_0),
    ("[DM]?TIME", SECOND, None),
]
SAS_CLOCKS = [
    (
        "DATETIME|DATEAMPM|(?:[EB]|IS)8601D[TNZ]|DT[DMWY]|NLDATM|MDYAMPM|EURDFDT",
        SECOND,
        STATA_DAY_0,
    ),
    ("TIME|HHMM|MMSS|HOUR\\d|TOD\\d*$|(?:[EB]|IS)8601T[MZ]|NLTIM", SECOND, None),
    (
        "(?:DATE|DAY|YEAR|MONTH|MONYY|MONNAME|DOWNAME|JULIAN|JULDAY|QTRR?)\\d*$|DDMMYY|MMDDYY|MMYY"
        "|YYM[MO]|YYQ|WEEKDAT|WORDDAT|(?:[EB]|IS)8601DA|NLDATE|EURDF",
        DAY,
        STATA_DAY_0,
    ),
]
STATA_PERIODS_A_YEAR = {"w": 52, "m": 12, "q": 4, "h": 2}
KINDS: dict[str, tuple[str, list[Any]]] = {
    ".dta": ("read_dta", STATA_CLOCKS),
    ".sav": ("read_sav", SPSS_CLOCKS),
    ".zsav": ("read_sav", SPSS_CLOCKS),
    ".sas7bdat": ("read_sas7bdat", SAS_CLOCKS),
    ".xpt": ("read_xport", SAS_CLOCKS),
}


def read_statistical(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    """Declared missing codes become missing, and value labels are kept with their codes."""
    import pyreadstat

    reader, clocks = KINDS[path.suffix.lower()]
    read = getattr(pyreadstat, reader)
    options = {} if reading.encoding == Reading.encoding else {"encoding": reading.encoding}
    declared = {"user_missing": True} if clocks is SPSS_CLOCKS else {}
    about = read(path, metadataonly=True, **declared, **options)[1]
    names = choose(about.column_names)
    check_size(about.number_rows or 0, len(names))
    frame, loaded = read(path, usecols=names, disable_datetime_conversion=True, **options)
    labels = loaded.variable_value_labels
    if clocks is SAS_CLOCKS:
        labels = _sas_labels(path, about.variable_to_label, options)
    as_stored = select(about.column_names, reading.numeric)
    for name in frame.columns:
        column, stored = frame[name], about.readstat_variable_types[name]
        if stored == "string":
            column = column.astype("str")
        elif column.dtype == object or stored == "float":
            column = column.astype(np.float32 if stored == "float" else np.float64)
        if stored != "string" and name not in as_stored:
            column = _timed(column, about.original_variable_types.get(name) or "", clocks)
        if labels.get(name) and column.dtype.kind not in "mM":
            ordered = about.variable_measure.get(name) == "ordinal"
            column = with_labels(column, labels[name], ordered=ordered)
        frame[name] = column
    ranges = [(name, span) for name in names for span in about.missing_ranges.get(name, [])]
    frame.attrs = {
        "missing": [f"{name}={range_mark(span['lo'], span['hi'])}" for name, span in ranges],
        "titles": {n: t.strip() for n in names if (t := about.column_names_to_labels.get(n))},
    }
    return numbered(frame)


def _sas_labels(path: Path, formats: dict[str, str], options: dict[str, str]) -> dict[str, Any]:
    """SAS keeps value labels in a catalogue beside the data."""
    import pyreadstat

    for catalogue in (path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")):
        if catalogue.is_file():
            sets = pyreadstat.read_sas7bcat(catalogue, **options)[1].value_labels
            return {name: sets.get(form) for name, form in formats.items()}
    return {}


def _timed(numbers: pd.Series, form: str, clocks: list[Any]) -> pd.Series:
    """Numbers as the dates or lengths of time that their display format shows, if it does."""
    if period := re.match("%-?t([wmqh])", form):
        each = STATA_PERIODS_A_YEAR[period[1]]
        years, part = divmod(numbers.astype(np.float64), each)
        months, weeks = (12 * years, part) if each == 52 else (numbers * (12.0 / each), 0 * part)
        start = np.datetime64("1960-01") + months.to_numpy().astype("timedelta64[M]")
        return pd.Series(start.astype("datetime64[us]")) + _lengths(weeks, 7 * DAY)
    for start, microseconds, day_0 in clocks:
        if re.match(start, form):
            lengths = _lengths(numbers, microseconds)
            return lengths if day_0 is None else lengths + day_0
    return numbers


def _lengths(counts: pd.Series, microseconds: int) -> pd.Series:
    return pd.Series(np.round(counts.to_numpy(np.float64) * microseconds).astype("timedelta64[us]"))
