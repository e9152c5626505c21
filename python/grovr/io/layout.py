"""Where the table lies in a sheet or text file: its header, its blank rows and its end."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools
from grovr.core.errors import InputError
from grovr.io.reading import Reading

# The header is sought among this many rows.
TOP_ROWS = 100

_is_figure = re.compile(r"[+-]?[.,]?\d[\d.,/:-]*([eE][+-]?\d+)?").fullmatch
_is_total = re.compile(r"(grand |sub)?totals?:?|sum:?", re.IGNORECASE).fullmatch


def find_header(top: Sequence[Sequence[str]], reading: Reading) -> int:
    """The position of the header among the top rows: the first that spans the table."""
    rows = [[cell.strip() for cell in row] for row in top]
    if reading.header_row is not None:
        if reading.header_row > len(rows) or not any(rows[reading.header_row - 1]):
            raise InputError(f"Row {reading.header_row} is empty, so it cannot be the header.")
        return reading.header_row - 1
    if not any(map(any, rows)):
        raise InputError("The file is empty.")
    filled = [sum(map(bool, row)) for row in rows]
    # The first column may hold row names and have no name itself.
    spans = [sum(map(bool, row[1:])) if any(row) else -1 for row in rows]
    first = spans.index(max(spans))
    figured = [any(map(_is_figure, row)) for row in rows]
    if not figured[first] and any(figured[first:]):
        return first
    # That row may be data under a header that leaves some column unnamed.
    worded = [i for i in range(first) if not figured[i]]
    if wide := [i for i in worded if 2 * filled[i] > filled[first]]:
        return max(wide, key=filled.__getitem__)
    names = [cell for cell in rows[first] if cell]
    counting = any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
    if all(map(_is_figure, names)) and not (counting and len(rows[first]) > 2):
        raise InputError(
            f"Row {first + 1} holds numbers where the column names should be. Add a header "
            f"row, or pass header_row={first + 1} if these are the names."
        )
    return first


def is_blank(cells: pd.Series) -> Bools:
    blank = cells.isna()
    return (blank | (cells.str.strip() == "") if cells.dtype == "str" else blank).to_numpy()


def trim(body: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The rows under the header, less blank rows and columns with neither name nor values."""
    if reading.last_row is not None:
        body = body[body.index <= reading.last_row]
    used = [name.strip() != "" or not is_blank(cells).all() for name, cells in body.items()]  # type: ignore[attr-defined]
    body = body.loc[:, used]
    blank = np.flatnonzero(is_blank(body.iloc[:, 0]))
    if len(used) == 1:  # In a lone column a blank is a missing value, until the file ends.
        blank = blank[body.index[blank] > (body.iloc[:, 0].last_valid_index() or 0)]
    for position in range(1, body.shape[1]):
        if len(blank):
            blank = blank[is_blank(body.iloc[blank, position])]
    if len(blank):
        body = body.drop(index=body.index[blank])
    if reading.last_row is None and len(body) > 1:
        _refuse_total(body)
    return body


def _refuse_total(body: pd.DataFrame) -> None:
    for position, cell in enumerate(body.iloc[-1, :3]):
        named = isinstance(cell, str) and _is_total(cell.strip())
        if named and (body.iloc[:, position] == cell).sum() == 1:
            row = body.index[-1]
            raise InputError(
                f"Row {row} reads {cell!r} and looks like a total rather than a record. Pass "
                f"last_row={row - 1} to leave it out, or last_row={row} to keep it."
            )
