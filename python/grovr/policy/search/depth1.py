"""The best leaf and the best single split, under any caps."""

from itertools import combinations

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, step
from grovr.policy.search.lanes import prefetch
from grovr.policy.search.task import NEVER, Found, Task
from grovr.rules.nodes import Leaf


def best_leaf(task: Task) -> Found:
    totals = task.gains.sum(axis=1)
    if (task.caps < 0).any():
        totals[0] = NEVER
    if (task.spends.sum(axis=1) > task.caps).any():
        totals[1] = NEVER
    return Found(int(totals.max()), Leaf(int(totals.argmax())))


def best_stump(task: Task) -> Found:
    """The best tree of depth at most 1. Ties go to a leaf, the first column and the lowest cut."""
    leaf, ranks = best_leaf(task), task.ranks
    totals, spendable = task.gains.sum(axis=1), task.spends.sum(axis=1)
    candidates = []
    for a, b in combinations(range(len(totals)), 2):
        value, column, cut, swapped = _scan(
            ranks.order,
            ranks.rank,
            task.gains[a] - task.gains[b],
            totals[a],
            totals[b],
            leaf.value,
            task.min_size,
            task.spends,
            spendable,
            task.caps,
            np.empty_like(spendable),
        )
        candidates.append((-value, column, cut, *((b, a) if swapped else (a, b))))
    loss, column, cut, left, right = min(candidates, default=(0, -1, 0, 0, 0))
    return leaf if column < 0 else Found(-loss, ranks.split(column, cut, Leaf(left), Leaf(right)))


@step
def _affordable(spent: Ints, spendable: Ints, caps: Ints, treats_left: bool) -> bool:
    fits = True
    for cap in range(len(caps)):
        fits &= (spent[cap] if treats_left else spendable[cap] - spent[cap]) <= caps[cap]
    return fits


@kernel
def _scan(
    order: Ints,
    rank: Ints,
    difference: Ints,
    total_a: int,
    total_b: int,
    best: int,
    min_size: int,
    spends: Ints,
    spendable: Ints,
    caps: Ints,
    spent: Ints,
) -> tuple[int, int, int, bool]:
    """The split that beats `best` by most, with a left of b or, if swapped, b left of a."""
    best_column, best_cut, best_swapped = -1, 0, False
    for column in range(len(order)):
        prefix = 0
        for cap in range(len(caps)):
            spent[cap] = 0
        for cut in range(1, len(difference) - min_size + 1):
            row = order[column, cut - 1]
            prefetch(difference, order[column, min(cut + 32, len(difference) - 1)])
            prefix += difference[row]
            for cap in range(len(caps)):
                spent[cap] += spends[cap, row]
            if max(total_b + prefix, total_a - prefix) <= best:
                continue
            if cut < min_size or rank[column, order[column, cut]] != cut:
                continue
            for swap in range(2):
                value = total_a - prefix if swap else total_b + prefix
                if value > best and _affordable(spent, spendable, caps, swap == 1):
                    best, best_column, best_cut, best_swapped = value, column, cut, swap == 1
    return best, best_column, best_cut, best_swapped
