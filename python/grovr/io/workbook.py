"""Excel and OpenDocument workbooks, through calamine."""

import datetime
import zipfile
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.columns import listing, matches
from grovr.core.errors import InputError
from grovr.core.levels import level_name
from grovr.io.layout import TOP_ROWS, Choose, find_header, numbered, trim
from grovr.io.reading import Reading, check_size
from grovr.io.sheets import Archive


def read_excel(path: Path, reading: Reading, choose: Choose) -> pd.DataFrame:
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    with ExitStack() as stack:
        file, archive = stack.enter_context(path.open("rb")), None
        # An .xls sheet is no archive, and has at most 65,536 rows of 256 cells.
        if file.read(2) == b"PK":
            archive = Archive(stack.enter_context(zipfile.ZipFile(path)))
            archive.check_whole()
        file.seek(0)
        book = stack.enter_context(CalamineWorkbook.from_filelike(file))
        if reading.sheet is not None:
            names = matches(book.sheet_names, reading.sheet)
        else:
            wanted = (SheetTypeEnum.WorkSheet, SheetVisibleEnum.Visible)
            names = [s.name for s in book.sheets_metadata if (s.typ, s.visible) == wanted]
        if archive:
            for name in names:
                archive.check_sheet(name)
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
        padded = archive.padded(sheets[0].name) if archive else {}
    columns = [
        _sheet_column(cells, reading, padded.get(position, 0))
        for position, cells in enumerate(zip(*rows, strict=True))
    ]
    body = pd.DataFrame(dict(enumerate(columns)), columns=range(len(names)))
    return trim(numbered(body.set_axis(names, axis=1), first=header + 2), reading)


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


def _sheet_column(cells: tuple[object, ...], reading: Reading, digits: int) -> pd.Series:
    if digits:  # As the sheet shows them, and as its CSV would hold them.
        cells = tuple(
            level_name(c).zfill(digits) if isinstance(c, float | int) else c for c in cells
        )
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
