"""Writing tables: every digit of a number, and no text that a spreadsheet would run."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically
from grovr.io.reading import FILE_ROW
from grovr.io.values import cast_text

SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t"}
FORMULA = r"^(\s*[=+\-@]|[\t\r])"
SIGNED_NUMBER = r"^\s*[+-]([0-9.,' ]*([eE][+-]?[0-9]+)?%?|(?i:inf|infinity))\s*$"
NO_TEXT_FORM = ("binary", "duration", "extension", "list", "map", "struct")
ROWS_AT_ONCE = 100_000


def write_table(frame: pd.DataFrame, path: PathLike, *, separator: str | None = None) -> None:
    """Write a .csv, .tsv (either may end in .gz), .parquet or .feather file, whole or not at all.

    An index is written, as the first columns, only if it has a name or holds labels other than
    whole numbers. `separator` replaces the comma of a .csv file.
    """
    kind = table_format(path)
    with write_atomically(path) as partial:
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
    if kind not in SEPARATORS and not name.endswith((".parquet", ".feather")):
        raise InputError(
            f"Cannot write '{path}': end the name in .csv, .tsv, .csv.gz, .parquet or .feather."
        )
    return kind


def csv_blocks(frame: pd.DataFrame, separator: str = ",") -> Iterator[bytes]:
    """The table as UTF-8 CSV, a block of lines at a time."""
    table = _to_arrow(frame)
    yield _lines([_as_text(pa.array([name]), separator) for name in table.column_names], separator)
    for start in range(0, table.num_rows, ROWS_AT_ONCE):
        block = table.slice(start, ROWS_AT_ONCE)
        yield _lines([_as_text(c.combine_chunks(), separator) for c in block.columns], separator)


def records(frame: pd.DataFrame) -> list[Json]:
    """The rows as dictionaries for JSON, with dates as text."""
    table = _to_arrow(frame)
    if len(set(table.column_names)) < table.num_columns:
        raise InputError("JSON cannot hold two columns of one name. Write a .csv.")
    columns = [c if _is_json(c.type) else _spelt(c.combine_chunks()) for c in table.columns]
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
    if pa.types.is_floating(column.type):
        column = column.cast(pa.float64())
    elif any(word in str(column.type) for word in NO_TEXT_FORM):
        values = [v.hex() if isinstance(v, bytes) else v for v in column.to_pylist()]
        column = pa.array([None if value is None else str(value) for value in values])
    text = column.cast(pa.large_string())
    if pa.types.is_timestamp(column.type):
        return pc.replace_substring_regex(text, r" 00:00:00(\.0+)?$|\.0+$", "")
    return text


def _as_text(column: pa.Array, separator: str) -> pa.Array:
    text = _spelt(column)
    if _is_json(column.type):
        return text
    # One look at the raw bytes spares most columns both searches.
    stored = text.buffers()[2].to_pybytes() if text.buffers()[2] else b""
    if any(mark in stored for mark in b"=+-@\t\r") and cast_text(text, pa.float64()) is None:
        runs = pc.and_not(
            pc.match_substring_regex(text, FORMULA), pc.match_substring_regex(text, SIGNED_NUMBER)
        )
        if pc.any(runs).as_py():
            text = pc.if_else(runs, _joined("'", text), text)
    # A spreadsheet may split on another separator than ours, so cells with any are quoted.
    special = '"\r\n\t;' + separator
    if any(mark in stored for mark in special.encode()):
        quoted = _joined('"', pc.replace_substring(text, '"', '""'), '"')
        text = pc.if_else(pc.match_substring_regex(text, f"[{special}]"), quoted, text)
    return text


def _joined(*parts: pa.Array | str, between: str = "", missing: str = "emit_null") -> pa.Array:
    texts = [
        pa.scalar(p, pa.large_string()) if isinstance(p, str) else p for p in (*parts, between)
    ]
    return pc.binary_join_element_wise(*texts, null_handling=missing)


def _lines(columns: list[pa.Array], separator: str) -> bytes:
    if len(columns) == 1:  # An empty line would be taken for no row.
        columns = [columns[0].fill_null('""')]
    last = _joined(columns[-1], "\n", missing="replace")
    lines = _joined(*columns[:-1], last, between=separator, missing="replace")
    end = np.frombuffer(lines.buffers()[1], np.int64)[len(lines)]
    return lines.buffers()[2][:end].to_pybytes()  # type: ignore[no-any-return]
