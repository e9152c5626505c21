"""The native search against brute force and against policytree itself."""

import numpy as np
import pytest

import grovr
from grovr.policy.search import Searcher
from grovr.rules.nodes import assign, depth_of, simplify
from search.oracle import best_total, draw_case, draw_columns, smallest_leaf, total
from search.peer import Case, fit_in_r


@pytest.mark.parametrize(
    ("depth", "cases", "most_rows"), [(0, 20, 20), (1, 200, 40), (2, 200, 26), (3, 40, 10)]
)
def test_reward_equals_brute_force(depth, cases, most_rows):
    for seed in range(cases):
        X, rewards, size = draw_case(seed, most_rows, most_columns=3)
        found = Searcher(X, rewards).fit(depth, min_node_size=size)
        best = best_total(X, rewards, depth, size)
        assert total(found.root, X, rewards) == pytest.approx(best, abs=1e-9), seed
        assert found.reward == found.bound == pytest.approx(best / len(X), abs=1e-9)
        assert found.exact and depth_of(found.root) <= depth
        assert smallest_leaf(found.root, X) >= min(size, len(X))
        assert simplify(found.root, X) == found.root


@pytest.mark.parametrize(
    ("depth", "cases", "most_rows", "most_columns"),
    [(1, 500, 200, 6), (2, 1500, 40, 4), (2, 700, 250, 10), (2, 25, 1500, 4), (3, 300, 40, 3)],
)
def test_reward_and_unique_actions_equal_policytree(depth, cases, most_rows, most_columns):
    drawn = [draw_case([depth, s], most_rows, most_columns, missing=False) for s in range(cases)]
    answers = fit_in_r([Case(*case, depth) for case in drawn])
    unique = 0
    for seed, ((X, rewards, size), (*_, theirs)) in enumerate(zip(drawn, answers, strict=True)):
        root = Searcher(X, rewards).fit(depth, min_node_size=size).root
        best = rewards[np.arange(len(X)), theirs].sum()
        assert total(root, X, rewards) == pytest.approx(best, abs=1e-9), seed
        if len(np.unique(rewards)) == rewards.size:  # Then no two allocations tie.
            unique += 1
            assert (assign(root, X) == theirs).all(), seed
    assert unique > cases / 2


def test_missing_values_give_policytrees_reward_on_columns_filled_both_ways():
    drawn = [draw_case(seed, 250, 5) for seed in range(300)]
    drawn = [(np.clip(X, -9, 9), rewards, size) for X, rewards, size in drawn]
    filled = [np.hstack([np.nan_to_num(X, nan=fill) for fill in (-10, 10)]) for X, _, _ in drawn]
    cases = [Case(both, *case[1:], 2) for both, case in zip(filled, drawn, strict=True)]
    for (X, rewards, size), (*_, theirs) in zip(drawn, fit_in_r(cases), strict=True):
        root = Searcher(X, rewards).fit(2, min_node_size=size).root
        best = rewards[np.arange(len(X)), theirs].sum()
        assert total(root, X, rewards) == pytest.approx(best, abs=1e-9)


def test_look_ahead_gives_the_actions_of_policytrees_hybrid_search():
    rng = np.random.default_rng(1)
    cases = [
        Case(rng.normal(size=(200, 3)), rng.normal(size=(200, 3)), size, depth, 2)
        for size, depth in [(1, 3), (10, 3), (5, 4), (1, 4)] * 3
    ]
    for (X, rewards, size, depth, _), (*_, theirs) in zip(cases, fit_in_r(cases), strict=True):
        tree = grovr.hybrid_policy_tree(
            X, rewards, depth=depth, min_node_size=size, engine="native"
        )
        assert not tree.exact and "approximate" in repr(tree)
        assert (tree.predict(X) == theirs).all()


def test_a_weighted_subset_gives_the_tree_of_those_rows_alone():
    for seed in range(100):
        X, rewards, size = draw_case(seed, 300)
        rng = np.random.default_rng(seed)
        weights = rng.choice([0, 0.25, 1, 4], len(X))
        rows = rng.permutation(len(X))[: len(X) // 2 + 1]
        weights[rows[0]] = 1
        kept = rows[weights[rows] > 0]
        alone = Searcher(X[kept], (rewards * weights[:, None])[kept]).fit(2, min_node_size=size)
        assert Searcher(X, rewards, weights).fit(2, rows, size).root == alone.root, seed


@pytest.mark.parametrize(
    ("rows", "options"), [(12_000, {"depth": 2}), (150, {"depth": 3}), (600, {"max_share": 0.3})]
)
def test_tied_trees_are_chosen_alike_at_any_thread_count(rows, options):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = np.tile(draw_columns(rng, rows, 4), 3)
        searcher = Searcher(X, rng.integers(0, 2, (rows, 2)).astype(float))
        found = [searcher.fit(**{"depth": 2, **options}, threads=count) for count in (1, 2, 7)]
        assert found[0] == found[1] == found[2]
        assert found[0].root.feature < 4


@pytest.mark.parametrize("scale", [1e-300, 1e300])
def test_the_tree_does_not_depend_on_the_scale_of_rewards_or_weights(scale):
    rng = np.random.default_rng(2)
    X, rewards = rng.normal(size=(300, 3)), rng.normal(size=(300, 2))
    plain = Searcher(X, rewards).fit(2)
    scaled = Searcher(X, rewards * scale, np.full(300, scale)).fit(2)
    assert scaled.root == plain.root
    assert scaled.reward / scale == pytest.approx(plain.reward)


def test_a_vast_penalty_does_not_drown_the_other_rewards():
    rng = np.random.default_rng(3)
    X, rewards = rng.normal(size=(300, 3)), rng.normal(size=(300, 2))
    forbidden = np.column_stack([X[:, 0] > 1.5, X[:, 0] < -1.5])
    trees = [Searcher(X, rewards - penalty * forbidden).fit(2).root for penalty in (1e3, 1e30)]
    assert trees[0] == trees[1]


def test_no_columns_give_the_best_leaf():
    searcher = Searcher(np.empty((3, 0)), np.array([[0, 1], [0, 1], [1, 0.0]]))
    assert searcher.fit(2).root.action == 1
    assert searcher.fit(2, max_share=0.5).root.action == 0
