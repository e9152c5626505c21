"""Every tree, by brute force, and awkward small problems to compare on."""

import numpy as np

from grovr.rules.nodes import assign, route


def partitions(X, rows, min_size):
    """Each distinct way to split the rows, as a mask over all rows of those that go left."""
    seen = set()
    for values in X.T:
        missing = np.isnan(values)
        for below in (np.zeros_like(rows), *(values <= t for t in np.unique(values[rows]))):
            for left in (rows & below, rows & (below | missing)):
                if min(left.sum(), (rows & ~left).sum()) >= min_size and left.tobytes() not in seen:
                    seen.add(left.tobytes())
                    yield left


def best_total(X, rewards, depth, min_size=1, rows=None):
    rows = np.ones(len(X), dtype=bool) if rows is None else rows
    best = rewards[rows].sum(axis=0).max()
    for left in partitions(X, rows, min_size) if depth else ():
        sides = (best_total(X, rewards, depth - 1, min_size, side) for side in (left, rows & ~left))
        best = max(best, sum(sides))
    return best


def total(root, X, rewards):
    return rewards[np.arange(len(X)), assign(root, X)].sum()


def smallest_leaf(root, X):
    return np.bincount(route(root, X)).min()


def draw_columns(rng, n, p, missing=True):
    """Continuous, tied, binary, constant, duplicate and infinite columns, some with gaps."""
    X = rng.normal(size=(n, p))
    for j in range(p):
        kind = rng.integers(9)
        if kind == 0:
            X[:, j] = rng.integers(0, rng.integers(2, 8), n)
        elif kind == 1:
            X[:, j] = rng.random(n) < rng.random()
        elif kind == 2:
            X[:, j] = X[:, rng.integers(p)] if rng.random() < 0.7 else 1.5
        elif kind == 3:
            X[:, j] = np.where(rng.random(n) < 0.3, rng.choice([-np.inf, np.inf], n), X[:, j])
        elif kind == 4:
            X[:, j] = np.maximum(X[:, j].round(1), 0)
        if missing and rng.random() < 0.25:
            X[rng.random(n) < rng.choice([0.1, 0.5, 1], p=[0.6, 0.3, 0.1]), j] = np.nan
    return X


def draw_rewards(rng, X, actions):
    """Noise, heavy tails, ties, many zeros, one good action, or a real rule."""
    shape, kind = (len(X), actions), rng.integers(7)
    rewards = rng.standard_cauchy(shape) if kind == 0 else rng.normal(size=shape)
    if kind == 1:
        rewards = rewards.round()
    elif kind == 2:
        rewards *= rng.random((len(X), 1)) < 0.3
    elif kind == 3:
        rewards[:, -1] += rng.choice([0.5, 2])
    elif kind == 4:
        rewards[:, -1] += 3 * ((X[:, 0] > 0) & (X[:, -1] < 0.5)) - 1
    return rewards


def draw_case(seed, most_rows, most_columns=4, most_actions=5, missing=True):
    rng = np.random.default_rng(seed)
    n = int(rng.integers(1, most_rows + 1))
    X = draw_columns(rng, n, rng.integers(1, most_columns + 1), missing)
    actions = 2 if rng.random() < 0.5 else rng.integers(2, most_actions + 1)
    min_size = 1 if rng.random() < 0.5 else int(rng.integers(1, n // 3 + 3))
    return X, draw_rewards(rng, X, actions), min_size


def best_capped_total(X, effects, depth, min_size, weights, groups, max_share=1, max_gap=1):
    """The most weighted effect that a tree within the caps collects, trying every pair of sides."""
    members = [weights * (groups == group) for group in np.unique(groups[groups >= 0])]
    sums = np.column_stack([weights * effects, *(w / w.sum() for w in (weights, *members))])

    def best(totals):
        gaps = np.ptp(totals[:, 2:], axis=1) if members else 0
        return totals[(totals[:, 1] <= max_share + 1e-9) & (gaps <= max_gap + 1e-9), 0].max()

    def options(rows, depth):
        lefts = list(partitions(X, rows, min_size)) if depth else []
        return np.array([rows & False, rows, *lefts, *(rows & ~left for left in lefts)]) @ sums

    rows = np.ones(len(X), dtype=bool)
    found = best(options(rows, depth))
    for left in partitions(X, rows, min_size) if depth == 2 else ():
        pairs = options(left, 1)[:, None] + options(~left, 1)
        found = max(found, best(pairs.reshape(-1, sums.shape[1])))
    return found
