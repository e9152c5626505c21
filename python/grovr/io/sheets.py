"""What calamine cannot tell of a sheet: how far it reaches, and which numbers are padded.

calamine sets memory aside for every cell up to the furthest, and ends the process if it cannot.
So the reach is measured first, from the workbook's own parts.
"""

import re
import struct
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import PurePosixPath
from xml.etree import ElementTree
from zipfile import ZipFile

from grovr.core.errors import LimitError
from grovr.io.reading import MAX_SHEET_CELLS
from grovr.io.unpack import BLOCK_BYTES, check_bytes

# A sheet may be this large however empty, and beyond that a twentieth of it must be filled.
SMALL_SHEET, EMPTIEST = 2_000_000, 20

_FILLED_CELL = rb"""<(?:\w+:)?c\s(?=[^>]*?\br=["']([A-Z]+)(\d+))%b[^>]*[^/]>(?!</)"""
# In .xlsb, the record that gives a sheet's first and last row and column.
_DIMENSIONS = re.compile(rb"\x94\x01\x10(.{16})", re.DOTALL)


class Archive:
    """The parts of an .xlsx, .xlsm, .xlsb or .ods file."""

    def __init__(self, archive: ZipFile) -> None:
        check_bytes(sum(part.file_size for part in archive.infolist()))
        self.archive = archive
        self.parts = {name.lower(): name for name in archive.namelist()}

    def check_whole(self) -> None:
        """For the kinds whose sheets are not measured one by one."""
        if "content.xml" in self.parts:
            self._check_ods()
        for part in self.parts:
            if re.fullmatch(r"xl/worksheets/[^/]*\.bin", part):
                with self.archive.open(self.parts[part]) as file:
                    if found := _DIMENSIONS.search(file.read(4096)):
                        _, row, _, column = struct.unpack("<4I", found[1])
                        _check_reach(PurePosixPath(part).stem, row + 1, column + 1, None)

    def check_sheet(self, name: str) -> None:
        rows = columns = filled = 0
        for cells in self._cells(name, b""):
            letters, numbers = zip(*cells, strict=True)
            rows = max(rows, *map(int, set(numbers)))
            columns, filled = max(columns, *map(_column_number, set(letters))), filled + len(cells)
        _check_reach(name, rows, columns, filled)

    def padded(self, name: str) -> dict[int, int]:
        """The digits shown in each column, counted from 0, that has a format such as 00000."""
        widths: dict[int, set[int]] = defaultdict(set)
        for style, digits in self._padding_styles.items():
            for cells in self._cells(name, rb"""(?=[^>]*?\bs=["']%d["'])""" % style):
                for letters in {letters for letters, _ in cells}:
                    widths[_column_number(letters) - 1].add(digits)
        return {column: max(digits) for column, digits in widths.items()}

    def _xml(self, part: str) -> ElementTree.Element:
        content = self.archive.read(self.parts[part]) if part in self.parts else b"<none/>"
        return ElementTree.fromstring(content)

    @cached_property
    def _padding_styles(self) -> dict[int, int]:
        styles = self._xml("xl/styles.xml")
        codes = {f.get("numFmtId"): f.get("formatCode") for f in styles.iterfind("{*}numFmts/*")}
        shown = (codes.get(style.get("numFmtId")) for style in styles.iterfind("{*}cellXfs/*"))
        padding = (re.fullmatch(r"(?:\[[^]]*\])?(00+)(?:_.|;.*)?", code or "") for code in shown)
        return {style: len(zeros[1]) for style, zeros in enumerate(padding) if zeros}

    @cached_property
    def _sheet_parts(self) -> dict[str, str]:
        links = {r.get("Id"): r.get("Target", "") for r in self._xml("xl/_rels/workbook.xml.rels")}
        parts = {}
        for sheet in self._xml("xl/workbook.xml").iterfind("{*}sheets/*"):
            link = next(links[value] for key, value in sheet.items() if key.endswith("}id"))
            parts[sheet.attrib["name"]] = "xl/" + link.lower().lstrip("/").removeprefix("xl/")
        return parts

    def _cells(self, name: str, condition: bytes) -> Iterator[list[tuple[bytes, bytes]]]:
        """The column letters and row numbers of an .xlsx sheet's filled cells, in batches."""
        if name not in self._sheet_parts:
            return
        find, rest = re.compile(_FILLED_CELL % condition).findall, b""
        with self.archive.open(self.parts[self._sheet_parts[name]]) as file:
            while block := file.read(BLOCK_BYTES):
                whole, _, rest = (rest + block).rpartition(b"row>")
                if cells := find(whole):
                    yield cells

    def _check_ods(self) -> None:
        def repeats(element: ElementTree.Element) -> int:
            return next((int(n) for key, n in element.items() if key.endswith("-repeated")), 1)

        row = rows = columns = filled = 0
        with self.archive.open(self.parts["content.xml"]) as file:
            for _, element in ElementTree.iterparse(file):
                if element.tag.endswith("}table-row"):
                    row, column = row + repeats(element), 0
                    for cell in element:
                        column += repeats(cell)
                        if len(cell) or any(key.endswith("}value-type") for key in cell.attrib):
                            rows, columns = row, max(columns, column)
                            filled += repeats(cell) * repeats(element)
                    element.clear()
                elif element.tag.endswith("}table"):
                    name = next((v for key, v in element.items() if key.endswith("}name")), "")
                    _check_reach(name, rows, columns, filled)
                    row = rows = columns = filled = 0


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(reversed(letters)))


def _check_reach(sheet: str, rows: int, columns: int, filled: int | None) -> None:
    reach = f"Sheet {sheet!r} reaches row {rows:,} and column {columns:,}"
    if filled is not None and rows * columns > max(SMALL_SHEET, EMPTIEST * filled):
        raise LimitError(
            f"{reach}, but has only {filled:,} cells filled. Delete the stray cells far below or "
            "to the right of the table, or name another sheet with sheet=."
        )
    if rows * columns > MAX_SHEET_CELLS:
        raise LimitError(
            f"{reach}, and the limit is {MAX_SHEET_CELLS:,} cells. Delete any stray rows and "
            "columns, or save the table as CSV or Parquet."
        )
