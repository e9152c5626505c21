"""Files as survey tools, spreadsheets and statistical packages export them."""

import datetime
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import pyreadstat
import pytest

from data.sample import assert_same_as_clean, clean_table
from grovr import GrovrWarning, InputError, LimitError
from grovr.data import Encoding, Reading, declare, read_table, write_table
from grovr.data.duplicates import duplication
from grovr.data.notes import reading_of, sources_of, title_of
from grovr.data.read import open_table

CLEAN = clean_table()


@pytest.fixture
def read(tmp_path):
    def read(text, **options):
        (tmp_path / "a.csv").write_text(text, encoding="utf-8")
        return read_table(tmp_path / "a.csv", **options)

    return read


def test_qualtrics_three_header_rows_give_the_clean_table_with_titles(tmp_path):
    questions = [f"Please tell us\nyour {name}" for name in CLEAN]
    ids = [f'{{"ImportId":"QID{i}"}}' for i in range(8)]
    head = pd.DataFrame([questions, ids], columns=CLEAN.columns).to_csv(index=False)
    (tmp_path / "a.csv").write_text(head + CLEAN.to_csv(index=False, header=False))
    assert_same_as_clean(tmp_path / "a.csv")
    table = read_table(tmp_path / "a.csv", file_rows=True)
    assert (table.index[0], title_of(table["age"])) == (4, "Please tell us your age")


def test_qualtrics_workbooks_have_two_header_rows(tmp_path):
    table = pd.DataFrame({"ResponseId": ["Response ID", "R_1"], "Q1": ["How old?", 31]})
    table.to_excel(tmp_path / "a.xlsx", index=False)
    assert read_table(tmp_path / "a.xlsx").to_dict("list") == {"ResponseId": ["R_1"], "Q1": [31]}


@pytest.mark.parametrize(
    ("text", "first", "rows"),
    [
        ("name,,town\nA,x,North\nB,7,South\n", "name", 2),
        ("name,,2020\nA,x,5\nB,y,6\n", "name", 2),
        ("name,,,age\nA,2,3,4\nB,2,3,4\n", "name", 2),
        ("name,,,town,job\nA,,x,N,a\nB,y,y,S,b\nC,7,7,S,b\n", "name", 3),
        ("Person,,Scores\nname,town,maths\nA,North,5\n", "name", 1),
        ("Person,,Notes\nname,age,note\nA,1,x\nB,2,y\nC,3,z\n", "name", 3),
    ],
)
def test_an_unnamed_column_costs_no_record(text, first, rows, read):
    table = read(text)
    assert (table.columns[0], len(table)) == (first, rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200", "$950", ""], [1200, 950, np.nan]),
        (["$1,200.50", "-$3", "($7.25)", "$ -", "$-4"], [1200.5, -3, -7.25, 0, -4]),
        (["1.200,50 €", "3 €", "n/a"], [1200.5, 3, np.nan]),
        (["£5", "7"], [5, 7]),
        (["12%", "7.3 %", "-1%", "0"], [0.12, 0.073, -0.01, 0]),
        (["12,5%", "100%"], [0.125, 1]),
    ],
)
def test_money_and_percentages_are_numbers(cells, expected, read):
    table = read(pd.DataFrame({"k": "a", "x": cells}).to_csv(index=False))
    np.testing.assert_array_equal(table["x"], expected)


@pytest.mark.parametrize("cells", [["$5", "€5"], ["12%", "12"], ["$1.200", "$950"]])
def test_amounts_in_doubt_are_refused(cells, read):
    with pytest.raises(InputError, match="in row"):
        Encoding.fit(read(pd.DataFrame({"k": "a", "x": cells}).to_csv(index=False)))


@pytest.mark.parametrize("separator", "\t|,")
def test_2_500_beside_950_is_not_guessed_unless_the_file_shows_its_mark(separator, read):
    text = "k,x\n1,2.500\n2,950\n".replace(",", separator)
    with pytest.raises(InputError, match=r"'2\.500' in row 2.*decimal="):
        read(text)
    assert read(text, decimal=",")["x"].tolist() == [2500, 950]
    assert read(text.replace("\n1", "\n0.5"))["x"].tolist() == [2.5, 950]


