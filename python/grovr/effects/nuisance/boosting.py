"""Gradient boosting of small trees on binned columns, with all folds advancing together.

The folds stop when their pooled out-of-sample error does, so a target with nothing left to learn
costs a few dozen trees.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import kernel
from grovr.core.ridge import loss, working

BINS, DEPTH, RATE, FEWEST_IN_LEAF, SHRINKAGE = 32, 4, 0.1, 10, 10.0
TREES_IN_ROUND, MOST_ROUNDS, PATIENCE, MOST_ROWS_IN_TREE = 5, 80, 3, 20_000

type Codes = NDArray[np.uint8]


class Tree(NamedTuple):
    """A full tree in heap order. A node that does not split sends every row to its left."""

    column: Ints
    cut: Ints
    totals: Floats
    value: Floats
    # Whether a node's `sums`, by bin, come from its rows or by subtraction.
    counted: Bools
    sums: Floats

    @classmethod
    def empty(cls, bins: int) -> "Tree":
        leaves = 2**DEPTH
        splits = np.zeros(leaves, np.intp), np.full(leaves, BINS, np.intp)
        nodes = np.zeros((2 * leaves, 2)), np.zeros(leaves), np.zeros(2 * leaves, np.bool_)
        return cls(*splits, *nodes, np.zeros((leaves, bins, 2)))


class Table(NamedTuple):
    """Each row's `codes`, and a list of its `bins` but for those of code 0, as most indicators are.

    Bins are numbered through all columns, from each one's `first_bin`.
    """

    codes: Codes
    first_bin: Ints
    row_start: Ints
    bins: Ints

    @classmethod
    def of(cls, codes: Codes) -> "Table":
        first_bin = np.append(0, np.cumsum(codes.max(axis=0).astype(np.intp) + 1))
        row_start = np.append(0, np.count_nonzero(codes, axis=1).cumsum())
        bins: Any = (codes + first_bin[:-1].astype(np.uint32))[codes > 0]
        return cls(codes, first_bin, row_start, bins)


def _binned(columns: Floats) -> Codes:
    codes = np.empty(columns.shape, np.uint8)
    for position, values in enumerate(columns.T):
        edges = np.unique(values)
        if len(edges) > BINS:
            edges = np.unique(np.quantile(values, np.arange(1, BINS + 1) / BINS, method="lower"))
        codes[:, position] = np.searchsorted(edges, values)
    return codes


def boost(
    columns: Floats,
    arm: Ints,
    target: Floats,
    weights: Floats,
    folds: Ints,
    chance: bool,
    rng: np.random.Generator,
) -> Floats:
    """Each row's prediction under each arm, from the trees of the other folds."""
    arms = int(arm.max()) + 1
    codes = np.ascontiguousarray(
        np.column_stack([_binned(columns), np.eye(arms, dtype=np.uint8)[arm]])
    )
    table = Table.of(codes)
    training = [np.flatnonzero((folds != fold) & (weights > 0)) for fold in range(folds.max() + 1)]
    held_out = [np.flatnonzero(folds == fold) for fold in range(len(training))]
    means = np.array([np.average(target[train], weights=weights[train]) for train in training])
    starts = logit(means.clip(1e-6, 1 - 1e-6)) if chance else means
    links, own = [np.full(len(arm), start) for start in starts], (np.arange(len(arm)), arm)
    added = np.repeat(starts[folds, None], arms, axis=1)
    best, least, stale = added.copy(), loss(added[own], target, weights, chance), 0
    for _ in range(MOST_ROUNDS):
        for link, train, test in zip(links, training, held_out, strict=True):
            for _ in range(TREES_IN_ROUND):
                drawn = train[rng.random(len(train)) < min(0.5, MOST_ROWS_IN_TREE / len(train))]
                gradient, curvature = working(link[drawn], target[drawn], weights[drawn], chance)
                tree = Tree.empty(table.first_bin[-1])
                tree.totals[1] = gradient.sum(), curvature.sum()
                _grow(*tree, *table, drawn, np.ones_like(drawn), gradient, curvature)
                _add(codes, tree.column, tree.cut, tree.value, link, test, added)
        error = loss(added[own], target, weights, chance)
        gained = error < least * (1 - 2e-4)
        best, least, stale = (added.copy(), error, 0) if gained else (best, least, stale + 1)
        if stale == PATIENCE:
            break
    return expit(best) if chance else best


