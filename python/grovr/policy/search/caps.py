"""Caps on the share treated and on its gap between groups, as sums over the treated rows."""

from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.policy.search.task import Task

WHOLE = 2**40  # A share of 1.
ROUNDING = 1e-9  # A share this far over its cap is at it: 0.1 + 0.2 is within a cap of 0.3.
BUDGET = (-1, -1)

type Cap = tuple[int, int]  # How far one group's share may exceed another's, or else BUDGET.


@dataclass(frozen=True)
class Caps:
    """Every cap of a search. Groups have many pairs, so a task takes on only the caps it breaks."""

    shares: Ints  # Each row's share of all the weight.
    budget: int | None
    groups: Ints  # Numbered from 0, among those present. A row in none has no share of its group.
    within: Ints  # Each row's share of its group's weight.
    gap: int | None

    @classmethod
    def of(
        cls, weights: Floats, groups: Ints | None, max_share: float | None, max_gap: float | None
    ) -> "Caps":
        # With equal weights a budget is a whole number of rows, which tightens bounds.
        shares = _whole_shares(weights) if np.ptp(weights) else np.ones(len(weights), np.int64)
        budget = None if max_share is None else int((float(max_share) + ROUNDING) * shares.sum())
        codes, within = np.zeros((2, len(weights)), dtype=np.int64)
        gap = None
        if groups is not None and max_gap is not None:
            for code, group in enumerate(np.unique(groups[groups >= 0])):
                members = np.flatnonzero(groups == group)
                codes[members], within[members] = code, _whole_shares(weights[members])
            gap = int((float(max_gap) + ROUNDING) * WHOLE) if codes.any() else None
        return cls(shares, budget, codes, within, gap)

    @property
    def simple(self) -> bool:
        """Whether there is only a budget, or only a gap between two groups."""
        return self.gap is None or (self.budget is None and self.groups.max() == 1)

    def few(self) -> list[Cap]:
        """The caps to start with: all of them, when they are simple."""
        if self.budget is not None:
            return [BUDGET]
        return [(0, 1), (1, 0)] if self.gap is not None and self.simple else []

    def most_broken(self, actions: Ints) -> Cap | None:
        if self.budget is not None and self.shares @ actions > self.budget:
            return BUDGET
        treated = np.bincount(self.groups, self.within * actions)
        if self.gap is not None and np.ptp(treated) > self.gap:
            return int(treated.argmax()), int(treated.argmin())
        return None

    def impose(self, task: Task, caps: list[Cap]) -> Task:
        spends = np.empty((len(caps), len(self.shares)), dtype=np.int64)
        for spend, (high, low) in zip(spends, caps, strict=True):
            signs = (self.groups == high).astype(np.int64) - (self.groups == low)
            spend[:] = self.shares if (high, low) == BUDGET else signs * self.within
        limits = [self.budget if cap == BUDGET else self.gap for cap in caps]
        return replace(task, spends=spends, caps=np.array(limits, dtype=np.int64))


def _whole_shares(weights: Floats) -> Ints:
    """Rounding the running total keeps the errors of like weights from adding up."""
    running = weights.cumsum()
    whole: Ints = np.rint(running / running[-1] * WHOLE).astype(np.int64)
    return np.diff(whole, prepend=0)