def test_a_spreadsheets_day_numbers_and_error_cells_mean_in_a_csv_what_they_meant_there(read):
    text = "start_date,pay\n45292,45292\n45293.5,#DIV/0!\n"
    with pytest.raises(InputError, match=r"'start_date' has numbers such as 45293\.5.*'excel'"):
        Encoding.fit(read(text))
    table = read(text, date_format="excel")
    np.testing.assert_array_equal(
        Encoding.fit(table).transform(table), [[19723, 45292], [19724.5, np.nan]]
    )


SPSS_2024 = (datetime.date(2024, 1, 1) - datetime.date(1582, 10, 14)).days * 86_400


@pytest.mark.parametrize(
    ("ending", "form", "stored"),
    [
        *(("dta", form, 23376) for form in ("%tdDD/NN/CCYY", "%d", "%-tdMon_dd,_CCYY")),
        ("dta", "%tcCCYY.NN.DD_HH:MM", 23376 * 86_400_000),
        *(
            ("dta", f"%t{unit}", 64 * each)
            for unit, each in zip("wmqh", (52, 12, 4, 2), strict=True)
        ),
        *(
            ("sav", form, SPSS_2024)
            for form in ("EDATE8", "DATETIME23.2", "MOYR8", "QYR6", "DATE9")
        ),
        *(("xpt", form, 23376) for form in ("DATE11", "DDMMYY8", "E8601DA10")),
        ("xpt", "DATETIME19", 23376 * 86_400),
    ],
)
def test_a_date_is_a_date_in_any_display_format(ending, form, stored, tmp_path):
    write = getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")
    path = tmp_path / f"a.{ending}"
    write(
        pd.DataFrame({"day": [stored, np.nan], "n": [1.0, 2]}), path, variable_format={"day": form}
    )
    assert read_table(path)["day"].tolist() == [pd.Timestamp("2024-01-01"), pd.NaT]
    assert read_table(path, numeric="day")["day"][0] == stored


@pytest.mark.parametrize("ending", ["dta", "sav", "xpt"])
def test_variable_labels_reach_a_saved_column(ending, tmp_path):
    write = getattr(pyreadstat, f"write_{ending.replace('xpt', 'xport')}")
    table = CLEAN.assign(urban=CLEAN.urban.astype(int))
    write(table, tmp_path / f"a.{ending}", column_labels={"age": "Age at entry"})
    assert_same_as_clean(tmp_path / f"a.{ending}")
    table = declare(read_table(tmp_path / f"a.{ending}"), units={"AGE": "years"})
    encoding = Encoding.from_dict(Encoding.fit(table.loc[2:, ["age", "w"]]).to_dict())
    assert [column.caption for column in encoding.columns] == ["Age at entry, years", "w"]


def test_a_table_remembers_its_options_and_file_and_can_still_be_stacked_and_saved(read, tmp_path):
    table = read("a;b\n-9;2\n", missing="-9", separator=";")
    assert reading_of(table) == {"missing": ["-9"], "separator": ";"}
    assert sources_of(table[["a"]]) == (tmp_path / "a.csv",)
    other = read_table((tmp_path / "a.csv").rename(tmp_path / "b.csv"), missing="-9", separator=";")
    assert Encoding.fit(pd.concat([table, other])[["b"]]).columns[0].missing_marks == ("-9",)
    assert str(tmp_path).encode() not in table.to_parquet()


def test_typed_marks_are_added_to_those_of_a_toml_file():
    merged = Reading(missing=["-99"], sheet="a").updated({"missing": ("age=999",), "sheet": "b"})
    assert merged.given == {"missing": ["-99", "age=999"], "sheet": "b"}


@pytest.mark.parametrize(
    ("repeat", "message"),
    [
        (lambda t: pd.concat([t, t]), "Every row is there twice: row 26 repeats row 2"),
        (lambda t: t.loc[t.index.repeat(5)], "Every row is there 5 times: row 3 repeats row 2"),
        (lambda t: pd.concat([t, t[1:]]), "Nearly every row is there twice"),
    ],
)
def test_a_file_pasted_under_itself_is_refused_for_analysis(repeat, message, read, tmp_path):
    text = repeat(CLEAN).reset_index(drop=True).to_csv()
    with pytest.raises(InputError, match=f"{message}.*keep_duplicates=True"):
        read(text)
    assert len(read(text, keep_duplicates=True)) == len(repeat(CLEAN))
    with pytest.warns(GrovrWarning, match=message):
        open_table(tmp_path / "a.csv", Reading()).typed_for(Encoding.fit(CLEAN[["age"]]))


