"""What a saved rule holds, and which rule a study's file gives."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from grovr import GrovrWarning, InputError, PolicyTree, load_rule
from grovr.cli.main import main
from grovr.core.files import write_json
from grovr.core.levels import with_labels
from grovr.data import Encoding
from grovr.rules.nodes import Leaf, Split
from grovr.rules.tree import study_rule

ARMS = ("control", "treated")


def stump(table, feature, threshold=0.0, missing_left=False):
    encoding = Encoding.fit(table)
    root = Split(encoding.feature_names.index(feature), threshold, missing_left, Leaf(0), Leaf(1))
    return PolicyTree(root, encoding, ARMS)


@pytest.mark.parametrize("common", [["clerk"], ["clerk", "driver"], ["clerk", "driver", "NA"]])
@pytest.mark.parametrize("rare", [["astronaut"], ["astronaut", "zookeeper"]])
@pytest.mark.parametrize("labelled", [False, True])
def test_a_saved_rule_names_no_rare_level_or_unused_column_and_acts_the_same(
    common, rare, labelled, tmp_path
):
    jobs = pd.Series([*np.repeat(common, 10), *np.repeat(rare, 9), None])
    codes = {job: code for code, job in enumerate([*rare, *common], 1)}
    if labelled:
        jobs = with_labels(jobs.map(codes), {c: job for job, c in codes.items()}, ordered=False)
    table = pd.DataFrame({"hiv_status": np.resize(["positive", "negative"], len(jobs))})
    rule = stump(table.assign(job=jobs), "job=clerk")
    rule.save(tmp_path / "rule.json")
    saved, loaded = (tmp_path / "rule.json").read_text(), load_rule(tmp_path / "rule.json")
    assert not [word for word in (*rare, "hiv", "positive") if word in saved]
    new = pd.DataFrame({"job": [*codes, *map(str, codes.values()), "CLERK", "new", None]})
    pd.testing.assert_series_equal(loaded.predict(new), rule.predict(new))
    assert loaded.describe() == rule.describe()
    assert loaded.to_dict() == json.loads(saved)


def test_a_rule_fitted_on_an_array_still_takes_the_whole_array():
    matrix = np.random.default_rng(0).normal(size=(50, 4))
    rule = stump(matrix, "X3")
    loaded = PolicyTree.from_dict(rule.to_dict())
    assert loaded.predict(matrix).tolist() == rule.predict(matrix).tolist()
    pd.testing.assert_frame_equal(loaded.r_matrix(matrix), rule.r_matrix(matrix))


@pytest.fixture
def saved(tmp_path):
    """A study's file for each verdict, whose best tree treats the older of two people."""
    table = pd.DataFrame({"age": [30, 60]})
    table.to_csv(tmp_path / "people.csv", index=False)
    best = stump(table, "age", 40)

    def save(verdict):
        leaves = {"treat_all": Leaf(1), "treat_none": Leaf(0), "lottery": Leaf(1, 0.5)}
        rules = {name: PolicyTree(leaf, best.encoding, ARMS) for name, leaf in leaves.items()}
        recommended = (rules | {"target": best}).get(verdict)
        content = study_rule("y", verdict, recommended and recommended.to_dict(), best.to_dict())
        write_json(content, tmp_path / "rule.json")
        return tmp_path / "rule.json", table

    return save


@pytest.mark.parametrize(
    ("verdict", "chances"),
    [("target", [0, 1]), ("treat_all", [1, 1]), ("treat_none", [0, 0]), ("lottery", [0.5, 0.5])],
)
@pytest.mark.filterwarnings("error")
def test_a_studys_file_gives_what_the_study_recommends(saved, verdict, chances):
    path, table = saved(verdict)
    assert load_rule(path).chances(table).treated.tolist() == chances


@pytest.mark.parametrize("verdict", ["treat_all", "inconclusive"])
def test_an_unrecommended_tree_is_given_only_by_name_and_with_a_warning(saved, verdict):
    path, table = saved(verdict)
    with pytest.warns(GrovrWarning, match="did not recommend"):
        assert load_rule(path, unrecommended=True).predict(table).tolist() == list(ARMS)


def test_an_inconclusive_study_allocates_nothing(saved):
    path, _ = saved("inconclusive")
    with pytest.raises(InputError, match="recommends no rule"):
        load_rule(path)
    command = ["apply", str(path), str(path.with_name("people.csv"))]
    refused, named = (
        CliRunner().invoke(main, command + more) for more in ([], ["--unrecommended"])
    )
    assert (refused.exit_code, refused.stdout) == (2, "") and "--unrecommended" in refused.stderr
    assert named.stdout.split() == ["age,action", "30,control", "60,treated"]
