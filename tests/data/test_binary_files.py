from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from data.sample import REGIONS, assert_same_as_clean, clean_table
from grovr import InputError, PolicyTree
from grovr.data import Encoding, read_table
from grovr.data.inputs import Rows
from grovr.rules.nodes import Leaf, Split
from grovr_bridge import run_rscript

CLEAN = clean_table()
CODED = CLEAN.assign(
    region=CLEAN.region.map({label: code for code, label in REGIONS.items()}),
    urban=CLEAN.urban.astype(int),
)
LABELS = {
    "region": REGIONS,
    "w": {0: "Waitlist", 1: "Cash"},
    "age": {int(CLEAN.age[0]): "Youngest"},
}


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.parquet", CLEAN.to_parquet),
        ("a.feather", CLEAN.to_feather),
        ("index.parquet", CLEAN.set_axis(np.arange(24) ** 2).to_parquet),
        ("named-index.parquet", CLEAN.set_index("school").to_parquet),
        ("factors.parquet", CLEAN.astype({"region": "category", "school": "category"}).to_parquet),
        ("text.parquet", CLEAN.astype("str").to_parquet),
        ("long-ids.parquet", CLEAN.assign(school=CLEAN.school + 2**60).to_parquet),
        ("a.dta", lambda path: CLEAN.to_stata(path, write_index=False, version=118)),
        ("labels.DTA", lambda p: pyreadstat.write_dta(CODED, p, variable_value_labels=LABELS)),
        ("labels.sav", lambda p: pyreadstat.write_sav(CODED, p, variable_value_labels=LABELS)),
    ],
)
def test_each_format_gives_the_clean_files_result(name, write, tmp_path):
    write(tmp_path / name)
    assert_same_as_clean(tmp_path / name)


def test_declared_missing_codes_are_missing_here_and_in_new_data(tmp_path):
    pyreadstat.write_sav(
        CODED.fillna({"region": 9, "net_income": -99_998}),
        tmp_path / "a.sav",
        variable_value_labels={"region": REGIONS | {9: "Refused"}, "net_income": {-99_998: "?"}},
        missing_ranges={"region": [9], "net_income": [{"lo": -99_999, "hi": -99_990}]},
    )
    assert_same_as_clean(tmp_path / "a.sav")
    encoding = Encoding.fit(read_table(tmp_path / "a.sav", columns=["region", "net_income"]))
    assert np.isnan(encoding.transform({"region": [9], "net_income": [-99_998]})).all()


def test_statas_lettered_missing_values_are_missing(tmp_path):
    table = CODED.astype({"region": object}).fillna({"region": "a"})
    pyreadstat.write_dta(
        table,
        tmp_path / "a.dta",
        variable_value_labels={"region": REGIONS | {"a": "Refused"}},
        missing_user_values={"region": ["a"]},
    )
    assert_same_as_clean(tmp_path / "a.dta")


def test_value_labels_show_in_a_rule_and_still_serve_as_numbers(tmp_path):
    table = pd.DataFrame({"region": [1, 2, 3], "trust": [1, 3, 5], "health": [3, 1, 2]})
    health = {1: "Poor", 2: "Fair", 3: "Good"}
    labels = {"region": REGIONS, "trust": {1: "None", 5: "Full"}, "health": health}
    pyreadstat.write_sav(
        table,
        tmp_path / "a.sav",
        variable_value_labels=labels,
        variable_measure={"health": "ordinal"},
    )
    read = read_table(tmp_path / "a.sav")
    root = Split(
        0, 0, True, Split(3, 1, True, Leaf(1), Leaf(0)), Split(4, 1, True, Leaf(1), Leaf(0))
    )
    assert PolicyTree(root, Encoding.fit(read), (0, 1)).describe() == (
        "region is not 'East' and trust is at most 1 ('None'); "
        "or region is 'East' and (health is 'Poor' or 'Fair')"
    )
    assert list(Rows.of(read).numbers(read["health"], "Y")) == [3, 1, 2]
    assert read_table(tmp_path / "a.sav", numeric=["region"])["region"].tolist() == [1, 2, 3]


# openpyxl writes sixteen digits.
SHEET = CLEAN.assign(y=CLEAN.y.map("{:.15g}".format).map(float))


