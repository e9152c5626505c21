"""A formatted table, for a notebook, Word, LaTeX, Markdown or Excel. Every cell stays text."""

import io
import re
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Self

from grovr.core.errors import InputError
from grovr.core.files import PathLike, write_atomically
from grovr.display.cells import write_text
from grovr.display.phrases import ABSENT

if TYPE_CHECKING:
    import pandas as pd

UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")
# LaTeX's own syntax, and the signs that pdfLaTeX would misprint or refuse.
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {"−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", "α": r"$\alpha$", '"': r"\texttt{\char34}"}
)
MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Files carry this date, so that the same tables give the same bytes.
EPOCH = datetime(1980, 1, 1)
CHARACTERS_IN_A_LINE = 95


@dataclass(frozen=True, repr=False)
class Table:
    """Rounded figures under a title. The first `text` columns hold words.

    A row of one cell is a heading for the rows below it.
    """

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    text: int = 1

    @classmethod
    def of_records(
        cls, title: str, records: Sequence[dict[str, str]], note: str = "", text: int = 1
    ) -> Self:
        """From each row's cells by heading. A column with nothing in it is left out."""
        header = [name for name in records[0] if {row[name] for row in records} - {"", ABSENT}]
        return cls(title, header, [[row[name] for name in header] for row in records], note, text)

    @property
    def _grid(self) -> list[list[str]]:
        """The header and the rows, each at full width."""
        width = len(self.header)
        return [[*map(_line, row), *[""] * (width - len(row))] for row in (self.header, *self.rows)]

    @property
    def _widths(self) -> list[int]:
        """The characters that each column needs, if headers and long words may wrap."""
        header, *rows = self._grid
        body = [row for row, given in zip(rows, self.rows, strict=True) if len(given) > 1]
        return [
            min(max(6, *map(len, name.split()), *(len(row[i]) for row in body), 0), 44) + 2
            for i, name in enumerate(header)
        ]

    def _styled(self, plain: Callable[[str], str], bold: str) -> list[list[str]]:
        grid = [[plain(cell) for cell in row] for row in self._grid]
        for row, given in zip(grid[1:], self.rows, strict=True):
            row[0] = bold % row[0] if len(given) == 1 else row[0]
        return grid

    def _tabulated(self, grid: list[list[str]], style: str) -> str:
        from tabulate import tabulate  # type: ignore[import-untyped]

        sides = ["left" if i < self.text else "right" for i in range(len(self.header))]
        text: str = tabulate(
            grid[1:], grid[0], style, colalign=sides if self.rows else None, disable_numparse=True
        )
        return text

    def to_frame(self) -> "pd.DataFrame":
        import pandas as pd

        header, *rows = self._grid
        return pd.DataFrame(rows, columns=header)

    def __repr__(self) -> str:
        body = self._tabulated(self._grid, "simple")
        return "\n\n".join(filter(None, [_line(self.title), body, _line(self.note)]))

    def _repr_html_(self) -> str:
        body = self._tabulated(self._styled(escape, "<b>%s</b>"), "unsafehtml")
        title, note = escape(self.title), escape(self.note)
        # The classes keep Jupyter from reading dollars as mathematics.
        opening = '<div class="tex2jax_ignore mathjax_ignore">'
        return f"{opening}<p><b>{title}</b></p>{body}<p><small>{note}</small></p></div>"

    def to_markdown(self) -> str:
        def plain(text: str) -> str:
            return MARKDOWN.sub(r"\\\g<0>", _line(text))

        body = self._tabulated(self._styled(plain, "**%s**"), "pipe")
        return (
            "\n\n".join(filter(None, [f"**{plain(self.title)}**", body, plain(self.note)])) + "\n"
        )

    def to_latex(self) -> str:
        """A table that may run over pages. It needs the packages array, booktabs and longtable."""

        def plain(text: str) -> str:
            return _line(text).translate(LATEX).replace("--", "-{}-")

        widths = self._widths
        columns = "".join(
            rf">{{\ragged{'right' if i < self.text else 'left'}\arraybackslash}}"
            rf"p{{\dimexpr{width / max(sum(widths), 60):.3f}\linewidth-2\tabcolsep}}"
            for i, width in enumerate(widths)
        )
        header, *rows = self._styled(plain, r"\textbf{%s}")
        lines = [
            rf"\multicolumn{{{len(header)}}}{{p{{0.9\linewidth}}}}{{{row[0]}}} \\*"
            if len(given) == 1
            else rf"{' & '.join(row)} \\"
            for row, given in zip(rows, self.rows, strict=True)
        ]
        top = rf"\toprule {' & '.join(header)} \\ \midrule"
        size = "small" if sum(widths) <= CHARACTERS_IN_A_LINE else "footnotesize"
        return "\n".join(
            [
                rf"{{\{size}\begin{{longtable}}{{{columns}}}",
                rf"\caption{{{plain(self.title)}}} \\",
                rf"{top} \endfirsthead",
                rf"{top} \endhead",
                *lines,
                r"\bottomrule",
                r"\end{longtable}",
                rf"\noindent {plain(self.note)}\par}}",
                "",
            ]
        )

    def save(self, path: PathLike) -> None:
        """Write a .docx, .tex, .md or .xlsx file."""
        save_tables({"Table": self}, path)


