"""Budgets and gaps between groups."""

import numpy as np
import pytest

from grovr.policy.search import Searcher, capped
from grovr.rules.nodes import Leaf, assign, simplify
from search.oracle import best_capped_total, draw_case, smallest_leaf


def check_against_brute_force(seed, depth, group_count, budget, most_rows=45):
    """Whether the search was exact, after checking its caps, its reward and its bound."""
    X, rewards, size = draw_case(seed, most_rows, most_columns=3, most_actions=2)
    rng = np.random.default_rng([seed, 1])
    weights = rng.choice([0.5, 1, 3.7], len(X)) if seed % 2 else np.ones(len(X))
    weights *= rng.random(len(X)) if seed % 4 == 1 else 1
    groups = rng.integers(-(seed % 3 == 0), max(group_count, 1), len(X))
    rewards[:, 1] += rng.random() * (groups == 0)
    caps = {"max_share": rng.choice([0, 0.1, 0.25, 0.5, rng.random(), 1])} if budget else {}
    caps |= {"max_gap": rng.choice([0, 0.02, 0.1, 0.25, 0.5])} if group_count else {}
    found = Searcher(X, rewards, weights, groups).fit(depth, min_node_size=size, **caps)

    treated = assign(found.root, X)
    assert np.average(treated, weights=weights) <= caps.get("max_share", 1) + 2e-9
    shares = [np.average(treated[m := groups == g], weights=weights[m]) for g in set(groups) - {-1}]
    assert np.ptp(shares or [0]) <= caps.get("max_gap", 1) + 2e-9
    assert smallest_leaf(found.root, X) >= min(size, len(X))
    assert simplify(found.root, X) == found.root

    effects, base = rewards[:, 1] - rewards[:, 0], weights @ rewards[:, 0]
    best = base + best_capped_total(X, effects, depth, size, weights, groups, **caps)
    assert found.reward * weights.sum() == pytest.approx(base + weights @ (effects * treated))
    assert found.reward - 1e-9 <= best / weights.sum() <= found.bound + 1e-9, seed
    assert found.bound == found.reward or not found.exact
    return found.exact


@pytest.mark.parametrize("depth", [0, 1, 2])
@pytest.mark.parametrize(("group_count", "budget"), [(0, True), (2, False), (2, True), (3, False)])
def test_capped_trees_equal_brute_force(depth, group_count, budget):
    for seed in range(120 if depth else 20):
        assert check_against_brute_force(seed, depth, group_count, budget)


def test_many_groups_give_a_feasible_tree_and_a_true_bound():
    for seed in range(40):
        check_against_brute_force(seed, 2, 9, budget=seed % 5 == 0)


def test_a_search_that_is_cut_short_gives_a_feasible_tree_and_a_true_bound(monkeypatch):
    monkeypatch.setattr(capped, "FEWEST_CELLS", 1)
    monkeypatch.setattr(capped, "OTHER_STEPS", 5)
    exact = [check_against_brute_force(seed, 2, 4, budget=seed % 5 == 0) for seed in range(60)]
    assert exact.count(False) > 10


@pytest.mark.parametrize("rows", [7_000, 30_000, 70_000])
@pytest.mark.parametrize("weights", [[1.0], [1.0, 2.0]])
def test_a_cap_that_is_met_exactly_is_allowed(rows, weights):
    X = np.arange(rows)[:, None] // 4.0
    groups = np.arange(rows) // 2 % 2
    rewards, weights = np.tile([0, 1.0], (rows, 1)), np.resize(weights, rows)
    searcher = Searcher(X, rewards, weights, groups)
    assert searcher.fit(1, max_share=0.3, max_gap=0).reward == pytest.approx(0.3, abs=1e-12)
    assert searcher.fit(1, max_share=1, max_gap=0).root == Leaf(1)