@pytest.mark.parametrize(
    ("table", "place"),
    [(SHEET, {}), (SHEET, {"startrow": 3, "startcol": 2}), (SHEET.astype("str"), {})],
)
def test_a_workbook_gives_the_clean_files_result(table, place, tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx", engine="openpyxl") as book:
        table.to_excel(book, index=False, na_rep="NA" if place else "", **place)
        if place:
            book.sheets["Sheet1"]["A1"] = "Baseline survey"
    assert_same_as_clean(tmp_path / "a.xlsx", clean=SHEET)


def test_a_sheet_is_chosen_by_its_name_or_columns_and_never_guessed(tmp_path):
    path = tmp_path / "a.xlsx"
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"note": ["Read me"]}).to_excel(book, sheet_name="Notes", index=False)
        SHEET.to_excel(book, sheet_name="Wave 1", index=False)
        SHEET[["age"]].to_excel(book, sheet_name="Wave 2", index=False)
    assert_same_as_clean(path, clean=SHEET, sheet="wave 1")
    assert read_table(path, columns=["y"])["y"].equals(SHEET.y)
    with pytest.raises(InputError, match=r"'Notes', 'Wave 1', 'Wave 2'.*sheet="):
        read_table(path, columns=["age"])


@pytest.fixture(scope="module")
def from_r(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rds")
    CLEAN.to_csv(folder / "clean.csv", index=False)
    for name in ("y", "net_income"):
        CLEAN[name].to_numpy().tofile(folder / f"{name}.bin")
    run_rscript(Path(__file__).with_name("write_rds.R"), folder)
    return folder


@pytest.mark.parametrize("name", ["plain", "tibble", "factors", "labelled"])
def test_a_data_frame_saved_by_r_gives_the_clean_files_result(name, from_r):
    assert_same_as_clean(from_r / f"{name}.rds")


def test_an_rds_file_packed_with_zstd_is_read(from_r, tmp_path):
    with pa.output_stream(tmp_path / "a.rds", compression="zstd") as file:
        file.write((from_r / "unpacked.rds").read_bytes())
    assert_same_as_clean(tmp_path / "a.rds")


def test_rs_labels_missing_ranges_and_clock_times_are_kept(from_r):
    labelled, odd = read_table(from_r / "labelled.rds"), read_table(from_r / "odd.rds")
    columns = Encoding.fit(labelled[["age", "region", "w"]]).columns
    assert [column.title for column in columns] == ["Age in years", "Region", None]
    assert np.isnan(Encoding.fit(odd[["wide"]]).transform({"wide": [12_345]})).all()
    assert odd["local"].equals(odd["same"])
    assert odd["local"][0] == pd.Timestamp("2023-12-31 11:30")


def test_cluster_codes_are_those_of_rs_factor(from_r):
    table = read_table(from_r / "clean.csv", text_columns=["school"])
    assert_array_equal(
        Rows.of(table).clusters(table.school) + 1, np.loadtxt(from_r / "clusters.txt")
    )


def test_rs_other_column_types_keep_their_meaning(from_r):
    table = read_table(from_r / "odd.rds", file_rows=True)
    X = table[["position", "count", "flag", "grade", "wait", "scaled"]]
    expected = [[1, 1, 1, 1, 0.5, -1], [2, np.nan, np.nan, np.nan, 1.5, 0], [3, 3, 0, 0, np.nan, 1]]
    assert_array_equal(Encoding.fit(X).transform(X), expected)
    with pytest.raises(InputError, match="'oops' in row 3"):
        Encoding.fit(table[["dirty"]])
    with pytest.raises(InputError, match="no data frame"):
        read_table(from_r / "list.rds")


@pytest.mark.parametrize(
    "ending",
    [
        "parquet",
        "feather",
        "xlsx",
        "dta",
        "sav",
        "sas7bdat",
        "xpt",
        "rds",
        "csv.gz",
        "dta.gz",
        "zip",
    ],
)
def test_a_file_that_is_not_what_its_name_says_is_refused(ending, tmp_path):
    (tmp_path / f"a.{ending}").write_text("a,b\n1,2\n")
    with pytest.raises(InputError, match=f"a.{ending}"):
        read_table(tmp_path / f"a.{ending}")
