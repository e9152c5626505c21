"""Prices for the caps: the Lagrange multipliers that make the bound on capped trees tightest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import Workers
from grovr.policy.search.depth1 import best_stump
from grovr.policy.search.depth2 import Depth2, best_of_depth2
from grovr.policy.search.task import Found, Task, noise_in
from grovr.rules.nodes import Leaf, Node

LARGEST_CHARGE = 2.0**58  # For treating everyone, so that priced sums stay within an int64.
MOST_ROUNDS = 12
FIRST_FEATURES = 3
# How far the bound may exceed the lottery, in units of noise: on a few features, and on all.
SETTLED, CLOSE_ENOUGH = 0.2, 1.5


class Pricing:
    """Column generation: price the trees met so far, and add the best tree at those prices.

    The trees come from searches on a few promising features, which cost little.
    """

    def __init__(self, task: Task, start: Node, workers: Workers) -> None:
        self.workers = workers
        self.trees: list[Node] = [Leaf(1), start]
        self.allocations = [task.ranks.actions(tree) == 1 for tree in self.trees]
        self.features: set[int] = set()
        self.noise = noise_in(task.gains)

    def prepare(self, capped: Task) -> Depth2:
        """The search of a task with caps, bounded at good prices."""
        ranks = capped.ranks
        if not self.features:
            prices, _ = self._settle(capped, best_stump)
            self.features.update(_promising(capped.priced(prices)))
        while True:
            few = replace(capped, ranks=ranks.only(sorted(self.features)))
            prices, lottery = self._settle(few, lambda task: best_of_depth2(task, self.workers))
            search = Depth2(capped, prices, self.trees[-1], self.workers)
            wanted = set(ranks.features[search.best_columns()].tolist())
            if search.ceiling - lottery <= CLOSE_ENOUGH * self.noise or wanted <= self.features:
                return search
            self.features |= wanted

    def _settle(self, capped: Task, solve: Callable[[Task], Found]) -> tuple[Ints, int]:
        for _ in range(MOST_ROUNDS):
            prices, lottery = _best_lottery(capped, self.allocations)
            value, tree = solve(capped.priced(prices))
            self.trees.append(tree)
            self.allocations.append(capped.ranks.actions(tree) == 1)
            if value + prices @ capped.caps - lottery <= SETTLED * self.noise:
                break
        return prices, lottery


def _promising(task: Task) -> list[int]:
    """The features along which the gain from treatment drifts furthest from its mean."""
    effects = (task.gains[1] - task.gains[0]).astype(np.float64)
    effects -= effects.mean()
    drifts = [np.ptp(effects.take(order).cumsum()) for order in task.ranks.order]
    ranked = task.ranks.features[np.argsort(drifts, kind="stable")[::-1]]
    return list(dict.fromkeys(ranked.tolist()))[:FIRST_FEATURES]


def _best_lottery(task: Task, allocations: list[Bools]) -> tuple[Ints, int]:
    """The shadow prices, and the value, of the best lottery among the allocations within the caps.

    Treating no one is always among them. Poor prices cost time, never exactness.
    """
    effects = task.gains[1] - task.gains[0]
    gains = np.array([effects @ treated for treated in allocations], dtype=np.float64)
    units = np.maximum(np.abs(task.spends).sum(axis=1), 1)
    spent = np.array([[*(task.spends @ treated / units), 1] for treated in allocations]).T
    scale = max(gains.max(), 1.0)
    prices, value = _simplex(gains / scale, spent, np.append(task.caps / units, 1))
    charges = np.clip(prices[:-1] * scale, 0, LARGEST_CHARGE / max(len(units), 1))
    return np.rint(charges / units).astype(np.int64), int(task.gains[0].sum() + value * scale)


def _simplex(gains: Floats, uses: Floats, limits: Floats) -> tuple[Floats, float]:
    """The dual solution and the optimum of max gains·x, with uses·x <= limits and x >= 0.

    These programmes have a few rows, and one call of SciPy's solver costs more than a search.
    """
    rows = len(limits)
    table = np.zeros((rows + 1, len(gains) + rows + 1))
    table[:-1] = np.hstack([uses, np.eye(rows), limits[:, None]])
    table[-1, : len(gains)] = -gains
    for _ in range(20 * rows):
        entering = table[-1, :-1].argmin()
        binding = np.flatnonzero(table[:-1, entering] > 1e-12)
        if table[-1, entering] > -1e-12 or not len(binding):
            break
        leaving = binding[(table[binding, -1] / table[binding, entering]).argmin()]
        pivot = table[leaving] / table[leaving, entering]
        table -= np.outer(table[:, entering], pivot)
        table[leaving] = pivot
    return table[-1, len(gains) : -1], float(table[-1, -1])
