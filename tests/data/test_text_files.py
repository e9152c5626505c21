import gzip

import numpy as np
import pandas as pd
import pytest

from data.sample import assert_same_as_clean, clean_table
from grovr import InputError, LimitError
from grovr.data import Encoding, Reading, read_table
from grovr.data.inputs import Rows
from grovr.io import unpack

CLEAN = clean_table()


def csv(table=CLEAN, **options):
    return table.to_csv(**{"index": False} | options)


def respelt(**columns):
    return csv(CLEAN.assign(**columns))


def dated(form):
    return respelt(joined=CLEAN.joined.dt.strftime(form))


GROUPED = CLEAN.net_income.map("{:,.2f}".format, na_action="ignore")
FORMS = {
    "clean": csv(),
    "tabs": csv(sep="\t"),
    "semicolons": csv(sep=";"),
    "semicolons and decimal commas": csv(sep=";", decimal=","),
    "tabs and decimal commas": csv(sep="\t", decimal=","),
    "quoted decimal commas": csv(decimal=","),
    "a separator line": "sep=;\r\n" + csv(sep=";", decimal=","),
    "thousands": respelt(net_income=GROUPED),
    "a byte-order mark": csv().encode("utf-8-sig"),
    "UTF-16": csv(sep="\t").encode("utf-16"),
    "CRLF": csv(lineterminator="\r\n"),
    "CR": csv(lineterminator="\r"),
    "everything quoted": csv(quoting=1),
    "a title": "Baseline survey, wave 1\n\n" + csv(),
    "a padded title": "Baseline survey,,,,,,,\nExported,2024,,,,,,\n,,,,,,,\n" + csv(),
    "blank rows": "\n" + csv().replace("\n", "\n\n  \n,,,,,,,\n", 3) + "\n\n",
    "trailing separators": csv().replace("\n", ",\n"),
    "trailing separators on data rows": csv().replace("\n", ",\n").replace(",\n", "\n", 1),
    "row names from write.csv": csv(index=True),
    "row names from write.table": csv(index=True, sep="\t").removeprefix("\t"),
    "spaces around cells": csv().replace(",", " , "),
    "other spellings of names": csv(CLEAN.rename(columns=lambda n: n.replace("_", " ").title())),
    "another case in one level": csv().replace("Wëst", "WËST", 1),
    **{f"missing as {mark}": csv(na_rep=mark) for mark in ("NA", ".", "#N/A")},
    "treatment as TRUE/FALSE": respelt(w=CLEAN.w.map({0: "FALSE", 1: "TRUE"})),
    "treatment as yes/no": respelt(w=CLEAN.w.map({0: "no", 1: "Yes"})),
    "ids with leading zeros": respelt(school=CLEAN.school.map("{:05}".format)),
    "ids with a point": respelt(school=CLEAN.school.astype(float)),
    "ids above 2^53": respelt(school=CLEAN.school + 2**60),
    "ids above 2^64": respelt(school=[10**22 + school for school in CLEAN.school.tolist()]),
    **{f"dates as {f}": dated(f) for f in ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%d%b%Y")},
    "dates in a time zone": dated("%Y-%m-%dT02:00:00+02:00"),
}


@pytest.fixture
def file(tmp_path):
    def write(content, name="data.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_clean_files_result(form, file):
    assert_same_as_clean(file(FORMS[form]))


def test_gzip_gives_the_clean_files_result(file):
    assert_same_as_clean(file(gzip.compress(csv().encode()), "data.CSV.GZ"))


@pytest.mark.parametrize(
    ("content", "message", "options"),
    [
        (csv().encode("cp1252"), "Line 2 .*encoding='windows-1252'", {"encoding": "windows-1252"}),
        (csv().encode("utf-16-le"), "encoding=", {"encoding": "utf-16le"}),
        (csv() + "Total,16,,,,,,\n", "Row 26 reads 'Total'.*last_row=25", {"last_row": 25}),
        (csv() + "Source: the ministry\n", "Row 26 has 1 field.*last_row=", {"last_row": 25}),
    ],
    ids=["windows", "utf-16 unmarked", "total", "footnote"],
)
def test_a_refusal_names_the_option_that_settles_it(content, message, options, file):
    with pytest.raises(InputError, match=message):
        read_table(file(content))
    assert_same_as_clean(file(content), **options)


@pytest.mark.parametrize(
    ("content", "option", "readings"),
    [
        ("a;x\nu;1.234\nv;12\n", "decimal", {".": 1.234, ",": 1234}),
        ('a,x\nu,"1,234"\nv,12\n', "decimal", {".": 1234, ",": 1.234}),
        ('a,x\n"1,3",1.234\n2,12\n', "decimal", {".": 1.234, ",": 1234}),
        (
            "a,x\nu,01/02/2024\n",
            "date_format",
            {"%d/%m/%Y": pd.Timestamp("2024-02-01"), "%m/%d/%Y": pd.Timestamp("2024-01-02")},
        ),
    ],
)
def test_an_ambiguous_value_is_never_guessed(content, option, readings, file):
    with pytest.raises(InputError, match=f"'x' has .* in row 2.*{option}="):
        read_table(file(content), columns=["x"])
    for choice, value in readings.items():
        assert read_table(file(content), **{option: choice})["x"][0] == value


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows"),
        ("1.5,2\n3,4\n", "Row 1 holds numbers.*header_row="),
        ("a,b\n1,2\n\n3,4,5\n6,7\n", "Row 4 has 3 fields"),
        ("a,b\n1,2,3\n4,5\n6,7\n", "Row 2 has 3 fields"),
        ('a,b\n1,x\n2,"y\n3,z\n4,w\n', "Row 3 opens a quote"),
        ("id,x\n1,1,5\n2,2,5\n", "Row 2 has 3 fields"),
        ("a,b,a\n1,2,3\n", "'a' fits more than one column"),
    ],
)
def test_a_broken_file_is_refused_with_the_place(content, message, file):
    with pytest.raises(InputError, match=f"data.csv.*{message}"):
        read_table(file(content))