def _line(text: str) -> str:
    return UNPRINTABLE.sub(" ", text).strip()


def _markdown(tables: dict[str, Table]) -> bytes:
    return "\n".join(table.to_markdown() for table in tables.values()).encode()


def _latex(tables: dict[str, Table]) -> bytes:
    needs = r"% Put \usepackage{array,booktabs,longtable} in the preamble, and \input this file."
    return "\n".join([needs, *(table.to_latex() for table in tables.values())]).encode()


def _excel(tables: dict[str, Table]) -> bytes:
    from xlsxwriter import Workbook

    with Workbook(file := io.BytesIO(), {"in_memory": True}) as book:
        book.set_properties({"created": EPOCH})
        bold = book.add_format({"bold": True})
        ruled = {"bold": True, "top": 1, "bottom": 1}
        for name, table in tables.items():
            sheet = book.add_worksheet(name)
            write_text(sheet, 0, 0, _line(table.title), bold)
            for column, width in enumerate(table._widths):
                side = {"align": "left" if column < table.text else "right", "valign": "top"}
                side |= {"num_format": "@"}
                top, body = (
                    book.add_format(side | more | {"text_wrap": True}) for more in (ruled, {})
                )
                sheet.set_column(column, column, width + 2)
                write_text(sheet, 2, column, _line(table.header[column]), top)
                for line, row in enumerate(table.rows, 3):
                    if column < len(row):
                        style = bold if len(row) == 1 else body
                        write_text(sheet, line, column, _line(row[column]), style)
            write_text(sheet, len(table.rows) + 4, 0, _line(table.note))
            sheet.ignore_errors({"number_stored_as_text": "A1:XFD1048576"})
    return file.getvalue()


def _word(tables: dict[str, Table]) -> bytes:
    from docx import Document
    from docx.enum.style import WD_STYLE_TYPE
    from docx.enum.text import WD_ALIGN_PARAGRAPH
    from docx.shared import Inches, Pt

    document = Document()
    page, about = document.sections[0], document.core_properties
    page.left_margin = page.right_margin = Inches(0.75)
    about.author = about.comments = ""
    styles = {}
    for name, side in (("Words", WD_ALIGN_PARAGRAPH.LEFT), ("Figures", WD_ALIGN_PARAGRAPH.RIGHT)):
        style = document.styles.add_style(f"Table {name}", WD_STYLE_TYPE.PARAGRAPH)
        style.font.size, layout = Pt(9), style.paragraph_format
        layout.alignment, layout.space_before, layout.space_after = side, Pt(1.5), Pt(1.5)
        styles[name] = style.style_id
    for table in tables.values():
        title = document.add_paragraph()
        title.add_run(_line(table.title)).bold = True
        title.paragraph_format.keep_with_next, title.paragraph_format.space_before = True, Pt(18)
        grid = document.add_table(0, len(table.header), "Light Shading")
        grid.autofit, widths = False, table._widths
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = Inches(7 * width / sum(widths))
        for position, row in enumerate((table.header, *table.rows)):
            added = grid.add_row()
            cells = added.cells
            if len(row) == 1:
                cells = (cells[0].merge(cells[-1]),)
            for i, (cell, text) in enumerate(zip(cells, row, strict=True)):
                paragraph = cell.paragraphs[0]
                # By id, as python-docx searches every style each time that one is named.
                paragraph._p.style = styles["Words" if i < table.text else "Figures"]
                run = paragraph.add_run(_line(text))
                if len(row) == 1 or not position:
                    run.bold = True
        document.add_paragraph(_line(table.note))._p.style = styles["Words"]
    document.save(dated := io.BytesIO())
    with zipfile.ZipFile(dated) as old, zipfile.ZipFile(file := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(zipfile.ZipInfo(name), old.read(name), zipfile.ZIP_DEFLATED)
    return file.getvalue()


WRITERS = {".docx": _word, ".tex": _latex, ".md": _markdown, ".xlsx": _excel}


def save_tables(tables: dict[str, Table], path: PathLike) -> None:
    """Write the tables to one file, of the kind that its name ends in. Keys name Excel's sheets."""
    if (kind := Path(path).suffix.lower()) not in WRITERS:
        raise InputError(f"Cannot write '{path}': end the name in .docx, .tex, .md or .xlsx.")
    content = WRITERS[kind](tables)
    with write_atomically(path) as partial:
        partial.write_bytes(content)
