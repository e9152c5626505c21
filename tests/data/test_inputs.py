import decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from grovr import GrovrWarning, InputError, InputTypeError
from grovr.core.levels import with_labels
from grovr.data import Encoding
from grovr.data.inputs import Rows


def rows(n=3):
    return Rows.of(np.zeros((n, 1)))


def labelled(codes, labels):
    return with_labels(pd.Series(codes, dtype=float), labels, ordered=False)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pd.Series([1.5, None, 3], dtype="float64[pyarrow]"), [1.5, np.nan, 3]),
        (pd.Series([1, None, 3], dtype="Int8"), [1, np.nan, 3]),
        (pd.Series([10, None, 30], dtype="category"), [10, np.nan, 30]),
        (np.array([2**32 - 1, 0, 1], dtype=np.uint32), [2**32 - 1, 0, 1]),
        (np.array([2**60, -(2**31), 1]), [2**60, -(2**31), 1]),
        (np.ma.array([1, 2, 3], mask=[0, 1, 0]), [1, np.nan, 3]),
        (np.array([1.5, 2, 3], dtype=">f8"), [1.5, 2, 3]),
        (pa.array([1, None, 3]), [1, np.nan, 3]),
        (pa.chunked_array([[True], [None, False]]), [1, np.nan, 0]),
        (pl.Series([1, None, 3]), [1, np.nan, 3]),
        (pd.Series([1, pd.NA, decimal.Decimal("0.1")], dtype=object), [1, np.nan, 0.1]),
        (pd.arrays.SparseArray([0, 0, 2.5]), [0, 0, 2.5]),
        (["0.30000000000000004", " ", "007"], [0.1 + 0.2, np.nan, 7]),
        (["Yes", None, " no"], [1, np.nan, 0]),
        (pd.to_timedelta([36, None, 24], unit="h"), [1.5, np.nan, 1]),
        (labelled([5, None, 1], {1: "poor", 5: "good"}), [5, np.nan, 1]),
    ],
)
def test_numbers_of_any_storage_become_the_same_floats(values, expected):
    numbers = rows().numbers(values, "Y", allow_missing=True)
    assert numbers.dtype == np.float64
    assert_array_equal(numbers, np.array(expected, dtype=float))


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([1, np.inf, 2], "finite numbers, but has inf in row 1"),
        ([1, 2, None], "no value in row 2"),
        (["1.5", "no", "2"], "'no' in row 1"),
        ([1j, 2, 3], "must hold numbers"),
        (pd.to_datetime(["2020-01-01"] * 3), "must hold numbers"),
        ([1, 2], "has 2 rows, but the data have 3"),
        ([[1], [2, 3], [4]], "not a table"),
        (np.zeros((3, 2)), "must be one column"),
    ],
)
def test_what_is_not_a_number_is_refused_with_its_row(values, message):
    with pytest.raises(InputError, match=message):
        rows().numbers(values, "Y")


def test_a_yes_no_outcome_coded_1_2_keeps_its_sign():
    with pytest.warns(GrovrWarning, match="numeric="):
        assert list(rows().numbers(labelled([1, 2, 1], {1: "Yes", 2: "No"}), "Y")) == [1, 0, 1]


def test_a_column_name_in_place_of_values_is_refused():
    with pytest.raises(InputTypeError, match="one value for each row"):
        rows().numbers("y", "Y")


@pytest.mark.parametrize("wrap", [pd.DataFrame, dict])
def test_shuffled_series_are_aligned_on_the_index(wrap):
    X = wrap({"x": pd.Series([0, 1, 2], list("abc"))})
    assert list(Rows.of(X).numbers(pd.Series([3, 1, 2], list("cab")), "Y")) == [1, 2, 3]


def test_arguments_are_aligned_with_each_other_when_the_table_has_no_index():
    aligned = rows()
    aligned.numbers(pd.Series([1, 2, 3], list("abc")), "Y")
    assert list(aligned.treatment(pd.Series([1, 0, 0], list("cab")))) == [0, 0, 1]
    assert list(aligned.index) == list("abc")


