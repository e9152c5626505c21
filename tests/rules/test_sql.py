"""SQL against `predict`, on the values that databases store in ways of their own."""

import unicodedata
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from grovr import InputError, PolicyTree
from grovr.data import Encoding, read_table
from grovr.rules.nodes import Leaf, Split

ARMS = ("control", "treated")


def stump(encoding, feature=0, threshold=0.0, missing_left=True):
    return PolicyTree(Split(feature, threshold, missing_left, Leaf(0), Leaf(1)), encoding, ARMS)


def level_rules(levels):
    """For each level, the rule that treats it alone."""
    encoding = Encoding.fit(pd.DataFrame({"x": pd.Categorical(np.repeat(levels, 12))}))
    return {f.level: stump(encoding, i) for i, f in enumerate(encoding.features)}


def treated(database, rule, values, kind="TEXT"):
    table = pd.DataFrame({"x": values})
    found = database.actions(rule, table, {"x": kind})
    assert found == rule.predict(table).tolist()
    return [value for value, action in zip(values, found, strict=True) if action == "treated"]


@pytest.mark.parametrize("kind", ["TEXT", "DECIMAL(7, 2)", "REAL", "DOUBLE PRECISION"])
@pytest.mark.parametrize("categorical", [(), ("x",)])
def test_missing_codes_and_ranges_are_missing_however_they_are_stored(
    database, tmp_path, kind, categorical
):
    pd.DataFrame({"x": [1, 2, 3, -99, 950] * 12}).to_csv(tmp_path / "a.csv", index=False)
    table = read_table(tmp_path / "a.csv", missing=["-99", "900..1000"], categorical=categorical)
    rule = stump(Encoding.fit(table), threshold=np.inf, missing_left=False)
    missing = ["-99.00", "-99", "900.00", "999.50", "1000"]
    assert (
        treated(database, rule, ["1.00", "-98.00", "899.99", "1000.01", *missing], kind) == missing
    )


@pytest.mark.parametrize("kind", ["TEXT", "DECIMAL(6, 2)", "REAL", "DOUBLE PRECISION"])
def test_numeric_levels_are_known_in_fixed_decimal_columns(database, kind):
    rules, stored = level_rules([0.1, 0.5, 2, 20]), ["0.10", "0.50", "2.00", "20.00", "200.00"]
    for rule, value in zip(rules.values(), stored, strict=False):
        assert treated(database, rule, stored, kind) == [value]


def test_a_trailing_zero_that_makes_another_level_is_kept(database):
    rules, stored = level_rules(["1.1", "1.10", "V2"]), ["1.1", "1.10", "01.1"]
    assert treated(database, rules["1.1"], stored) == ["1.1"]
    assert treated(database, rules["1.10"], stored) == ["1.10"]


@pytest.mark.parametrize("learnt_as", [np.float64, np.float32])
@pytest.mark.parametrize("kind", ["REAL", "DOUBLE PRECISION", "DECIMAL(9, 4)", "TEXT"])
def test_a_value_at_the_cut_off_goes_left_in_any_precision(database, learnt_as, kind):
    values = [0.1, 0.3, 0.7, 1.1, 40.3, 40.3001]
    encoding = Encoding.fit(pd.DataFrame({"x": np.array(values, learnt_as)}))
    for position, cut in enumerate(values):
        assert treated(database, stump(encoding, 0, cut), values, kind) == values[position + 1 :]


def test_letters_beyond_ascii_match_in_any_case_and_composition(database):
    levels = [
        "Strasse",
        "Fuß",
        "İzmir",
        "Izmir",
        "Ελλάς",
        "Việt",
        "µg",
        "fish",
        "Åre",
        "서울",
        "Да",
    ]
    forms = [str.upper, str.lower, str.title, str.casefold, lambda text: f"\u3000{text}\u2009"]
    spelt = [form(level) for level in levels for form in forms]
    spelt += [unicodedata.normalize("NFD", text) for text in spelt]
    spelt += ["Straße", "STRAẞE", "ﬁſh", "\u212bre", "Viê\u0323t", "ızmir", "Are", "Viet", "Ελλας"]
    found = {level: treated(database, rule, spelt) for level, rule in level_rules(levels).items()}
    assert all(len(matched) >= 2 * len(forms) for matched in found.values())
    assert {"Straße", "STRAẞE"} <= set(found["Strasse"]) and "Viê\u0323t" in found["Việt"]


def test_levels_that_differ_by_case_on_purpose_stay_apart(database):
    ignoring_case = {"postgresql": "TEXT"}.get(database.dialect, "TEXT COLLATE NOCASE")
    for level, rule in level_rules(["AA", "Aa", "aa"]).items():
        assert treated(database, rule, ["AA", "Aa", "aa", "aA"], ignoring_case) == [level]


def test_a_stored_nan_is_missing_and_a_boolean_is_0_or_1(database):
    encoding = Encoding.fit(pd.DataFrame({"x": [0, 1]}))
    rule, table = stump(encoding), pd.DataFrame({"x": ["NaN", "1"]})
    assert database.actions(rule, table, {"x": "DOUBLE PRECISION"}) == list(ARMS)
    assert database.actions(rule, pd.DataFrame({"x": [False, True]})) == list(ARMS)


def test_a_users_text_stays_text(database):
    name, level = 'a"; DROP TABLE people; --\n*/`', "it's\n\\'); DROP TABLE people; --"
    table = pd.DataFrame({name: ["a", level]})
    rule = replace(stump(Encoding.fit(table)), actions=("no'\n", "yes\\"))
    assert database.actions(rule, table) == list(rule.actions)


@pytest.mark.parametrize("places", [None, 0, 25, 70, 500])
@pytest.mark.parametrize("ids", ["text", "whole", "decimal"])
def test_lots_are_drawn_as_in_python(database, places, ids):
    numbers = np.arange(120) * 10
    spelt = {"text": [f" Ö{n:04}😀" for n in numbers], "whole": numbers, "decimal": numbers * 1.0}
    table = pd.DataFrame({"x": numbers % 50, "state": spelt[ids]})
    low = Split(0, 10, True, Leaf(0), Leaf(1, 0.0, 3))
    high = Split(0, 30, True, Leaf(1, 0.4, 2), Leaf(2, 0.5, 1, otherwise=1))
    rule = PolicyTree(Split(0, 20, True, low, high), Encoding.fit(table[["x"]]), ("no", "a", "b"))
    draw = {"seed": 2026, "places": places, "draw_by": "state"}
    assert database.actions(rule, table, **draw) == rule.predict(table, **draw).tolist()


def test_a_lottery_needs_ids_and_a_row_without_one_gets_no_action(database):
    table = pd.DataFrame({"x": [1, 2, 3], "id": ["a", None, " "]})
    rule = PolicyTree(Leaf(1, 0.5), Encoding.fit(table[["x"]]), ARMS)
    assert database.actions(rule, table, draw_by="id")[1:] == [None, None]
    with pytest.raises(InputError, match="needs ids"):
        rule.to_sql()
