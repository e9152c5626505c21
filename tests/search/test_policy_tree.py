"""`policy_tree` and `grovr tree`, as a user meets them."""

import json
import os
import signal
import subprocess
import sys
import threading

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.policy.fit import choose_engine
from grovr.policy.search import Searcher


@pytest.fixture
def people():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"age": rng.integers(18, 80, 300), "income": rng.normal(size=300)})
    frame["area"] = rng.choice(["city", "town", "rural"], 300)
    frame["group"] = np.where(frame["age"] + rng.normal(0, 15, 300) > 50, "a", "b")
    frame.loc[::7, "income"] = np.nan
    frame["usual"] = 0.0
    frame["coach"] = np.where((frame["age"] > 50) & (frame["area"] != "town"), 1.0, -1.0)
    return frame


COVARIATES, REWARDS = ["age", "income", "area"], ["usual", "coach"]


@pytest.mark.parametrize("engine", ["r", "native"])
def test_a_planted_rule_is_found_with_rewards_matched_by_index(people, engine):
    tree = grovr.policy_tree(people[COVARIATES], people[REWARDS][::-1], engine=engine)
    assert (tree.engine, tree.exact, set(tree.variables)) == (engine, True, {"age", "area"})
    assert ((tree.predict(people) == "coach") == (people["coach"] > 0)).all()
    assert tree.reward == pytest.approx((people["coach"] > 0).mean())


@pytest.mark.parametrize("fit", [grovr.policy_tree, grovr.hybrid_policy_tree])
def test_engines_agree_with_weights_and_missing_values(people, fit):
    rng = np.random.default_rng(2)
    options = {"sample_weights": rng.choice([0, 1, 2.5], 300), "min_node_size": 8}
    X, Gamma = people[COVARIATES], rng.normal(size=(300, 3))
    in_r, native = (fit(X, Gamma, engine=engine, **options) for engine in ("r", "native"))
    counted = X[options["sample_weights"] > 0]
    assert native.predict(counted).equals(in_r.predict(counted))
    assert native.reward == pytest.approx(in_r.reward, abs=1e-12)


@pytest.mark.parametrize("engine", ["r", "native"])
@pytest.mark.parametrize(("cut", "action"), [(2, 1), (7, 0)])
def test_an_unseen_missing_value_goes_with_most_rows(engine, cut, action):
    x = np.arange(10.0)
    tree = grovr.policy_tree(x, np.column_stack([x <= cut, x > cut]), engine=engine)
    assert tree.root.threshold == cut
    assert tree.predict(np.array([np.nan])).item() == action


def test_missing_is_told_apart_from_infinite():
    x = np.array([np.nan, -np.inf, 0, np.inf])
    tree = grovr.policy_tree(x, [[0, 1], [1, 0], [1, 0], [1, 0]], depth=1, engine="native")
    assert tree.predict(x).tolist() == [1, 0, 0, 0]


def test_auto_goes_by_size_and_options():
    small, large = np.empty((500, 5)), np.empty((5000, 10))
    assert choose_engine("auto", small, 2, False) == "r"
    assert choose_engine("auto", small, 3, False) == "native"
    assert choose_engine("auto", small, 2, True) == "native"
    assert choose_engine("auto", large, 2, False) == "native"
    assert choose_engine("auto", large, 2, False, split_step=10) == "r"


def test_a_step_between_thresholds_is_labelled_approximate(people):
    tree = grovr.policy_tree(people[COVARIATES], people[REWARDS], split_step=20)
    assert (tree.engine, tree.exact) == ("r", False)


def test_the_gap_is_capped_without_the_rule_reading_the_attribute(people):
    def gap(**caps):
        tree = grovr.policy_tree(people[COVARIATES], people[REWARDS], control="usual", **caps)
        return np.ptp((tree.predict(people[COVARIATES]) == "coach").groupby(people["group"]).mean())

    assert gap(max_gap=0.1, protected=people["group"][::-1]) <= 0.1 < gap()


@pytest.mark.parametrize(
    ("names", "control"), [(["Treated", "Control"], None), (["coach", "usual"], "USUAL")]
)
def test_a_budget_caps_the_treatment_wherever_its_column_is(people, names, control):
    Gamma = people[["coach", "usual"]].set_axis(names, axis=1)
    tree = grovr.policy_tree(people[COVARIATES], Gamma, max_share=0.2, control=control)
    assert 0.1 < (tree.predict(people) == names[0]).mean() <= 0.2
    assert grovr.policy_tree(people[COVARIATES], Gamma, engine="native").actions == tuple(names)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"depth": 4}, "hybrid_policy_tree"),
        ({"depth": 3, "max_share": 0.5}, "works to depth 2"),
        ({"max_share": 30}, "at most 1"),
        ({"max_gap": 0.1}, "go together"),
        ({"max_share": 0.5, "engine": "r"}, "native engine"),
        ({"split_step": 2, "engine": "native"}, "Only policytree"),
        ({"min_node_size": 0}, "at least 1"),
        ({"threads": 0}, "at least 1"),
        ({"max_gap": 0.1, "protected": pd.Series(range(300), name="age")}, "both protected"),
    ],
)
def test_wrong_options_are_refused(people, options, message):
    with pytest.raises(grovr.InputError, match=message):
        grovr.policy_tree(people[COVARIATES], people[REWARDS], control="usual", **options)


