"""A rule as an order of leaves, which any budget fills from the top."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.policy.problem import Budget, totals_by
from grovr.rules.nodes import Leaf, Node, leaves_of, route, with_leaves

type Move = tuple[int, int]  # A leaf, and the arm that it goes up to.


@dataclass(frozen=True)
class Order:
    """A tree's splits, and the turns in which its leaves get an arm or a dearer one."""

    root: Node
    turns: tuple[tuple[Move, ...], ...]

    @property
    def size(self) -> int:
        return sum(1 for _ in leaves_of(self.root))

    def fill(self, costs: Floats, limit: float) -> list[Leaf]:
        """What each leaf gets, when giving it each arm has these `costs`.

        The turn at which the money runs out is a lottery, and later ones are a waiting list.
        """
        ends, chance, slack = [Leaf(0)] * len(costs), 1.0, 1e-12 * limit
        for priority, moves in enumerate(self.turns, 1):
            extra = sum(costs[leaf, arm] - costs[leaf, ends[leaf].action] for leaf, arm in moves)
            if chance < 1:
                chance = 0.0
            elif extra > limit + slack:
                chance = float(limit / extra) if limit > slack else 0.0
            limit -= chance * extra
            for leaf, arm in moves:
                held = ends[leaf]
                if chance or not held.action:
                    otherwise = held.action if chance < 1 else 0
                    ends[leaf] = Leaf(arm, chance, held.priority or priority, otherwise)
        return ends

    def fill_for(self, leaf: Ints, weights: Floats, budget: Budget | None) -> list[Leaf]:
        """Spend the budget on the rows that have weight, given the leaf of each."""
        if budget is None:
            arms = 1 + max((arm for moves in self.turns for _, arm in moves), default=0)
            return self.fill(np.zeros((self.size, arms)), math.inf)
        costs = totals_by(leaf, self.size, weights, budget.prices)
        return self.fill(costs, budget.limit * weights.sum())

    def printed(self, matrix: Floats, weights: Floats, budget: Budget | None) -> Node:
        """The tree to print: filled for these rows, with round chances and no idle split."""
        ends = self.fill_for(route(self.root, matrix), weights, budget)
        root = _merge(with_leaves(self.root, [_round_down(end) for end in ends]))
        ends = [end for end, _ in leaves_of(root)]
        ranks = (
            sorted({0, *(end.priority for end in ends)}) if len(ends) > 1 else [ends[0].priority]
        )
        return with_leaves(root, [replace(e, priority=ranks.index(e.priority)) for e in ends])


def chance_table(ends: Sequence[Leaf], arms: int) -> Floats:
    return np.array([end.chances(arms) for end in ends])


def best_order(root: Node, gains: Floats, costs: Floats, sizes: Floats) -> Order:
    """The order that gains most at every budget, from each leaf's totals under each arm.

    Taking the best gain for the money first solves the linear programme over the leaves.
    """
    moves = [
        (-ratio, -gains[leaf].max() / sizes[leaf], leaf, position, arm)
        for leaf in np.flatnonzero(sizes).tolist()
        for position, (ratio, arm) in enumerate(upgrades(gains[leaf], costs[leaf]))
    ]
    return Order(root, tuple(((leaf, arm),) for _, _, leaf, _, arm in sorted(moves)))


def upgrades(gains: Floats, costs: Floats) -> list[tuple[float, int]]:
    """The arms worth moving up to in turn, each with its extra gain for the extra money."""
    found: list[tuple[float, int]] = []
    held, last = 0, math.inf
    while better := [arm for arm in range(len(gains)) if gains[arm] > gains[held]]:
        extra = {arm: (gains[arm] - gains[held], costs[arm] - costs[held]) for arm in better}
        ratio, _, held = max(
            (g / c if c > 0 else math.inf, g, arm) for arm, (g, c) in extra.items()
        )
        last = min(last, float(ratio))
        found.append((last, held))
    return found


def _round_down(end: Leaf) -> Leaf:
    if not 0 < end.chance < 1:
        return end
    scale = 10 ** max(3, 1 - math.floor(math.log10(end.chance)))
    chance = math.floor(end.chance * scale + 1e-9) / scale
    return replace(end, chance=chance)


def _merge(node: Node) -> Node:
    if isinstance(node, Leaf):
        return node
    left, right = _merge(node.left), _merge(node.right)
    if isinstance(left, Leaf) and isinstance(right, Leaf):
        first = replace(left, priority=min(left.priority, right.priority))
        if first == replace(right, priority=first.priority):
            return first
    return replace(node, left=left, right=right)
