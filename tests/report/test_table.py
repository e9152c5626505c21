import re
import zipfile
from xml.etree import ElementTree

import docx
import pytest
from markdown_it import MarkdownIt
from python_calamine import CalamineWorkbook

from grovr.core.errors import InputError
from grovr.display.table import Table

AWKWARD = [
    "=1+1",
    "@SUM(A1)",
    "007",
    "1e5",
    "a | b",
    "<b>x</b> &amp; y",
    "[link](page.html) ![i](a.png)",
    "*stars* _under_ wt82_71 `code` ~~gone~~",
    r"$5 \textbf{x} 10% #1 ^",
    "剥夺",
]
TABLE = Table(
    "*Title* $x$",
    ["Name_1", "<Effect>"],
    [["**Heading**"], *([text, "−0.10"] for text in AWKWARD), ["two\nlines\x0b", "1"]],
    "A note & 5%.",
)
CELLS = [
    ["Name_1", "<Effect>"],
    ["**Heading**", ""],
    *([text, "−0.10"] for text in AWKWARD),
    ["two lines", "1"],
]


def cells_of(markup):
    page = ElementTree.fromstring(f"<div>{markup}</div>")
    tags = {element.tag for element in page.iter()}
    return [["".join(cell.itertext()).strip() for cell in row] for row in page.iter("tr")], tags


def test_markdown_renders_as_the_users_text():
    cells, tags = cells_of(MarkdownIt("gfm-like", {"linkify": False}).render(TABLE.to_markdown()))
    assert cells == CELLS
    assert tags == {"div", "p", "strong", "table", "thead", "tbody", "tr", "th", "td"}


def test_a_notebook_shows_the_users_text():
    assert cells_of(TABLE._repr_html_())[0] == CELLS
    assert [list(TABLE.to_frame()), *TABLE.to_frame().to_numpy().tolist()] == CELLS


def test_word_holds_the_users_text(tmp_path):
    TABLE.save(tmp_path / "t.docx")
    document = docx.Document(tmp_path / "t.docx")
    found = [[cell.text for cell in row.cells] for row in document.tables[0].rows]
    assert found[2:] == CELLS[2:] and found[0] == CELLS[0] and found[1][0] == "**Heading**"
    assert [p.text for p in document.paragraphs] == [TABLE.title, TABLE.note]


def test_excel_holds_text_and_no_formula(tmp_path):
    TABLE.save(tmp_path / "t.xlsx")
    rows = CalamineWorkbook.from_path(tmp_path / "t.xlsx").get_sheet_by_index(0).to_python()
    assert rows[2:-2] == CELLS
    assert b"<f>" not in zipfile.ZipFile(tmp_path / "t.xlsx").read("xl/worksheets/sheet1.xml")


def test_latex_runs_none_of_the_users_text():
    source = TABLE.to_latex()
    assert r"\$5 \textbackslash{}textbf\{x\} 10\% \#1 \textasciicircum{} & $-$0.10 \\" in source
    assert "\n{[}link{]}" in source  # Or the line before would read it as its own option.
    assert not re.search(r"(?<!\\)[%#_]|−", source)


def test_a_wide_table_breaks_its_cells_before_an_interval_and_never_inside_a_figure(tmp_path):
    row = ["word " * 30, "Inconclusive", "£2,000,000", *["−0.123 (−0.456 to 0.789)"] * 3]
    Table("Wide", list("abcdef"), [row], text=2).save(tmp_path / "t.docx")
    (grid,) = docx.Document(tmp_path / "t.docx").tables
    assert grid.cell(1, 3).text == "−0.123\n(−0.456 to 0.789)"
    for column, cell in list(zip(grid.columns, grid.rows[1].cells, strict=True))[1:]:
        digit = cell.paragraphs[0].style.font.size.pt / 2
        assert column.width.pt >= 11 + digit * max(map(len, cell.text.splitlines()))


@pytest.mark.parametrize("kind", ["docx", "xlsx"])
def test_a_file_carries_no_date(tmp_path, kind):
    TABLE.save(path := tmp_path / f"t.{kind}")
    assert {item.date_time[0] for item in zipfile.ZipFile(path).infolist()} == {1980}


def test_another_ending_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"\.docx, \.tex, \.md or \.xlsx"):
        TABLE.save(tmp_path / "t.pdf")
