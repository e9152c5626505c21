import itertools
import math

import numpy as np
import pandas as pd
import pytest

import grovr
from grovr.data.encoding import Encoding
from grovr.policy.policytree import search_in_r
from grovr.rules.nodes import Leaf, Split, assign
from grovr_bridge import Handle, call, run_rscript


def reward_of(root, matrix, rewards):
    return rewards[np.arange(len(rewards)), assign(root, matrix)].sum()


@pytest.mark.parametrize("seed", range(20))
def test_search_finds_the_best_split_and_way_for_missing_values(seed):
    rng = np.random.default_rng(seed)
    matrix = np.where(rng.random((30, 2)) < 0.3, np.nan, rng.integers(0, 4, (30, 2)))
    rewards = rng.normal(size=(30, 3))
    ways = itertools.product(range(2), range(-1, 4), (True, False), range(3), range(3))
    trees = [Split(j, x, way, Leaf(left), Leaf(right)) for j, x, way, left, right in ways]
    best = max(reward_of(tree, matrix, rewards) for tree in trees)
    assert reward_of(search_in_r(matrix, rewards, depth=1), matrix, rewards) == pytest.approx(best)


def test_hybrid_search_lies_between_the_exact_depths():
    rng = np.random.default_rng(1)
    matrix, rewards = rng.normal(size=(80, 2)), rng.normal(size=(80, 2))
    searches = [{"depth": 2}, {"depth": 3, "search_depth": 2}, {"depth": 3}]
    two, hybrid, three = (
        reward_of(search_in_r(matrix, rewards, **search), matrix, rewards) for search in searches
    )
    assert two < hybrid <= three + 1e-12


def test_a_depth_that_would_exhaust_memory_is_refused():
    with pytest.raises(grovr.InputError, match="depth"):
        search_in_r(np.ones((5, 1)), np.ones((5, 2)), depth=27)


def people(seed, n=80):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.integers(0, 5, n),
            "iwi": rng.choice(["Māori", "other", "$(x)"], n),
            "income": rng.integers(0, 5, n),
        }
    )
    return frame.mask(rng.random(frame.shape) < 0.25)


def random_node(rng, depth):
    if depth == 0 or rng.random() < 0.1:
        return Leaf(int(rng.integers(3)))
    threshold = float(rng.choice([-math.inf, 0, 1, 2.5, math.inf]))
    children = random_node(rng, depth - 1), random_node(rng, depth - 1)
    return Split(int(rng.integers(5)), threshold, bool(rng.integers(2)), *children)


def predict_in_r(tree, matrix):
    return call("stats::predict", Handle(tree.to_r()), np.asarray(matrix)) - 1


@pytest.mark.parametrize("seed", range(40))
def test_r_routes_categories_and_missing_values_as_the_rule_does(seed):
    X = people(seed)
    tree = grovr.PolicyTree(random_node(np.random.default_rng(seed), 3), Encoding.fit(X), (0, 1, 2))
    np.testing.assert_array_equal(predict_in_r(tree, tree.r_matrix(X)), tree.predict(X))


def test_complete_numbers_go_to_r_as_they_are():
    X = np.random.default_rng(1).normal(size=(50, 3))
    root = Split(2, 0, True, Leaf(0), Split(2, 1, False, Leaf(1), Leaf(0)))
    tree = grovr.PolicyTree(root, Encoding.fit(X), (0, 1))
    np.testing.assert_array_equal(predict_in_r(tree, X), tree.predict(X))
    X[0, 2] = np.nan  # The two splits send it opposite ways, which one R column cannot.
    with pytest.raises(grovr.RError, match="missing values"):
        predict_in_r(tree, tree.r_matrix(X))


def test_a_saved_rds_predicts_and_prints_in_plain_r(tmp_path):
    X = people(1)
    root = Split(0, 2, True, Leaf(0), Split(2, 0, False, Leaf(1), Leaf(0)))
    tree = grovr.PolicyTree(root, Encoding.fit(X), ("01", "02"))
    tree.save_rds(tmp_path / "tree.rds")
    tree.r_matrix(X).to_csv(tmp_path / "x.csv", index=False)
    (tmp_path / "use.R").write_text(
        'library(policytree); tree <- readRDS("tree.rds"); print(tree)\n'
        'cat(tree$action.names[predict(tree, read.csv("x.csv"))])'
    )
    printed = run_rscript(tmp_path / "use.R", cwd=tmp_path)
    assert "split_variable: age  split_value: 2" in printed
    assert printed.splitlines()[-1].split() == tree.predict(X).tolist()
