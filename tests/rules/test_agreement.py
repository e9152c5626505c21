"""apply, explain and the SQL against `predict`, on random rules and awkward rows."""

import math
import sqlite3
import warnings

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from grovr import GrovrWarning, PolicyTree
from grovr.cli.main import main
from grovr.core.levels import with_labels
from grovr.data import Encoding, write_table
from grovr.rules.nodes import Leaf, Split
from rules.databases import open_database

ODD_NAME = 'it\'s "odd" `x`; --'
PLACES = ["Māori", "Straße", "O'Neil", "a\\b", "None", "NA", "=1+1", "x, y", "Ελλάς"]
GRADES = ["low", "mid", "high"]
REGIONS = {1: "West", 2: "East", 7: "North"}
OPINIONS = {1: "Disagree", 5: "Agree"}
ACTIONS = [("control", "treat's"), (0, 1, 2), (False, True), ("01", "02")]


def training_table(rng, n=40):
    def pick(values):
        return pd.Series(rng.permutation(np.resize(np.array(values, dtype=object), n)))

    return pd.DataFrame(
        {
            ODD_NAME: rng.normal(size=n) * 10.0 ** rng.integers(-8, 9, n),
            "age": rng.integers(18, 30, n),
            "urban": rng.random(n) < 0.5,
            "day": pd.Timestamp("1969-12-25") + pd.to_timedelta(rng.integers(0, 15, n), "D"),
            "time": pd.to_datetime(rng.integers(0, 2 * 10**12, n), unit="ms"),
            "place": pick(PLACES),
            "insured": pick(["yes", "no"]),
            "code": pick([1, 2, 10, 0.5]).astype("category"),
            "grade": pd.Categorical(pick(GRADES), GRADES, ordered=True),
            "region": with_labels(pick([*REGIONS]).astype(float), REGIONS, ordered=False),
            "opinion": with_labels(pick([1, 2, 3, 5]).astype(float), OPINIONS, ordered=False),
        }
    )


def random_rule(rng, table):
    encoding = Encoding.fit(table)
    matrix, actions = encoding.transform(table), ACTIONS[rng.integers(len(ACTIONS))]

    def grow(depth):
        if depth == 0:
            return Leaf(int(rng.integers(len(actions))))
        column = encoding.columns[rng.integers(len(encoding.columns))]
        feature = encoding.features.index(column.features[rng.integers(len(column.features))])
        threshold = math.inf if rng.random() < 0.1 else float(rng.choice(matrix[:, feature]))
        return Split(feature, threshold, bool(rng.integers(2)), grow(depth - 1), grow(depth - 1))

    return PolicyTree(grow(3), encoding, actions)


def awkward_rows(rng, table):
    """The training values, so some lie on thresholds, with their neighbours and other spellings."""
    new = table.astype(object)
    numbers = table[ODD_NAME].to_numpy()
    others = {
        ODD_NAME: [*np.nextafter(numbers, np.inf), *np.nextafter(numbers, -np.inf)],
        "time": list(table["time"] + pd.Timedelta(milliseconds=1)),
        "place": [*map(str.upper, PLACES), " māori ", "Ma\u0304ori", "Unheard of", " "],
        "insured": ["YES", "TRUE", "0", "maybe", "NA"],
        "code": [3, 10.0],
        "grade": ["HIGH", "Low ", "top"],
        "region": ["7", "2", "east", "9", "South"],
        "opinion": ["agree", "5", "1", "4"],
    }
    parts = [new, new.copy(), new.copy()]
    for part in parts[1:]:
        for name, values in others.items():
            part[name] = (
                pd.Series(values, dtype=object)
                .sample(len(new), replace=True, random_state=rng)
                .array
            )
    new = pd.concat(parts, ignore_index=True)
    new = new.mask(rng.random(new.shape) < 0.15)
    return new.astype({"region": "str", "opinion": "str", "urban": "boolean"}).infer_objects()


def random_case(seed):
    rng = np.random.default_rng(seed)
    table = training_table(rng)
    return random_rule(rng, table), awkward_rows(rng, table)


@pytest.mark.parametrize("seed", range(25))
def test_apply_and_explain_agree_with_predict_on_every_row(seed, tmp_path):
    rule, new = random_case(seed)
    expected = rule.predict(new).tolist()

    with warnings.catch_warnings(action="ignore", category=GrovrWarning):
        assert rule.apply(new, allow_missing=True).actions.tolist() == expected
    if seed < 3:
        explained = [rule.explain(new, row=row) for row in new.index]
        assert [explanation.action for explanation in explained] == expected
        assert [explanation.leaf for explanation in explained] == rule.leaves(new).tolist()

    rule.save(tmp_path / "rule.json")
    write_table(new, tmp_path / "new.csv")
    paths = [str(tmp_path / name) for name in ("rule.json", "new.csv", "out.parquet")]
    run = CliRunner().invoke(main, ["apply", *paths[:2], "--out", paths[2], "--allow-missing"])
    assert run.exit_code == 0, run.output
    assert pd.read_parquet(paths[2])["action"].tolist() == expected


@pytest.mark.parametrize("seed", range(15))
def test_sql_agrees_with_predict_on_a_typed_table_and_on_one_imported_as_text(seed, database):
    rule, new = random_case(seed)
    expected = rule.predict(new).tolist()
    assert database.actions(rule, new) == expected
    dates = {} if database.dialect == "sqlite" else {"day": new.day, "time": new.time}
    assert database.actions(rule, new.astype("str").fillna("").assign(**dates)) == expected


def test_sql_gives_null_for_a_value_that_predict_refuses():
    table = pd.DataFrame({"age": [1, 2], "urban": [True, False], "day": ["2020-01-01"] * 2})
    root = Split(
        0, 1, True, Split(1, 0, True, Leaf(0), Leaf(1)), Split(2, 0, True, Leaf(0), Leaf(1))
    )
    rule = PolicyTree(root, Encoding.fit(table), ("no", "yes"))
    rows = [("1", "1", ""), ("1 year", "1", ""), ("1", "2", ""), ("2", "1", "45000")]
    with open_database("sqlite") as sqlite:
        found = sqlite.actions(rule, pd.DataFrame(rows, columns=table.columns))
        assert found == ["yes", None, None, None]
        with pytest.raises(sqlite3.OperationalError, match="no such column"):
            sqlite.actions(rule, table.drop(columns="age"))
