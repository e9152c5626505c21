"""CSV and TSV files as columns of text."""

import csv
import io
import re
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
import webencodings

from grovr.core.errors import InputError
from grovr.io.layout import TOP_ROWS, find_header, trim
from grovr.io.reading import Reading, check_size
from grovr.io.unpack import BLOCK_BYTES, check_bytes, read_whole

# On a tie the earlier wins: commas also turn up inside names and numbers.
SEPARATORS = ("\t", ";", "|", ",")


def read_delimited(path: Path, reading: Reading) -> tuple[pd.DataFrame, str]:
    """The cells as text, indexed by row number, and the separator."""
    text = _decode(_read_bytes(path), reading.encoding)
    declared = re.match(r'"?sep=([,;\t|])"?[,;\t]*\r?\n', text)  # Excel's hint
    if declared:
        text = "\n" + text[declared.end() :]
    content = text.encode()
    count = TOP_ROWS + (reading.header_row or 0)
    separator = reading.separator or (declared[1] if declared else _separator(content, count))
    top = _top_rows(content, separator, count)
    header = find_header(top, reading)
    rows = [row for row in top[header + 1 :] if "".join(row).strip()]
    # With bare commas, one field too many is more likely a comma in a number or a name.
    names = _names(top[header], rows, row_names=separator != "," or content.startswith(b'"'))
    check_size(0, len(names))
    body = _parse(content, separator, header + 1, len(names), reading.last_row)
    return trim(body.set_axis(names, axis=1), reading), separator


def _read_bytes(path: Path) -> bytes:
    check_bytes(path.stat().st_size if path.is_file() else 0)
    compression = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd"}.get(path.suffix.lower())
    with sys.stdin.buffer if str(path) == "-" else path.open("rb") as file:
        return read_whole(file, compression)


def _decode(content: bytes, encoding: str) -> str:
    try:
        text: str = webencodings.decode(content, encoding, errors="strict")[0]
    except LookupError:
        raise InputError(
            f"{encoding!r} is not a known encoding. Try utf-8, windows-1252, latin1 or utf-16le."
        ) from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"Line {line} is not {error.encoding} text. Name the file's encoding with "
            "encoding=: Excel on Western Windows saves as encoding='windows-1252'."
        ) from None
    if (position := text.find("\0")) >= 0:
        raise InputError(
            f"Line {text.count('\n', 0, position) + 1} holds a NUL character, so the file is "
            "damaged or is not text in this encoding. For UTF-16 without a byte-order mark, "
            "pass encoding='utf-16le' or 'utf-16be'."
        )
    return text


def _lines(content: bytes) -> io.TextIOWrapper:
    csv.field_size_limit(max(csv.field_size_limit(), BLOCK_BYTES))
    return io.TextIOWrapper(io.BytesIO(content), encoding="utf-8", newline="")


def _top_rows(content: bytes, separator: str, count: int) -> list[list[str]]:
    return list(islice(csv.reader(_lines(content), delimiter=separator), count))


def _separator(content: bytes, count: int) -> str:
    """The separator that splits the most rows into one number of fields."""

    def evenness(separator: str) -> int:
        rows = _top_rows(content, separator, count)
        widths = Counter(len(row) for row in rows if "".join(row).strip())
        width = max(widths, key=lambda width: (widths[width], width), default=1)
        return widths[width] if width > 1 else 0

    best = max(SEPARATORS, key=evenness)
    return best if evenness(best) else ","


def _names(header: list[str], rows: list[list[str]], *, row_names: bool) -> list[str]:
    """The header, made as wide as the rows where the difference has a plain cause."""
    widths = {len(row) for row in rows}
    if widths == {len(header) + 1}:
        # R's write.table leaves out the name of its row names; others end rows with a separator.
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        if row_names and len({row[0] for row in rows}) == len(rows):
            return ["", *header]
    return header[:-1] if widths == {len(header) - 1} and not header[-1].strip() else header


def _parse(content: bytes, separator: str, skip: int, width: int, last: int | None) -> pd.DataFrame:
    passed_over: list[int] = []
    faults: list[str] = []

    def on_uneven_row(row: pyarrow.csv.InvalidRow) -> str:
        if row.text.strip(f" \t{separator}") and skip < row.number <= (last or row.number):
            fields = f"{row.actual_columns} field{'s' * (row.actual_columns != 1)}"
            faults.append(
                f"Row {row.number} has {fields} where the header in row {skip} has {width}: "
                f"{row.text[:60]!r}. Correct the row or its quotes, or set separator=, "
                "header_row= or last_row=."
            )
            return "error"
        passed_over.append(row.number)
        return "skip"

    names = [str(position) for position in range(width)]
    try:
        table = pyarrow.csv.read_csv(
            pa.py_buffer(content),
            # Arrow numbers uneven rows only when it runs on one thread.
            pyarrow.csv.ReadOptions(use_threads=False, column_names=names, block_size=BLOCK_BYTES),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=on_uneven_row,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()),
                check_utf8=False,
                null_values=[""],
                strings_can_be_null=True,
                quoted_strings_can_be_null=False,
            ),
        )
    except pa.ArrowInvalid:
        if faults:
            raise InputError(faults[0]) from None
        raise
    count = table.num_rows + len(passed_over)
    if b'"' in content and content.count(b"\n" if b"\n" in content else b"\r", 0, -1) >= count:
        _check_quotes(content, separator)
    rows = np.delete(np.arange(1, count + 1), np.array(passed_over, dtype=int) - 1)
    frame: pd.DataFrame = table.to_pandas().set_axis(rows)
    return frame.iloc[np.searchsorted(rows, skip, side="right") :]


def _check_quotes(content: bytes, separator: str) -> None:
    """Some cell spans lines. Make sure that it is not a stray quote swallowing rows."""
    row = 0
    try:
        for _ in csv.reader(_lines(content), delimiter=separator, strict=True):
            row += 1
    except csv.Error:
        raise InputError(
            f'Row {row + 1} opens a quote (") that is not closed properly. Close or remove it.'
        ) from None