def test_messages_point_to_rows_as_a_spreadsheet_shows_them(file):
    path = file('Title\n\nnote,x\n"two\nlines",1\n \n,\nb,oops\nc,3\nd,4\n')
    with pytest.raises(InputError, match="'oops' in row 7"):
        Encoding.fit(read_table(path, columns=["x"], file_rows=True))


def test_two_files_pair_by_position_wherever_their_headers_are(file):
    X = read_table(file("a,b\n1,2\n3,4\n"), file_rows=True)
    Y = read_table(file("Title\ny,z\n5,0\n6,0\n"), file_rows=True)
    assert list(Rows.of(X).numbers(Y["y"], "Y")) == [5, 6]


@pytest.mark.parametrize(
    ("content", "options", "columns"),
    [
        ("a,,c\nx,y,z\n", {}, {"a": ["x"], "column 2": ["y"], "c": ["z"]}),
        (",0,1\n0,.1,.2\n", {}, {"0": [0.1], "1": [0.2]}),
        ("x\n1\n\n2\n\n", {}, {"x": [1, np.nan, 2]}),
        ("Wave,1\na,b\n1,2\n", {"header_row": 2}, {"a": [1], "b": [2]}),
        (
            "a,b\n20200102,202011\n",
            {"date_format": "%Y%m%d"},
            {"a": [pd.Timestamp("2020-01-02")], "b": [202011]},
        ),
    ],
)
def test_small_tables_lose_no_row_and_gain_no_date(content, options, columns, file):
    np.testing.assert_equal(read_table(file(content), **options).to_dict("list"), columns)


def test_a_fault_in_an_unused_column_does_no_harm(file):
    path = file("t0_a,when,dup,dup,t0_b\n1,01/02/2024,x,y,2\n")
    assert read_table(path, columns=["T0_*", None]).to_dict("list") == {"t0_a": [1], "t0_b": [2]}


def test_a_mistyped_column_gets_the_nearest_match(file):
    with pytest.raises(InputError, match=r"no column 'net_incme'\. Did you mean 'net_income'"):
        read_table(file(csv()), columns=["net_incme"])


def test_names_that_differ_only_in_case_must_be_spelt_exactly(file):
    path = file("ab,AB,c[1]\n1,2,3\n")
    assert read_table(path, columns=["AB", "c[1]"]).to_numpy().tolist() == [[2, 3]]
    with pytest.raises(InputError, match="fits more than one column"):
        read_table(path, columns=["Ab"])


def test_ids_stay_distinct_even_when_not_declared(file):
    table = read_table(file(f"a,b\n7,{2**53}\n07,{2**53 + 1}\n007,\n"))
    assert table.nunique().tolist() == [3, 2]


def test_missing_marks_can_be_added_and_taken_away(file):
    path = file("age,score,country\n99,99,NA\n-9.0,-9,ZA\n40,n/a,-9\n")
    table = read_table(path, missing=["-9", "Age=99"], not_missing="NA")
    assert table.isna().to_numpy().tolist() == [[1, 0, 0], [1, 1, 0], [0, 1, 1]]


def test_declared_missing_marks_stay_missing_in_new_data(file):
    table = read_table(file("age,score\n99,99\n40,1\n"), missing=["age=99"])
    encoded = Encoding.fit(table[["age", "score"]]).transform({"age": [99], "score": [99]})
    np.testing.assert_array_equal(encoded, [[np.nan, 99]])


def test_categorical_makes_numbers_levels(file):
    table = read_table(file(csv()), columns=["school"], categorical=["sch*"])
    assert Encoding.fit(table).columns[0].levels == ("2", "9", "10", "100")


@pytest.mark.parametrize(
    "options",
    [{"sep": ";"}, {"decimal": ";"}, {"header_row": 0}, {"separator": "ab"}, {"sheet": 1}],
)
def test_unknown_or_unusable_options_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        Reading.from_dict(options)


def test_text_past_the_limit_is_refused_even_when_compressed(file, monkeypatch):
    monkeypatch.setattr(unpack, "MAX_TEXT_BYTES", 1000)
    with pytest.raises(LimitError, match="Parquet"):
        read_table(file(gzip.compress(b"a,b\n" * 1000), "data.csv.gz"))


def test_too_many_columns_are_refused(file):
    with pytest.raises(LimitError, match="100,001 columns"):
        read_table(file(",".join(f"c{i}" for i in range(100_001))))


def test_mangled_text_gives_a_table_or_one_of_our_errors(file):
    rng, read = np.random.default_rng(0), 0
    pieces = [*',;\t"\n\r .-1e', "", "NA", "é", "1,5", "2020-13-45", "=", "inf", "TRUE"]
    for _ in range(150):
        text = list(csv(CLEAN.head(rng.integers(4))))
        for position in rng.integers(len(text), size=rng.integers(1, 6)):
            text[position] = rng.choice(pieces)
        try:
            table = read_table(file("".join(text)))
            read += len(Encoding.fit(table).transform(table)) == len(table)
        except InputError:
            pass
    assert read > 20
