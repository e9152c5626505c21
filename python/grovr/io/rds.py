"""Data frames saved by R. They are parsed in Python, and nothing in them is run."""

import lzma
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.core.levels import level_name, with_labels
from grovr.io.layout import Choose, numbered
from grovr.io.marks import range_mark
from grovr.io.reading import Reading
from grovr.io.unpack import read_whole
from grovr.io.values import in_utc

COMPRESSIONS = {b"\x1f\x8b": "gzip", b"BZ": "bz2", b"\x28\xb5": "zstd"}
XZ = b"\xfd7"


def read_rds(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    from rdata import conversion, parser

    with path.open("rb") as file:
        magic = file.peek(2)[:2]
        content = read_whole(lzma.open(file) if magic == XZ else file, COMPRESSIONS.get(magic))  # noqa: SIM115

    classes: dict[str | bytes, Any] = {
        "data.frame": _r_frame,
        "factor": lambda codes, attrs: _r_factor(codes, attrs, ordered=False),
        "ordered": lambda codes, attrs: _r_factor(codes, attrs, ordered=True),
        "Date": lambda days, _: _r_moments(days, 86_400),
        "POSIXct": lambda seconds, _: _r_moments(seconds, 1),
        "POSIXlt": _r_clock_times,
        "difftime": _r_duration,
        "integer64": _r_integer64,
        "haven_labelled": _r_labelled,
    }
    with warnings.catch_warnings():
        # A tibble or data.table is read as the data frame that it also is.
        warnings.filterwarnings("ignore", "Missing constructor|Tag not implemented")
        parsed = parser.parse_data(content, extension=".rds")
        convert = conversion.SimpleConverter(classes, default_encoding=reading.encoding).convert
        frame = convert(parsed)
        if not isinstance(frame, pd.DataFrame):
            raise InputError("The file holds no data frame. In R: saveRDS(as.data.frame(x), file).")
        # rdata drops the attributes of a column that has no class, so they are read apart.
        described = [convert(c.attributes) if c.attributes else {} for c in parsed.object.value]
    about = dict(zip(frame.columns[len(frame.columns) - len(described) :], described, strict=True))
    frame.attrs = {
        "missing": [f"{name}={mark}" for name, attrs in about.items() for mark in _r_marks(attrs)],
        "titles": {
            n: str(t[0]) for n, attrs in about.items() if len(t := attrs.get("label", ())) == 1
        },
    }
    return numbered(frame)


def _r_marks(attrs: Any) -> list[str]:
    ranges = [range_mark(*attrs["na_range"])] if "na_range" in attrs else []
    return [*map(level_name, attrs.get("na_values", ())), *ranges]


def _r_column(values: Any) -> pd.Series:
    if isinstance(values, pd.Series):
        return values
    values = getattr(values, "values", values) if hasattr(values, "dims") else values
    if not isinstance(values, np.ndarray) or values.size != len(values):
        return pd.Series(dtype=object)  # A list or matrix column is left empty.
    values = values.ravel()
    if values.dtype.kind in "UO":
        return pd.Series(values.tolist(), dtype="str")
    if not np.ma.is_masked(values):
        return pd.Series(np.asarray(values))
    column = pd.Series(np.ma.getdata(values), dtype="boolean" if values.dtype == bool else float)
    return column.mask(np.ma.getmaskarray(values))


def _r_frame(columns: dict[str, Any], attrs: Any) -> pd.DataFrame:
    names = np.asarray(attrs["row.names"])
    frame = {"": _r_column(names)} if names.dtype.kind == "U" else {}
    if len(columns) != len(attrs["names"]):
        raise InputError("Two columns of the data frame have one name. Rename one.")
    return pd.DataFrame(frame | {str(name): _r_column(values) for name, values in columns.items()})


def _r_factor(codes: Any, attrs: Any, *, ordered: bool) -> pd.Series:
    levels = _r_column(attrs["levels"])
    values = levels.reindex(_r_column(codes) - 1).to_numpy()
    return pd.Series(pd.Categorical(values, levels.dropna(), ordered=ordered))


def _r_moments(values: Any, seconds_each: int) -> pd.Series:
    microseconds = (_r_column(values).astype(float) * (seconds_each * 1e6)).round()
    return pd.to_datetime(microseconds.where(np.isfinite(microseconds)), unit="us").dt.as_unit("us")


def _r_clock_times(parts: Any, attrs: Any) -> pd.Series:
    """POSIXlt, in UTC. A time with no zone of its own is taken as it reads."""
    of = {name: _r_column(parts[name]).astype(float) for name in parts if name != "zone"}
    months = (12 * (of["year"] - 70) + of["mon"]).to_numpy().astype("timedelta64[M]")
    seconds = ((of["mday"] - 1) * 24 + of["hour"]) * 3600 + of["min"] * 60 + of["sec"]
    start = pd.Series((np.datetime64("1970-01") + months).astype("datetime64[us]"))
    times = start + pd.to_timedelta((seconds * 1e6).round(), unit="us")
    zone = str(attrs.get("tzone", [""])[0]) or "UTC"
    summer = (of["isdst"] > 0).to_numpy()
    local = times.dt.tz_localize(zone, ambiguous=summer, nonexistent="shift_forward")
    return in_utc(local.dt.tz_convert("UTC"))


def _r_duration(values: Any, attrs: Any) -> pd.Series:
    unit = {"secs": "s", "mins": "min", "hours": "h", "days": "D", "weeks": "W"}[attrs["units"][0]]
    return _r_column(values).astype(float) * pd.Timedelta(f"1{unit}")


def _r_integer64(values: Any, attrs: Any) -> pd.Series:
    whole = pd.Series(np.asarray(values, dtype=np.float64).view(np.int64), dtype="Int64")
    return whole.mask(whole == np.iinfo(np.int64).min)


def _r_labelled(values: Any, attrs: Any) -> pd.Series:
    column = _r_column(values)
    column = column.mask(column.isin(attrs.get("na_values", [])))
    if "na_range" in attrs:
        column = column.mask(column.between(*attrs["na_range"]))
    if (labels := attrs.get("labels")) is None:
        return column
    words = dict(zip(labels.values.tolist(), labels[labels.dims[0]].values.tolist(), strict=True))
    return with_labels(column, words, ordered=False)
