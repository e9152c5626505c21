"""Codes for no answer are refused, and honest zeros, top codes and heavy tails are not."""

import numpy as np
import pandas as pd
import pytest

import grovr
from grovr import GrovrWarning, InputError
from grovr.core.levels import with_labels
from grovr.data import Encoding, declare
from grovr.data.groups import group_labels
from grovr.data.inputs import Rows

HONEST = {
    "normal": lambda r, n: r.normal(size=n),
    "rounded normal": lambda r, n: r.normal(0, r.uniform(1, 40), n).round(),
    "a tail below zero": lambda r, n: r.normal(20, 7, n).round(),
    "earnings with zeros": lambda r, n: r.lognormal(9, 1, n).round() * (r.random(n) < 0.6),
    "zeros far from the rest": lambda r, n: r.normal(1000, 5, n).round() * (r.random(n) < 0.9),
    "top-coded income": lambda r, n: np.minimum(r.lognormal(10.5, 0.8, n).round(), 99_999),
    "top-coded hours": lambda r, n: np.minimum(r.gamma(6, 8, n).round(), 99),
    "top-coded count": lambda r, n: np.minimum(r.poisson(6, n), 9),
    "Pareto": lambda r, n: (10 * r.pareto(1.1, n)).round(),
    "Cauchy": lambda r, n: r.standard_cauchy(n).round(),
    "visits": lambda r, n: r.negative_binomial(0.4, 0.2, n),
    "household size": lambda r, n: 1 + r.poisson(2, n),
    "change": lambda r, n: r.poisson(4, n) - r.poisson(0.3, n),
    "scale about zero": lambda r, n: r.choice([-3, -1, 1, 3], n),
    "marks out of 100": lambda r, n: r.binomial(100, 0.9, n),
}
CODED = {
    "normal": (lambda r, n: r.normal(size=n), [-99]),
    "yes and no": (lambda r, n: r.integers(1, 3, n), [8]),
    "zero and one": (lambda r, n: r.integers(0, 2, n), [9]),
    "five points": (lambda r, n: r.integers(1, 6, n), [8, 9]),
    "five points, negative": (lambda r, n: r.integers(1, 6, n), [-1]),
    "eleven points": (lambda r, n: r.integers(0, 11, n), [77, 88, 99]),
    "age": (lambda r, n: r.integers(18, 66, n), [99]),
    "age, both ends": (lambda r, n: r.integers(18, 90, n), [-9, 998, 999]),
    "eleven points, negative": (lambda r, n: r.integers(0, 11, n), [-9, -8, -1]),
    "earnings": (lambda r, n: r.lognormal(9, 1, n).round(), [-9, -8]),
    "income": (lambda r, n: r.lognormal(10, 0.7, n).round(), [9_999_999]),
    "body mass": (lambda r, n: r.normal(26, 4, n).round(1), [99.9]),
    "a code of its own": (lambda r, n: r.normal(size=n), [-555]),
}


def as_outcome(table):
    return Rows.of(table).numbers(table["y"], "Outcome", allow_missing=True)


def as_covariate(table):
    return Encoding.fit(table).transform(table).ravel()


def labelled(labels, *, others=(), ordered=False):
    codes = pd.Series(np.repeat([*labels, *others], 12), dtype=float)
    return pd.DataFrame({"y": with_labels(codes, labels, ordered=ordered)})


@pytest.mark.parametrize("kind", HONEST)
def test_honest_amounts_pass(kind):
    rng = np.random.default_rng(0)
    for n in np.repeat([200, 1000, 5000], 15):
        values = HONEST[kind](rng, n)
        np.testing.assert_array_equal(as_outcome(pd.DataFrame({"y": values})), values)


@pytest.mark.parametrize("use", [as_outcome, as_covariate])
@pytest.mark.parametrize("kind", CODED)
def test_three_coded_answers_stop_the_analysis_until_an_option_settles_them(kind, use):
    draw, codes = CODED[kind]
    clean = draw(np.random.default_rng(0), 1000).astype(float)
    table = pd.DataFrame({"y": np.append(clean, np.repeat(codes, 3))})
    marks = ",".join(f"y={code}" for code in codes)
    with pytest.raises(InputError, match=f"{codes[0]} in 3 rows.*missing='{marks}'.*numeric="):
        use(table)
    expected = np.append(clean, np.full(3 * len(codes), np.nan))
    np.testing.assert_array_equal(use(declare(table, missing=marks)), expected)
    np.testing.assert_array_equal(use(declare(table, numeric="y").iloc[1:]), table["y"][1:])


