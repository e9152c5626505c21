"""One search problem, in whole numbers.

Integer sums are the same in any order, so no bound is spoilt by rounding and ties are true ties.
"""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from grovr.core.arrays import Floats, Ints
from grovr.policy.search.ranks import Ranks
from grovr.rules.nodes import Node

GAIN_BITS = 55  # Finer than a float64 sum, with room left in an int64 for the price of a cap.
NEVER = -(2**61)  # Below any tree's value, and safe to add to itself.


class Found(NamedTuple):
    value: int
    root: Node


@dataclass(frozen=True)
class Task:
    """Maximise the summed `gains[action, row]`.

    For each cap c, the sum of `spends[c]` over the rows given action 1 is at most `caps[c]`.
    """

    ranks: Ranks
    gains: Ints
    min_size: int
    spends: Ints
    caps: Ints

    @classmethod
    def uncapped(cls, ranks: Ranks, gains: Ints, min_size: int) -> "Task":
        return cls(
            ranks, gains, min_size, np.empty((0, len(ranks)), np.int64), np.empty(0, np.int64)
        )

    def part(self, rows: Ints, min_size: int) -> "Task":
        return Task.uncapped(self.ranks.take(rows), self.gains.take(rows, axis=1), min_size)

    def with_caps(self, chosen: list[int]) -> "Task":
        return replace(self, spends=self.spends[chosen], caps=self.caps[chosen])

    def priced(self, prices: Ints) -> "Task":
        """The task with no caps, in which treating a row is charged for what it spends."""
        gains = self.gains.copy()
        gains[1] -= prices @ self.spends
        return Task.uncapped(self.ranks, gains, self.min_size)

    def excess(self, root: Node) -> Ints:
        """How far a tree is over each cap."""
        return self.spends @ self.ranks.actions(root) - self.caps


def chosen[T: np.generic](table: NDArray[T], actions: Ints) -> NDArray[T]:
    """Each row's entry for its action, from a table of actions by rows."""
    return table.ravel().take(actions * len(actions) + np.arange(len(actions)))


def whole_gains(regrets: Floats) -> tuple[Ints, int]:
    """The negated regrets times a power of two, rounded, and that power."""
    power = GAIN_BITS - math.frexp(regrets.max(axis=0).sum())[1]
    return -np.rint(np.ldexp(regrets, power)).astype(np.int64), power


def noise_in(gains: Ints) -> int:
    """About how much a tree gains by chance."""
    return int(np.abs(gains).sum(dtype=np.float64) / math.sqrt(gains.shape[1]))
