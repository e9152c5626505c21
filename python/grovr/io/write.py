"""Writing tables: every digit of a number, and no text that a spreadsheet would run."""

import io
from collections.abc import Iterator
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically
from grovr.io.reading import FILE_ROW
from grovr.io.values import cast_text
from grovr.io.xlsx import is_moment, write_sheet

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^\s*[+-]([0-9.,' ]*([eE][+-]?[0-9]+)?%?|(?i:inf|infinity))\s*$"
NO_TEXT_FORM = ("binary", "duration", "extension", "list", "map", "struct")
ROWS_AT_ONCE = 100_000
# Arrow quotes all text or none. To quote only the cells that need it, we quote them first, and
# the marks that Arrow would refuse pass through it as bytes that UTF-8 never uses.
STAND_INS = b"\xfc\xfd\xfe\xff"


def write_table(
    frame: pd.DataFrame, path: PathLike, *, separator: str | None = None, private: bool = False
) -> None:
    """Write a .csv, .tsv (either may end in .gz), .xlsx, .parquet or .feather file.

    It is written whole or not at all. An index is written, as the first columns, only if it has
    a name or holds labels other than whole numbers. `separator` replaces the comma of a .csv
    file. A `private` file can be read by its owner alone.
    """
    kind = table_format(path)
    with write_atomically(path, private=private) as partial:
        if kind == ".xlsx":
            table = _to_arrow(frame)
            columns = [column.combine_chunks() for column in table.columns]
            cells = [c if is_moment(c.type) else _spelt(c) for c in columns]
            write_sheet(pa.table(cells, table.column_names), partial)
            return
        if kind in SEPARATORS:
            compression = "gzip" if partial.suffix.lower() == ".gz" else None
            between = separator if separator and kind == ".csv" else SEPARATORS[kind]
            with pa.output_stream(partial, compression=compression) as file:
                for block in csv_blocks(frame, between):
                    file.write(block)
            return
        from pyarrow import feather, parquet

        table = _to_arrow(frame)
        if len(set(table.column_names)) < table.num_columns:
            raise InputError(f"A {kind} file cannot hold two columns of one name. Write a .csv.")
        (parquet.write_table if kind == ".parquet" else feather.write_feather)(table, partial)


def table_format(path: PathLike) -> str:
    """The ending that decides how `path` is written. Any other is refused."""
    name = Path(path).name.lower()
    kind = Path(name.removesuffix(".gz")).suffix
    if kind not in SEPARATORS and not name.endswith((".xlsx", ".parquet", ".feather")):
        raise InputError(
            f"Cannot write '{path}': end the name in .csv, .tsv, .csv.gz, .xlsx, .parquet or "
            ".feather."
        )
    return kind


def csv_blocks(frame: pd.DataFrame, separator: str = ",") -> Iterator[bytes]:
    """The table as UTF-8 CSV, a block of lines at a time."""
    table = _to_arrow(frame)
    yield _lines([pa.array([name]) for name in table.column_names], separator)
    for block in table.to_batches(ROWS_AT_ONCE):
        yield _lines(block.columns, separator)


def records(frame: pd.DataFrame) -> list[Json]:
    """The rows as dictionaries for JSON, with dates as text."""
    table = _to_arrow(frame)
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("JSON cannot hold two columns of one name. Write a .csv.")
    columns = [_spelt(column.combine_chunks()) for column in table.columns]
    return pa.table(columns, table.column_names).to_pylist()  # type: ignore[no-any-return]


def with_index(frame: pd.DataFrame) -> pd.DataFrame:
    """The table with its index as columns, if the index says more than position."""
    if frame.index.name in (None, FILE_ROW) and frame.index.dtype.kind in "iu":
        return frame.reset_index(drop=True)
    return frame.reset_index(allow_duplicates=True)


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    frame = with_index(frame)
    columns = []
    for _, column in frame.items():
        stored = getattr(column.dtype, "categories", column).dtype
        if isinstance(stored, pd.IntervalDtype | pd.PeriodDtype):
            column = column.astype("str")
        try:
            columns.append(pa.array(column))
        except (pa.ArrowException, OverflowError):  # Mixed or foreign objects are written as text.
            columns.append(pa.array(column.astype("str")))
    names = [" ".join(map(str, n)) if isinstance(n, tuple) else str(n) for n in frame.columns]
    return pa.table(columns, names)


def _is_json(kind: pa.DataType) -> bool:
    return bool(pa.types.is_integer(kind) or pa.types.is_floating(kind) or kind == pa.bool_())


def _spelt(column: pa.Array) -> pa.Array:
    if pa.types.is_dictionary(column.type):
        column = _spelt(column.dictionary).take(column.indices)
    if _is_json(column.type):
        return column.cast(pa.float64()) if pa.types.is_floating(column.type) else column
    if any(word in str(column.type) for word in NO_TEXT_FORM):
        values = [v.hex() if isinstance(v, bytes) else v for v in column.to_pylist()]
        column = pa.array([None if value is None else str(value) for value in values])
    text = column.cast(pa.large_string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return text


def _cells(column: pa.Array, marks: str, *, alone: bool) -> pa.Array:
    text = _spelt(column).cast(pa.large_string())
    # One look at the raw bytes spares most columns both searches.
    stored = b"" if _is_json(column.type) else bytes(text.buffers()[2])
    if any(mark in stored for mark in b"=+-@\t\r") and cast_text(text, pa.float64()) is None:
        runs = pc.and_not(*(pc.match_substring_regex(text, p) for p in (FORMULA, SIGNED_NUMBER)))
        text = pc.if_else(runs, pc.utf8_replace_slice(text, 0, 0, "'"), text)
    # A spreadsheet may split on another separator than ours, so cells with any are quoted.
    if not alone and not any(mark in stored for mark in f"\t;{marks}".encode()):
        return text
    text = pc.replace_substring(text, '"', '""')
    text = pc.replace_substring_regex(text, f"(?s)^.*[\t;{marks}].*$", r'"\0"')
    if alone:  # An empty line would be taken for no row.
        text = text.fill_null('""')
    *layout, content = text.buffers()
    hidden = pa.py_buffer(bytes(content).translate(bytes.maketrans(marks.encode(), STAND_INS)))
    return pa.Array.from_buffers(text.type, len(text), [*layout, hidden], offset=text.offset)


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    marks, sink = '"\r\n' + separator, io.BytesIO()
    cells = [_cells(column, marks, alone=len(columns) == 1) for column in columns]
    options = csv.WriteOptions(include_header=False, delimiter=separator, quoting_style="none")
    csv.write_csv(pa.table(cells, [""] * len(cells)), sink, options)
    lines = sink.getvalue()
    if any(stand_in in lines for stand_in in STAND_INS):
        return lines.translate(bytes.maketrans(STAND_INS, marks.encode()))
    return lines