def test_rows_that_repeat_by_chance_or_have_their_own_id_are_not_duplicates():
    rng = np.random.default_rng(0)
    for _ in range(100):
        table = pd.DataFrame(rng.integers(0, 3, (rng.integers(50, 3000), rng.integers(1, 6))))
        assert duplication(table) is None
    assert duplication(pd.concat([CLEAN, CLEAN]).assign(id=range(48))) is None


def workbook(path, change):
    book = openpyxl.Workbook()
    for row in [("id", "n"), (7, 7), (120, 120)]:
        book.active.append(row)
    change(book)
    book.save(path)
    return path


def test_ids_keep_the_zeros_that_their_format_shows(tmp_path):
    def pad(book):
        book.active["A2"].number_format = book.active["A3"].number_format = "00000"

    table = read_table(workbook(tmp_path / "a.xlsx", pad))
    assert table.to_dict("list") == {"id": ["00007", "00120"], "n": [7, 120]}


def test_a_stray_cell_is_refused_by_its_place_but_a_stray_format_does_no_harm(tmp_path):
    def stray(book):
        book.create_sheet("Notes")["XFD1048576"] = "x"
        book.active["XFD1048576"].number_format = "0.0"

    path = workbook(tmp_path / "a.xlsx", stray)
    with pytest.raises(LimitError, match="'Notes' reaches row 1,048,576 and column 16,384"):
        read_table(path)
    assert read_table(path, sheet="Sheet").shape == (2, 2)


def test_a_stray_cell_in_an_opendocument_sheet_is_refused(tmp_path):
    cell = '<table:table-cell office:value-type="float" office:value="1"/>'
    content = (
        '<office:document-content xmlns:office="o" xmlns:table="t"><table:table table:name="S">'
        f"<table:table-row>{cell}</table:table-row>"
        '<table:table-row table:number-rows-repeated="999999"><table:table-cell/></table:table-row>'
        f'<table:table-row><table:table-cell table:number-columns-repeated="999"/>{cell}'
        "</table:table-row></table:table></office:document-content>"
    )
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as archive:
        archive.writestr("content.xml", content)
    with pytest.raises(LimitError, match="row 1,000,001 and column 1,000"):
        read_table(tmp_path / "a.ods")


def test_a_written_workbook_reads_back_and_its_text_stays_text(tmp_path):
    table = CLEAN.assign(y=CLEAN.y.map("{:.15g}".format).map(float))
    write_table(table, tmp_path / "a.xlsx")
    assert_same_as_clean(tmp_path / "a.xlsx", clean=table)
    texts = ["=1+1", "{=A1}", "mailto:a", "007", "<r><t>x</t></r>", "#N/A"]
    write_table(pd.DataFrame({"=h": texts, "id": 2**60 + 1, "x": np.inf}), tmp_path / "a.xlsx")
    cells = list(openpyxl.load_workbook(tmp_path / "a.xlsx").active.iter_rows())
    assert {(cell.data_type, cell.hyperlink) for row in cells for cell in row} == {("s", None)}
    expected = [["=h", "id", "x"], *([text, str(2**60 + 1), "inf"] for text in texts)]
    assert [[cell.value for cell in row] for row in cells] == expected


@pytest.mark.parametrize("table", [{"x": np.zeros(1_048_576)}, {"x": ["a" * 32_768]}])
def test_a_table_that_a_sheet_would_cut_short_is_refused(table, tmp_path):
    with pytest.raises(LimitError, match=r"Write a \.csv"):
        write_table(pd.DataFrame(table), tmp_path / "a.xlsx")
    assert not list(tmp_path.iterdir())


def test_a_long_file_with_ids_is_seen_to_be_pasted_under_itself(read):
    rows = "".join(f"P{i},{i % 7}\n" for i in range(12_000))
    assert len(read("id,x\n" + rows)) == 12_000
    with pytest.raises(InputError, match="Every row is there twice: row 12002 repeats row 2"):
        read("id,x\n" + rows * 2)