@pytest.mark.parametrize("index", [list("abd"), list("aab"), [0, 1, 2]])
def test_an_index_that_does_not_match_is_refused(index):
    with pytest.raises(InputError, match="index of Y does not match"):
        Rows.of(pd.DataFrame({"x": 0}, list("abc"))).numbers(pd.Series([1, 2, 3], index), "Y")


def test_repeated_column_names_are_refused():
    for table in (pd.DataFrame([[1, 2]], columns=[1, "1"]), pa.table([[1], [2]], ["1", "1"])):
        with pytest.raises(InputError, match="more than one column named '1'"):
            Encoding.fit(table)


@pytest.mark.parametrize(
    ("values", "options"),
    [
        ([0, 1, 1], {}),
        ([False, True, True], {"treated": 1}),
        ([" NO", "yes", "Yes "], {}),
        (["0.0", "1.0", "1"], {}),
        ([-1, 1, 1], {"treated": "1"}),
        ([1, 2, 2], {"control": 1.0}),
        (labelled([0, 1, 1], {0: "Waitlist", 1: "Cash"}), {}),
        (labelled([2, 1, 1], {1: "Yes", 2: "No"}), {}),
        (labelled([1, 2, 2], {1: "Waitlist", 2: "Cash"}), {"treated": "cash"}),
        (labelled([1, 2, 2], {1: "Waitlist", 2: "Cash"}), {"treated": "2"}),
    ],
)
def test_treatment_codings_give_the_same_arms(values, options):
    assert list(rows().treatment(values, allow_continuous=True, **options)) == [0, 1, 1]


@pytest.mark.parametrize(
    "values",
    [[-1, 1, 1], [1, 2, 2], list("abb"), labelled([0, 1, 1], {0: "Treated", 1: "Control"})],
)
def test_other_two_valued_treatments_ask_for_the_treated_level(values):
    with pytest.raises(InputError, match="treated="):
        rows().treatment(values, allow_continuous=True)


def test_two_of_three_arms_leave_the_third_out_only_when_allowed():
    options = {"treated": "B", "control": "a"}
    assert_array_equal(rows().treatment(list("abc"), allow_other=True, **options), [0, 1, np.nan])
    with pytest.raises(InputError, match="Keep only the rows"):
        rows().treatment(list("abc"), **options)


def test_a_blank_treatment_or_cluster_is_missing():
    for convert in (rows().treatment, rows().clusters):
        with pytest.raises(InputError, match="missing in 1 rows, first in row 2"):
            convert(["yes", "no", " "])


@pytest.mark.parametrize(
    "ids",
    [
        [10, 2, 9],
        ["10", " 2", "9.0"],
        pd.Categorical(["10", "2", "9"]),
        [2**53 + 2, 2**53, 2**53 + 1],
        [str(10**25 + i) for i in (2, 0, 1)],
        ["7", "007", "07"],
        ["c", "A", "b"],
        labelled([10, 2, 9], {10: "a", 2: "b", 9: "c"}),
    ],
)
def test_cluster_ids_stay_distinct_and_sort_as_numbers(ids):
    assert list(rows().clusters(ids)) == [2, 0, 1]


def test_cluster_ids_that_may_have_merged_are_reported():
    with pytest.raises(InputError, match="may have merged"):
        rows().clusters([1.0, 2.0, 2.0**53])
    with pytest.warns(GrovrWarning, match="letter case"):
        assert list(rows().clusters(["Oak", "oak", "Elm"])) == [1, 1, 0]


@pytest.mark.parametrize(("weights", "message"), [([1, -1, 1], "negative"), ([0, 0, 0], "zero")])
def test_unusable_weights_are_refused(weights, message):
    with pytest.raises(InputError, match=message):
        rows().weights(weights)
