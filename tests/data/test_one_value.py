"""One value means the same in every format, and two values stay two."""

import json

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from numpy.testing import assert_array_equal

from grovr import GrovrWarning, InputError
from grovr.data import Encoding, declare, read_table
from grovr.data.column import MISSING, UNSEEN, Column
from grovr.data.inputs import Rows

TENTHS = np.arange(11) / 10
FORMAT_1 = {"name": "x", "kind": "number", "levels": [], "has_missing": False, "labels": []}


def saved(encoding):
    return Encoding.from_dict(json.loads(json.dumps(encoding.to_dict())))


def storages(values):
    single = values.astype(np.float32)
    return [pd.DataFrame({"x": x}) for x in (values, single, single.astype(np.float64))]


def test_statas_floats_give_the_matrix_of_the_numbers_that_were_typed(tmp_path):
    table = pd.DataFrame({"x": [*TENTHS, 12345.67, -0.003]})
    table.astype("float32").to_stata(tmp_path / "a.dta", write_index=False)
    stata = read_table(tmp_path / "a.dta")
    assert_array_equal(Encoding.fit(stata).transform(stata), table)
    assert_array_equal(Encoding.fit(table).transform(stata), table)


@pytest.mark.parametrize(
    "values", [TENTHS, np.arange(30) / 3, np.random.default_rng(0).normal(0, 50, 40)]
)
def test_every_cut_off_splits_the_rows_alike_in_single_and_double_precision(values):
    for fitted in storages(values):
        encoding = saved(Encoding.fit(fitted))
        for value, cutoff in zip(values, encoding.transform(fitted).ravel(), strict=True):
            bound, twin = encoding.columns[0].at_most(cutoff)
            for new in storages(values):
                encoded = encoding.transform(new, cutoffs={"x": [cutoff]}).ravel()
                assert_array_equal(encoded <= cutoff, values <= value)
                stored = new["x"].to_numpy(np.float64)
                assert_array_equal((stored <= bound) | (stored == twin), values <= value)


def test_doubles_that_differ_in_the_eighth_digit_stay_apart():
    table = pd.DataFrame({"x": [300_000.11, 300_000.12, 20_000_003, 20_000_004]})
    encoded = Encoding.fit(table).transform(table, cutoffs={"x": [300_000.11, 20_000_003]})
    assert_array_equal(encoded, table)


def test_arrays_and_format_1_columns_take_numbers_and_marks_as_they_are_stored():
    single = TENTHS.astype(np.float32)[:, None]
    assert_array_equal(Encoding.fit(single).transform(single), single)
    old = Encoding.from_dict({"columns": [FORMAT_1]})
    assert_array_equal(old.transform({"x": single.ravel()}, cutoffs={"x": [0.1]}), single)
    words = FORMAT_1 | {"kind": "category", "levels": ["a", "b"], "missing_marks": ["Refused"]}
    (column,) = Encoding.from_dict({"columns": [words]}).columns
    assert list(column.level_codes(pd.Series(["Refused", "refused", "B"]))) == [MISSING, UNSEEN, 1]


def test_a_level_or_mark_is_found_in_single_precision_and_in_fixed_decimals():
    (column,) = Encoding.fit({"x": [0.1, 0.5]}, categorical="x").columns
    for new in (pd.Series([0.1, 0.5], dtype="float32"), pd.Series(["0.10", "0.50"])):
        assert list(column.level_codes(new)) == [0, 1]
    table = pd.DataFrame({"x": [1, 99.9]}, dtype="float32")
    assert declare(table, missing=99.9)["x"].isna().tolist() == [False, True]


@pytest.mark.parametrize("span", [{"lo": 900, "hi": 1000}, {"lo": 900, "hi": np.inf}])
def test_a_model_remembers_a_wide_range_of_missing_codes(span, tmp_path):
    pyreadstat.write_sav(
        pd.DataFrame({"age": [20, 30, 999], "job": [1, 2, 950]}),
        tmp_path / "a.sav",
        missing_ranges={"age": [span], "job": [span]},
        variable_value_labels={"job": {1: "Clerk", 2: "Driver"}},
    )
    encoding = saved(Encoding.fit(read_table(tmp_path / "a.sav")))
    new = {"age": [899, 900, 977.5], "job": ["2", "901", "1000.00"]}
    assert_array_equal(encoding.transform(new), [[899, 1], [np.nan] * 2, [np.nan] * 2])


def test_a_word_that_means_missing_does_so_in_any_case_here_and_in_new_data():
    table = declare({"n": ["1", "Refused", "2"], "t": ["a", "REFUSED", "b"]}, missing="refused")
    assert table.isna().sum().tolist() == [1, 1]
    assert np.isnan(
        saved(Encoding.fit(table)).transform({"n": ["reFused"], "t": ["Refused"]})
    ).all()


def test_a_mark_that_no_cell_holds_is_never_passed_over():
    table = {"n": ["1", "Don’t know", "2"]}
    with pytest.raises(InputError, match="Did you mean 'Don’t know'"):
        declare(table, missing="Don't know")
    with pytest.warns(GrovrWarning, match="No cell holds the missing mark 'n=-99'"):
        declare(table, missing="n=-99")


def spelt(**counts):
    return pd.DataFrame({"x": np.repeat(list(counts), list(counts.values()))})


@pytest.mark.parametrize(
    ("table", "options", "levels"),
    [
        (spelt(AA=90, Aa=9, aa=1), {}, ("AA", "Aa", "aa")),
        (spelt(AA=9, aa=9, B=9), {"categorical": "x"}, ("AA", "aa", "B")),
        (spelt(AA=9, aa=8, B=9), {"ignore_case": "x"}, ("AA", "B")),
        (spelt(Polish=9, polish=9), {"case_sensitive": "x"}, ("Polish", "polish")),
        (spelt(North=9, NORTH=8, north=8, East=9), {"categorical": "x"}, ("East", "North")),
        (spelt(M=9, m=8, F=9), {}, ("F", "M")),
        (spelt(NY=98, ny=2, NJ=50), {}, ("NJ", "NY")),
        (spelt(AA=9, Aa=9, aa=9), {"missing": "aa"}, ("AA", "Aa")),
    ],
)
def test_levels_that_differ_by_case_merge_only_where_that_is_a_slip(table, options, levels):
    table = declare(table, **options)
    (column,) = saved(Encoding.fit(table)).columns
    assert column.levels == levels
    assert list(column.level_codes(pd.Series(levels))) == list(range(len(levels)))


def test_case_in_doubt_is_refused_for_levels_and_cluster_ids_alike():
    table = spelt(aB3=5, Ab3=5, cD4=5)
    for use in (Encoding.fit, lambda table: Rows.of(table).clusters(table["x"])):
        with pytest.raises(InputError, match=r"'aB3', 'Ab3'.*case_sensitive=.*ignore_case="):
            use(table)
    for option, count in [("case_sensitive", 3), ("ignore_case", 2)]:
        assert len(set(Rows.of(table).clusters(declare(table, **{option: "x"})["x"]))) == count


def test_an_arm_is_chosen_by_its_exact_spelling():
    table = spelt(A=1, a=1)
    assert list(Rows.of(table).treatment(table["x"], treated="a")) == [0, 1]


def test_a_column_knows_its_rare_levels_but_does_not_save_them_as_such():
    encoding = Encoding.fit(spelt(clerk=10, keeper=9))
    assert encoding.columns[0].rare == ("keeper",)
    assert saved(encoding).columns[0].rare == ()
    assert Column.of("x", pd.Series([0, 1, np.nan])).binary
    assert not Column.of("x", pd.Series([0, 1, 2])).binary
