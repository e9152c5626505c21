"""A formatted table, for a notebook, Word, LaTeX, Markdown or Excel. Every cell stays text."""

import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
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
GREEK = "alpha beta gamma delta epsilon eta theta kappa lambda mu pi rho sigma tau phi chi omega"
# LaTeX's own syntax, and the signs that pdfLaTeX would misprint or refuse.
LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {sign: f"{{{sign}}}" for sign in "[]*`"}
    | {sign: f"${sign}$" for sign in "<>|"}
    | {
        unicodedata.lookup(f"greek small letter {name.replace('mbd', 'md')}"): f"$\\{name}$"
        for name in GREEK.split()
    }
    | {"Δ": r"$\Delta$", "−": "$-$", "≤": r"$\le$", "≥": r"$\ge$", '"': r"\texttt{\char34}"}
)
MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$#!@^]|(?<![^\W_])_|_(?![^\W_])|:(?=//)|(?<=www)\.")
# Files carry this date, so that the same tables give the same bytes.
EPOCH = datetime(1980, 1, 1)
# In characters: of a cell, and of a page in LaTeX's footnote size and in Word's nine points.
LONGEST_LINE, LATEX_LINE, WORD_LINE = 44, 95, 112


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

    def _needs(self, pieces: Callable[[str], list[str]]) -> list[int]:
        """The characters that each column needs, if headers wrap and cells break into `pieces`."""
        header, *rows = self._grid
        body = [row for row, given in zip(rows, self.rows, strict=True) if len(given) > 1]
        parts = (
            [*name.split(), *(p for row in body for p in pieces(row[i]))]
            for i, name in enumerate(header)
        )
        return [min(max(map(len, column), default=0), LONGEST_LINE) + 3 for column in parts]

    @property
    def _widths(self) -> list[int]:
        return self._needs(lambda cell: [cell])

    def _fitted(self, room: int) -> tuple[list[float], bool]:
        """Each column's characters on a line with `room`, and whether intervals go underneath.

        They add up to more than `room` only where that alone keeps words and figures whole.
        """
        whole, words = self._widths, self._needs(str.split)
        if sum(whole) <= room:
            return [*map(float, whole)], False
        least = [max(n, min(full, 18)) for n, full in zip(words, whole, strict=True)][: self.text]
        stacked = sum(least + whole[self.text :]) > room
        figures = self._needs(lambda cell: re.split(r" (?=\()", cell)) if stacked else whole
        least += [max(n, min(each, 22)) for n, each in zip(words, figures, strict=True)][
            self.text :
        ]
        wanted = [
            max(full - n, 0)
            for n, full in zip(least, whole[: self.text] + figures[self.text :], strict=True)
        ]
        spare = min(max(room - sum(least), 0) / (sum(wanted) or 1), 1)
        return [n + spare * more for n, more in zip(least, wanted, strict=True)], stacked

    def _underneath(self, row: Sequence[str], line_break: str) -> list[str]:
        """The row with each figure's bracket on a line of its own."""
        return [
            *row[: self.text],
            *(cell.replace(" (", f"{line_break}(", 1) for cell in row[self.text :]),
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

        widths, stacked = self._fitted(LATEX_LINE)
        columns = "".join(
            rf">{{\ragged{'right' if i < self.text else 'left'}\arraybackslash}}"
            rf"p{{\dimexpr{0.99 * width / max(sum(widths), 60):.3f}\linewidth-2\tabcolsep}}"
            for i, width in enumerate(widths)
        )
        header, *rows = self._styled(plain, r"\textbf{%s}")
        lines = [
            rf"\multicolumn{{{len(header)}}}{{p{{0.9\linewidth}}}}{{{row[0]}}} \\*"
            if len(given) == 1
            else " & ".join(self._underneath(row, r"\linebreak " if stacked else " ")) + r" \\"
            for row, given in zip(rows, self.rows, strict=True)
        ]
        top = rf"\toprule {' & '.join(header)} \\ \midrule"
        size = "footnotesize" if sum(widths) < LATEX_LINE + 1 else "scriptsize"
        return "\n".join(
            [
                rf"{{\{size}\setlength{{\tabcolsep}}{{3pt}}\begin{{longtable}}{{{columns}}}",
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
    from docx.oxml import OxmlElement
    from docx.shared import Inches, Pt

    document = Document()
    page, about = document.sections[0], document.core_properties
    page.left_margin = page.right_margin = Inches(0.75)
    about.author = about.comments = ""
    document.styles["Normal"].font.name = "Times New Roman"
    # What is left of this style is a journal's three rules.
    ruled = document.styles["Light Shading"]
    for banding in ruled.element.xpath("w:tblStylePr[@w:type != 'firstRow']"):
        ruled.element.remove(banding)

    @cache
    def style_id(size: float, *, figures: bool) -> str:
        name = f"Table {'Figures' if figures else 'Words'} {size:g}"
        style = document.styles.add_style(name, WD_STYLE_TYPE.PARAGRAPH)
        style.font.name, style.font.size = "Times New Roman", Pt(size)
        layout = style.paragraph_format
        layout.alignment = WD_ALIGN_PARAGRAPH.RIGHT if figures else WD_ALIGN_PARAGRAPH.LEFT
        layout.space_before, layout.space_after, layout.line_spacing = Pt(1.5), Pt(1.5), 1
        return str(style.style_id)

    for table in tables.values():
        title = document.add_paragraph()
        title.add_run(_line(table.title)).bold = True
        title.paragraph_format.keep_with_next, title.paragraph_format.space_before = True, Pt(18)
        grid = document.add_table(0, len(table.header), ruled)
        grid.autofit, (widths, stacked) = False, table._fitted(WORD_LINE)
        size = max(6, min(9, round(9 * WORD_LINE / sum(widths))))
        for column, width in zip(grid.columns, widths, strict=True):
            column.width = Inches(7 * width / sum(widths))
        for position, row in enumerate((table.header, *table.rows)):
            added, heading = grid.add_row(), len(row) == 1 or not position
            for setting in ("w:cantSplit", "w:tblHeader")[: 1 if position else 2]:
                added._tr.get_or_add_trPr().append(OxmlElement(setting))
            cells, texts = added.cells, [*map(_line, row)]
            if len(row) == 1:
                cells = (cells[0].merge(cells[-1]),)
            elif stacked and position:
                texts = table._underneath(texts, "\n")
            for i, (cell, text) in enumerate(zip(cells, texts, strict=True)):
                paragraph = cell.paragraphs[0]
                # By id, as python-docx searches every style each time that one is named.
                paragraph._p.style = style_id(size, figures=i >= table.text)
                run = paragraph.add_run(text)
                if heading:
                    run.bold = paragraph.paragraph_format.keep_with_next = True
        document.add_paragraph(_line(table.note))._p.style = style_id(9, figures=False)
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
