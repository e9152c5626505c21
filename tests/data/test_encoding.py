import datetime
import json
from types import SimpleNamespace

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from grovr import InputError, InputTypeError, LimitError
from grovr.core.levels import with_labels
from grovr.data import Encoding

TABLE = pd.DataFrame(
    {
        "age": [30.5, np.nan, 41],
        "urban": pd.array([True, False, None]),
        "joined": pd.to_datetime(["1970-01-02", None, "1969-12-31"]),
        "iwi": ["Māori", None, "None"],
        "site": ["b", "C", "a"],
    }
)
MATRIX = [
    [30.5, 1, 1, 0, 0, 1, 0],
    [np.nan, 0, np.nan, np.nan, 0, 0, 1],
    [41, np.nan, -1, 1, 1, 0, 0],
]


def encoded(table, **options):
    return Encoding.fit(table, **options).transform(table)


def labelled(codes, labels):
    return pd.DataFrame({"x": with_labels(pd.Series(codes, dtype=float), labels, ordered=False)})


@pytest.mark.parametrize(
    "store",
    [
        lambda t: t,
        lambda t: t.astype(object),
        lambda t: t.astype("str"),
        lambda t: t.convert_dtypes(dtype_backend="pyarrow"),
        lambda t: t.assign(site=pd.Categorical(t.site, ["unused", "C", "b", "a"])),
        lambda t: t.assign(joined=t.joined.dt.tz_localize("UTC").dt.tz_convert("Pacific/Auckland")),
        lambda t: t.assign(joined=[datetime.date(1970, 1, 2), None, datetime.date(1969, 12, 31)]),
        lambda t: t.to_numpy(),
        pa.table,
        pl.from_pandas,
        lambda t: pl.from_pandas(t).cast({"site": pl.Categorical, "joined": pl.Date}),
    ],
)
def test_one_table_in_any_storage_gives_one_matrix(store):
    assert_array_equal(encoded(store(TABLE.copy())), MATRIX)


def test_new_data_are_matched_by_name_whatever_the_order_case_or_spacing():
    new = TABLE.iloc[:, ::-1].assign(site=[" B", "c", "A "], other=1).rename(columns=str.upper)
    assert_array_equal(Encoding.fit(TABLE).transform(new), MATRIX)


def test_an_absent_column_is_named_and_no_other_stands_in_for_it():
    with pytest.raises(InputError, match=r"uses: 'age'\. Did you mean 'ages'"):
        Encoding.fit(TABLE).transform(TABLE.rename(columns={"age": "ages"}))
    with pytest.raises(InputError, match="uses: 'X'"):
        Encoding.fit({"x": [1], "X": [2]}).transform({"x": [1]})


def test_masked_and_structured_arrays_keep_their_mask_and_names():
    masked = np.ma.array([[1, 2], [3, 4]], mask=[[0, 1], [0, 0]])
    assert_array_equal(encoded(masked), [[1, np.nan], [3, 4]])
    structured = np.array([(1, 2.5)], dtype=[("a", int), ("b", float)])
    assert Encoding.fit(structured).feature_names == ["a", "b"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (["1.5", "2", "refused", "4"], "like numbers, but has 'refused' in row 2"),
        ([1.5, 2, "?", 4], r"like numbers, but has '\?' in row 2"),
        (["1,5", "2,5", "n.d."], "like numbers, but has 'n.d.' in row 2"),
        (["$5", "$7", "$5"], r"like numbers, but has '\$5' in row 0"),
        (["<LOD"] * 100 + [str(i / 7) for i in range(20)], "like numbers, but has '<LOD' in row 0"),
        ([f"{i} kg" for i in range(20)] * 10, "like numbers, but has '0 kg' in row 0"),
        (["2020-01-01", "soon", "2020-02-01"], "like dates, but has 'soon' in row 1"),
        (["01/02/2020", "03/04/2020"], "like dates.*date_format="),
        ([f"P{i}" for i in range(30)], "like an id.*'P0' in row 0"),
        ([f"{i:05}" for i in range(200)] * 5, "like an id"),
    ],
)
def test_misleading_text_is_refused_unless_declared_categorical(values, message):
    with pytest.raises(InputError, match=f"Column 'x' looks {message}.*categorical="):
        Encoding.fit({"x": values})
    (column,) = Encoding.fit({"x": values}, categorical=["x"]).columns
    assert (column.kind, len(column.levels)) == ("category", len(set(values)))