def test_hours_are_refused_but_the_same_shape_with_few_values_is_not():
    rng = np.random.default_rng(3)
    X, Gamma = rng.normal(size=(200_000, 20)), rng.normal(size=(200_000, 2))
    with pytest.raises(grovr.LimitError, match=r"hours.*hybrid_policy_tree.*force=True"):
        grovr.policy_tree(X, Gamma, depth=3)
    with pytest.raises(grovr.LimitError, match="native"):
        grovr.policy_tree(X, Gamma, engine="r")
    X[:, :2], X[:, 2:] = X[:, :2] > 0, 0
    assert grovr.policy_tree(X, Gamma, depth=3).exact


def test_ctrl_c_ends_a_long_search_and_its_threads():
    rng = np.random.default_rng(4)
    searcher = Searcher(rng.normal(size=(30_000, 30)), rng.normal(size=(30_000, 2)))
    searcher.fit(2, np.arange(100))
    before = threading.active_count()
    timer = threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    with pytest.raises(KeyboardInterrupt):
        searcher.fit(3)
    timer.join()
    assert threading.active_count() == before


def test_a_second_process_compiles_nothing_and_starts_no_r():
    script = """
import sys, numpy, grovr
from grovr.policy.search.strips import search_root
data = numpy.random.default_rng(1).normal(size=(200, 4))
grovr.policy_tree(data[:, :2], data[:, 2:], engine="native")
print(len(search_root.stats.cache_hits), len(search_root.stats.cache_misses), "rpy2" in sys.modules)
"""
    runs = [subprocess.check_output([sys.executable, "-c", script], text=True) for _ in range(2)]
    assert runs[1].split() == ["1", "0", "False"]


def test_auto_is_native_without_policytree(tmp_path):
    script = "import grovr; print(grovr.policy_tree([1, 2], [[0, 1], [1, 0]], depth=1).engine)"
    bare = os.environ | {"GROVR_LIBRARY": str(tmp_path), "GROVR_R_LIBS": ""}
    assert subprocess.check_output([sys.executable, "-c", script], env=bare).strip() == b"native"


def test_too_many_columns_for_memory_are_refused():
    with pytest.raises(grovr.LimitError, match="10,000 encoded columns"):
        Searcher(np.zeros((2, 10_001)), np.eye(2)).fit(2)


def run(people, folder, *options):
    people.to_csv(folder / "people.csv", index=False)
    columns = ["--covariates", "a*,income", "--rewards", "usual,coach", "--engine", "native"]
    return CliRunner().invoke(main, ["tree", str(folder / "people.csv"), *columns, *options])


def test_the_command_prints_and_saves_a_rule_within_its_caps(people, tmp_path):
    caps = ["--control", "usual", "--max-share", "0.2", "--max-gap", "0.1", "--protected", "group"]
    result = run(people, tmp_path, *caps, "--out", str(tmp_path / "rule.json"))
    rule = grovr.load_rule(tmp_path / "rule.json")
    share = (rule.predict(people) == "coach").mean()
    assert 0 < share <= 0.2
    assert repr(rule) in result.stdout and f"coach {share:.1%}" in result.stdout
    assert json.loads(run(people, tmp_path, *caps, "--json").stdout) == rule.to_dict()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--covariates", "age,coach"], "both a reward and a covariate"),
        (["--rewards", "coach"], "one column"),
        (["--max-share", "0.2"], "is untreated. Name it in --control"),
        (["--rewards", "usual,coahc"], "Did you mean 'coach'"),
        (["--rewards", "usual,income", "--covariates", "age"], "finite numbers"),
        (["--depth", "3", "--search-depth", "2", "--max-share", "0.5"], "exact search"),
    ],
)
def test_the_command_names_a_mistake(people, tmp_path, options, message):
    result = run(people, tmp_path, *options)
    assert result.exit_code == 2 and message in result.stderr


@pytest.mark.parametrize("engine", ["r", "native"])
def test_a_new_row_just_above_a_threshold_goes_right_as_in_policytree(engine):
    X, rewards = np.array([[0.1], [0.123456789], [0.5], [0.9]]), np.eye(2)[[0, 0, 1, 1]]
    tree = grovr.policy_tree(X, rewards, depth=1, engine=engine)
    assert tree.predict(np.array([[0.123456789], [0.12345679]])).tolist() == [0, 1]
