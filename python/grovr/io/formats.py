"""Parquet, Feather, Excel, Stata, SPSS and R files, each through its own library."""

import datetime
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from grovr.core.columns import listing, matches
from grovr.core.errors import InputError
from grovr.core.levels import level_name, with_labels
from grovr.io.layout import TOP_ROWS, find_header, trim
from grovr.io.reading import DECLARED_MISSING, Reading, check_size

# Given a file's column names, the ones to load.
type Choose = Callable[[list[str]], list[str]]

TEXT_TYPES = (pa.string(), pa.large_string(), pa.string_view())


def read_parquet(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetFile(path) as file:
        names = choose(file.schema_arrow.names)
        check_size(file.metadata.num_rows, len(names))
        return _arrow_frame(file.read(names))


def read_feather(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    import pyarrow.feather

    with path.open("rb") as file:
        source = pa.ipc.open_file(file)
        names = choose(source.schema.names)
    return _arrow_frame(pyarrow.feather.read_table(path, names, memory_map=False))


def _arrow_frame(table: pa.Table) -> pd.DataFrame:
    """Columns keep their Arrow types until they are used, so that a copy is exact."""
    columns = [
        column.to_pandas() if column.type in TEXT_TYPES else pd.arrays.ArrowExtensionArray(column)
        for column in table.columns
    ]
    frame = pd.DataFrame(dict(enumerate(columns))).set_axis(table.column_names, axis=1)
    # pandas stores an unnamed index under this name. It is the same as R's row names.
    if "__index_level_0__" in frame:
        frame.insert(0, "", frame.pop("__index_level_0__"))
    return _numbered(frame)


def read_excel(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
        if reading.sheet is not None:
            names = matches(book.sheet_names, reading.sheet)
        else:
            wanted = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [s.name for s in book.sheets_metadata if (s.typ, s.visible) == wanted]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
        if len(sheets) > 1:
            sheets = [sheet for sheet in sheets if _has_columns(sheet, reading, choose)]
        if len(sheets) != 1:
            raise InputError(
                f"The workbook has the sheets {listing(book.sheet_names)}. Name the one that "
                "holds the table with sheet=."
            )
        check_size(sheets[0].total_height, sheets[0].total_width)
        header, names = _sheet_header(sheets[0], reading)
        rows = sheets[0].to_python(skip_empty_area=False)[header + 1 :]
    columns = [_sheet_column(cells, reading) for cells in zip(*rows, strict=True)]
    body = pd.DataFrame(dict(enumerate(columns)), columns=range(len(names)))
    return trim(_numbered(body.set_axis(names, axis=1), first=header + 2), reading)


def _sheet_header(sheet: Any, reading: Reading) -> tuple[int, list[str]]:
    rows = sheet.to_python(skip_empty_area=False, nrows=TOP_ROWS + (reading.header_row or 0))
    top = [[_cell_text(cell, ".") for cell in row] for row in rows]
    header = find_header(top, reading)
    return header, top[header]


def _has_columns(sheet: Any, reading: Reading, choose: Choose) -> bool:
    try:
        return bool(choose(_sheet_header(sheet, reading)[1]))
    except InputError:
        return False


def _sheet_column(cells: tuple[object, ...], reading: Reading) -> pd.Series:
    kinds = {type(cell) for cell in cells if cell != ""}
    if kinds <= {int, float}:
        numbers = pd.Series([np.nan if cell == "" else cell for cell in cells], dtype=np.float64)
        whole = ((numbers % 1 == 0) & (numbers.abs() < 2**53)).all()
        return numbers.astype(np.int64) if whole else numbers
    if kinds <= {datetime.date, datetime.datetime}:
        return pd.Series([cell or None for cell in cells], dtype="datetime64[us]")
    texts = [_cell_text(cell, reading.decimal or ".") or None for cell in cells]
    return pd.Series(texts, dtype="str")


def _cell_text(cell: object, decimal: str) -> str:
    return level_name(cell).replace(".", decimal) if isinstance(cell, float) else str(cell)


def read_stata_or_spss(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    """Declared missing codes become missing, and value labels are kept with their codes."""
    import pyreadstat

    read = pyreadstat.read_dta if path.suffix.lower() == ".dta" else pyreadstat.read_sav
    options = {} if reading.encoding == Reading.encoding else {"encoding": reading.encoding}
    about = read(path, metadataonly=True, user_missing=True, **options)[1]
    names = choose(about.column_names)
    check_size(about.number_rows or 0, len(names))
    frame: pd.DataFrame = read(path, usecols=names, **options)[0]
    for name in frame.columns:
        labels, kind = about.variable_value_labels.get(name), pd.api.types.infer_dtype(frame[name])
        if kind in ("date", "datetime"):
            frame[name] = frame[name].astype("datetime64[us]")
        elif kind == "string":
            frame[name] = frame[name].astype("str")
        elif frame[name].dtype == object and kind != "time":
            frame[name] = frame[name].astype(np.float64)
        if labels:
            ordered = about.variable_measure.get(name) == "ordinal"
            frame[name] = with_labels(frame[name], labels, ordered=ordered)
    ranges = [(name, span) for name in names for span in about.missing_ranges.get(name, [])]
    if marks := tuple(f"{name}={code}" for name, span in ranges for code in _codes_in(**span)):
        frame.attrs[DECLARED_MISSING] = marks
    return _numbered(frame)


def _codes_in(lo: Any, hi: Any) -> list[str]:
    """The whole numbers in a short range of missing codes."""
    if lo == hi:
        return [level_name(lo)]
    return [str(code) for code in range(math.ceil(lo), int(hi) + 1)] if hi - lo < 100 else []


def read_rds(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    """A data frame saved by saveRDS. The file is parsed in Python, and nothing in it is run."""
    import rdata

    classes: dict[str | bytes, Any] = {
        "data.frame": _r_frame,
        "factor": lambda codes, attrs: _r_factor(codes, attrs, ordered=False),
        "ordered": lambda codes, attrs: _r_factor(codes, attrs, ordered=True),
        "Date": lambda days, _: _r_moments(days, 86_400),
        "POSIXct": lambda seconds, _: _r_moments(seconds, 1),
        "difftime": _r_duration,
        "integer64": _r_integer64,
        "haven_labelled": _r_labelled,
    }
    with warnings.catch_warnings():
        # A tibble or data.table is read as the data frame that it also is.
        warnings.filterwarnings("ignore", "Missing constructor|Tag not implemented")
        frame = rdata.read_rds(path, constructor_dict=classes, default_encoding=reading.encoding)
    if not isinstance(frame, pd.DataFrame):
        raise InputError("The file holds no data frame. In R: saveRDS(as.data.frame(x), file).")
    return _numbered(frame)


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


def _numbered(frame: pd.DataFrame, first: int = 1) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))


READERS = {
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".feather", ".arrow"], read_feather),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_excel),
    **dict.fromkeys([".dta", ".sav", ".zsav"], read_stata_or_spss),
    ".rds": read_rds,
}
