"""Where the table lies in a sheet or text file: its header, its blank rows and its end."""

import re
from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools
from grovr.core.errors import InputError
from grovr.io.reading import MISSING_MARKS, Reading
from grovr.io.values import NO_FIGURE, NUMBER_LIKE

# Given a file's column names, the ones to load.
type Choose = Callable[[list[str]], list[str]]

# The header is sought among this many rows.
TOP_ROWS = 100
TOP_COLUMNS = 50
QUALTRICS_QUESTIONS = {("StartDate", "Start Date"), ("ResponseId", "Response ID")}

_is_figure = re.compile(r"[+-]?[.,]?\d[\d.,/:-]*([eE][+-]?\d+)?").fullmatch
_is_amount = re.compile(f"{NUMBER_LIKE}|{NO_FIGURE}").fullmatch
_is_import_id = re.compile(r"""\{["']ImportId["']:""").match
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
    # That row may be data under a header that leaves some column unnamed.
    above = [i for i in range(first) if 2 * filled[i] > filled[first] and not figured[i]]
    if figured[first] and not above:
        above = [i for i in range(first) if filled[i] > 1 and len(rows[i]) == len(rows[first])]
    if above:
        heading = [i for i in above if _heads_figures(rows, i, rows[above[0]])]
        if not _heads_figures(rows, first, rows[above[0]]):
            return heading[-1] if heading else above[0]
    if not figured[first] and any(figured[first:]):
        return first
    names = [cell for cell in rows[first] if cell]
    counting = any(names == [str(i + start) for i in range(len(names))] for start in (0, 1))
    if all(map(_is_figure, names)) and not (counting and len(rows[first]) > 2):
        raise InputError(
            f"Row {first + 1} holds numbers where the column names should be. Add a header "
            f"row, or pass header_row={first + 1} if these are the names."
        )
    return first


def _heads_figures(rows: list[list[str]], position: int, named: list[str]) -> bool:
    """Whether some word in this row has only figures under it, as a column's name would."""
    for column, cell in enumerate(rows[position]):
        if cell not in MISSING_MARKS and not _is_amount(cell) and not _is_figure(cell):
            under = [row[column] for row in rows[position + 1 :] if len(row) > column]
            under = [cell for cell in under if cell not in MISSING_MARKS]
            # Where `named` has no name, a figure or two is no proof.
            enough = 1 if "".join(named[column : column + 1]) else 3
            if len(under) >= enough and all(map(_is_figure, under)):
                return True
    return False


def numbered(frame: pd.DataFrame, first: int = 1) -> pd.DataFrame:
    return frame.set_axis(pd.RangeIndex(first, first + len(frame)))


def is_blank(cells: pd.Series) -> Bools:
    blank = cells.isna()
    return (blank | (cells.str.strip() == "") if cells.dtype == "str" else blank).to_numpy()


def trim(body: pd.DataFrame, reading: Reading) -> pd.DataFrame:
    """The rows under the header, less blank rows and columns with neither name nor values."""
    if reading.last_row is not None:
        body = body[body.index <= reading.last_row]
    used = [bool(n.strip()) or not is_blank(body.iloc[:, i]).all() for i, n in enumerate(body)]  # type: ignore[attr-defined]
    body = _without_questions(body if all(used) else body.loc[:, used])
    blank = np.flatnonzero(is_blank(body.iloc[:, 0]))
    if len(used) == 1:  # In a lone column a blank is a missing value, until the file ends.
        blank = blank[body.index[blank] > (body.iloc[:, 0].last_valid_index() or 0)]
    for position in range(1, body.shape[1]):
        if len(blank):
            blank = blank[is_blank(body.iloc[:, position].iloc[blank])]
    if len(blank):
        body = body.drop(index=body.index[blank])
    if reading.last_row is None and len(body) > 1:
        _refuse_total(body)
    return body


def _without_questions(body: pd.DataFrame) -> pd.DataFrame:
    """Qualtrics puts each question's words under its name, and in a CSV its own id under those."""

    def top(columns: pd.DataFrame) -> list[list[str]]:
        return [[c if isinstance(c, str) else "" for c in row] for row in columns[:2].to_numpy()]

    left = top(body.iloc[:, :TOP_COLUMNS])
    ids = [
        i for i, row in enumerate(left) if 2 * sum(map(bool, map(_is_import_id, row))) > len(row)
    ]
    if not ids and not QUALTRICS_QUESTIONS.intersection(zip(body, *left[:1], strict=False)):
        return body
    words = {} if ids == [0] else dict(zip(body.columns, top(body)[0], strict=True))
    body = body.iloc[ids[0] + 1 if ids else 1 :]
    body.attrs = {"titles": {name.strip(): " ".join(text.split()) for name, text in words.items()}}
    return body


def _refuse_total(body: pd.DataFrame) -> None:
    for position, cell in enumerate(body.iloc[:, :3].iloc[-1]):
        named = isinstance(cell, str) and _is_total(cell.strip())
        if named and (body.iloc[:, position] == cell).sum() == 1:
            row = body.index[-1]
            raise InputError(
                f"Row {row} reads {cell!r} and looks like a total rather than a record. Pass "
                f"last_row={row - 1} to leave it out, or last_row={row} to keep it."
            )