@pytest.mark.parametrize("values", [[np.nan] * 2, [None, " "], pd.Categorical(["", None])])
def test_a_column_with_no_values_is_refused(values):
    with pytest.raises(InputError, match="'x' is missing in every row"):
        Encoding.fit({"x": values})


def test_bands_are_categories_and_lists_are_refused():
    assert Encoding.fit({"x": ["<18", "18-64", "65+"]}).columns[0].kind == "category"
    with pytest.raises(InputTypeError, match="one number, date or word"):
        Encoding.fit({"x": [[1], [2]]})


def test_even_a_declared_category_has_a_limit():
    with pytest.raises(LimitError, match="1,001 levels"):
        Encoding.fit({"x": range(1001)}, categorical="x")


@pytest.mark.parametrize(
    ("column", "values", "message"),
    [("age", "old", "numbers"), ("urban", 2, "true or false"), ("joined", 45000, "dates")],
)
def test_new_values_of_another_kind_are_refused(column, values, message):
    with pytest.raises(InputError, match=f"'{column}' must .*{message}, but has .* in row 0"):
        Encoding.fit(TABLE).transform(TABLE.assign(**{column: values}))


def test_an_ordered_category_is_its_rank():
    grade = pd.Categorical(["high", "low", None], ["low", "mid", "high"], ordered=True)
    encoding = Encoding.fit({"x": grade})
    new = {"x": ["MID", "high", "other"]}
    assert_array_equal(encoding.transform(new).ravel(), [1, 2, np.nan])


@pytest.mark.parametrize(
    ("labels", "words"),
    [
        ({1: "West", 2: "East", 3: "North"}, ["west", "East", "North"]),
        ({1: "Disagree", 3: "Agree"}, ["disagree", "2", "Agree"]),
        ({1: "0", 2: "1", 3: "2+"}, ["0", "1", "2+"]),
    ],
)
def test_a_saved_labelled_column_accepts_codes_or_labels(labels, words):
    table = labelled([1, 2, 3], labels)
    encoding = Encoding.from_dict(json.loads(json.dumps(Encoding.fit(table).to_dict())))
    assert encoding == Encoding.fit(table)
    for new in (words, [1, 2, 3], ["1", "2.0", "3"]):
        assert_array_equal(encoding.transform({"x": new}), encoded(table))


def test_labels_that_are_other_codes_are_never_guessed_at():
    encoding = Encoding.fit(labelled([1, 2, 3], {1: "0", 2: "1", 3: "2+"}))
    with pytest.raises(InputError, match="could hold codes or value labels"):
        encoding.transform({"x": [1, 1]})


@pytest.mark.parametrize("categorical", [(), ["x"]])
def test_a_model_fitted_on_codes_accepts_a_labelled_column(categorical):
    encoding = Encoding.fit({"x": [1, 2, 3]}, categorical=categorical)
    new = labelled([1, 2, 3], {1: "West", 2: "East", 3: "North"})
    assert_array_equal(encoding.transform(new), encoding.transform({"x": [1, 2, 3]}))


def test_describe_says_how_each_column_was_understood():
    assert Encoding.fit(TABLE).describe(TABLE).T.to_dict("list") == {
        "age": ["number", 1, 1, "numbers from 30.5 to 41"],
        "urban": ["boolean", 1, 1, "true or false, 50% true"],
        "joined": ["date", 1, 1, "dates from 1969-12-31 to 1970-01-02"],
        "iwi": ["category", 1, 1, "2 categories: 'Māori', 'None'"],
        "site": ["category", 0, 3, "3 categories: 'a', 'b', 'C'"],
    }


def test_a_matrix_larger_than_the_free_memory_is_refused(monkeypatch):
    table = pd.DataFrame({"town": pd.Categorical(np.arange(100_000) % 1000)})
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=5e8))
    with pytest.raises(InputError, match=r"needs 0\.8 GB of memory, and 0\.5 GB is available"):
        Encoding.fit(table).transform(table)