@kernel
def _grow(
    column: Ints,
    cut: Ints,
    totals: Floats,
    value: Floats,
    counted: Bools,
    sums: Floats,
    codes: Codes,
    first_bin: Ints,
    row_start: Ints,
    bins: Ints,
    drawn: Ints,
    node: Ints,
    gradient: Floats,
    curvature: Floats,
) -> None:
    columns, counted[1] = codes.shape[1], True
    typical = totals[1, 1] / max(len(drawn), 1)
    penalty, fewest = SHRINKAGE * typical + 1e-12, FEWEST_IN_LEAF * typical
    for depth in range(DEPTH):
        for place in range(len(drawn)):
            home = node[place]
            if counted[home]:
                row, pulled, weighed = drawn[place], gradient[place], curvature[place]
                for entry in range(np.uint64(row_start[row]), np.uint64(row_start[row + 1])):
                    sums[home, bins[entry], 0] += pulled
                    sums[home, bins[entry], 1] += weighed
        for at in range(2**depth, 2 ** (depth + 1)):
            if not counted[at]:  # The larger child's sums are what its sibling leaves.
                for each in range(first_bin[columns]):
                    for k in range(2):
                        sums[at, each, k] = sums[at // 2, each, k] - sums[at ^ 1, each, k]
            pull, mass = totals[at, 0], totals[at, 1]
            best, best_pull, best_mass = pull**2 / (mass + penalty), 0.0, 0.0
            for j in range(columns if mass >= 2 * fewest else 0):
                right_pull = right_mass = 0.0
                for each in range(first_bin[j + 1] - 1, first_bin[j], -1):
                    right_pull += sums[at, each, 0]
                    right_mass += sums[at, each, 1]
                    gain = right_pull**2 / (right_mass + penalty)
                    gain += (pull - right_pull) ** 2 / (mass - right_mass + penalty)
                    if gain > best and min(right_mass, mass - right_mass) >= fewest:
                        best, best_pull, best_mass = gain, right_pull, right_mass
                        column[at], cut[at] = j, each - first_bin[j] - 1
            totals[2 * at, 0], totals[2 * at, 1] = pull - best_pull, mass - best_mass
            totals[2 * at + 1, 0], totals[2 * at + 1, 1] = best_pull, best_mass
            counted[2 * at + (2 * best_mass < mass)] = True
        for place in range(len(drawn)):
            home = node[place]
            node[place] = 2 * home + (codes[drawn[place], column[home]] > cut[home])
    for leaf in range(2**DEPTH):
        value[leaf] = RATE * totals[2**DEPTH + leaf, 0] / (totals[2**DEPTH + leaf, 1] + penalty)


@kernel
def _add(
    codes: Codes, column: Ints, cut: Ints, value: Floats, link: Floats, test: Ints, added: Floats
) -> None:
    """Add the tree to every row's `link`, and to `added` for the `test` rows under each arm."""
    for row in range(len(codes)):
        at = 1
        for _ in range(DEPTH):
            at = 2 * at + (codes[row, column[at]] > cut[at])
        link[row] += value[at - 2**DEPTH]
    first_arm = codes.shape[1] - added.shape[1]
    for row in test:
        for arm in range(added.shape[1]):
            at = 1
            for _ in range(DEPTH):
                j = column[at]
                code = codes[row, j] if j < first_arm else np.uint8(j == first_arm + arm)
                at = 2 * at + (code > cut[at])
            added[row, arm] += value[at - 2**DEPTH]