def test_a_code_among_rewards_is_refused_but_an_array_is_taken_as_it_is():
    table = pd.DataFrame({"r0": 0.0, "r1": np.append(np.linspace(-2, 2, 50), [-99, -99])})
    with pytest.raises(InputError, match="'r1' has -99 in 2 rows"):
        Rows.of(table).matrix(table, "Gamma")
    assert Rows.of(table).matrix(table.to_numpy(), "Gamma")[0].min() == -99
    assert as_covariate(table.to_numpy()).min() == -99


@pytest.mark.parametrize("label", ["Don’t know", "REFUSED", "Not applicable", "3. DK", "No sabe"])
def test_a_label_for_no_answer_is_refused_wherever_its_code_lies(label):
    table = labelled({1: "Yes", 2: "No", 3: label})
    with pytest.raises(InputError, match=f"3 = .{label}. in 12 rows"):
        as_outcome(table)
    with pytest.warns(GrovrWarning, match="yes as 1"):
        settled = as_outcome(declare(table, missing=label))
    np.testing.assert_array_equal(settled, np.repeat([1, 0, np.nan], 12))


def test_no_answer_may_be_a_category_but_not_a_rank():
    labels = {1: "Poor", 2: "Fair", 3: "Good", 4: "Refused"}
    assert len(Encoding.fit(labelled(labels)).features) == 4
    with pytest.raises(InputError, match="4 = 'Refused'"):
        Encoding.fit(labelled(labels, ordered=True))


def test_a_far_out_label_in_any_language_is_refused_unless_it_is_a_top_code():
    with pytest.raises(InputError, match="50 = 'Ei tiedossa'"):
        as_covariate(labelled({50: "Ei tiedossa"}, others=range(11)))
    assert as_covariate(labelled({50: "50 or more"}, others=range(11))).max() == 50


@pytest.mark.parametrize(
    "labels",
    [{1: "Employed", 2: "Unemployed"}, {1: "Yes", 2: "No", 3: "Maybe"}, {1: "Sí", 2: "No"}],
)
def test_labels_that_leave_the_direction_open_are_refused(labels):
    with pytest.raises(InputError, match="higher code may not mean more"):
        as_outcome(labelled(labels))
    assert set(as_outcome(declare(labelled(labels), numeric="y"))) == set(labels)


@pytest.mark.parametrize(
    "labels", [{0: "Unemployed", 1: "Employed"}, {1: "Poor", 2: "Fair", 3: "Not bad"}]
)
def test_labels_of_a_scale_pass(labels):
    assert set(as_outcome(labelled(labels))) == set(labels)


@pytest.mark.parametrize(
    ("name", "codes"),
    [
        ("ethnicity", range(5, 23)),
        ("q7", range(1, 15)),
        ("q7", [10 * a + b for a in range(1, 7) for b in (1, 2)]),
    ],
)
def test_an_attribute_with_many_codes_is_not_cut_into_quartiles(name, codes):
    table = pd.DataFrame({name: np.repeat(codes, 20)})
    with pytest.raises(InputError, match=r"may be codes for groups.*categorical=.*numeric="):
        group_labels(table[name])
    assert group_labels(declare(table, categorical=name)[name]).nunique() == len(codes)
    assert group_labels(declare(table, numeric=name)[name]).nunique() == 4
    assert group_labels(table[name], bands=[12]).nunique() == 2


@pytest.mark.parametrize(("name", "values"), [("child_age", range(18)), ("q3", range(18, 80))])
def test_an_attribute_that_is_an_amount_is_banded_but_not_with_a_code_in_it(name, values):
    assert group_labels(pd.Series(np.repeat(values, 9), name=name)).nunique() == 4
    with pytest.raises(InputError, match="-99 in 9 rows"):
        group_labels(pd.Series(np.repeat([-99, *values], 9), name=name))


def test_a_code_among_nexiss_candidates_is_not_an_amount():
    rng = np.random.default_rng(0)
    Z = pd.DataFrame({"age": rng.integers(18, 80, 300), "pay": rng.lognormal(size=300)})
    Z.loc[:4, "pay"], Z.loc[5, "pay"] = -99, np.nan
    with pytest.raises(InputError, match="'pay' has -99 in 5 rows"):
        grovr.nexis(Z, scores=rng.normal(size=300))
