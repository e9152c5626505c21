"""Scores: what every design gives, and all that a rule, an audit or a ranking needs."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Estimate, Sample


@dataclass(frozen=True)
class Scores:
    """Each row's doubly robust score under each arm, the control first.

    `values` are in the outcome's own units and sign. Without `levels`, only their differences from
    the control mean anything. `costs` are in the same units, for each row and arm. A row of weight
    zero has no score and takes part in no mean.
    """

    values: Floats
    arms: tuple[Hashable, ...]
    sample: Sample
    lower_is_better: bool = False
    costs: Floats | None = None
    levels: bool = True

    def __len__(self) -> int:
        return len(self.values)

    def as_rewards(self, values: Floats) -> Floats:
        """Anything in the outcome's units, by row and arm, turned so that more is better."""
        signed = -values if self.lower_is_better else values
        return signed if self.costs is None else signed - self.costs

    @cached_property
    def rewards(self) -> Floats:
        return self.as_rewards(self.values)

    @cached_property
    def benefits(self) -> Floats:
        """Each arm's reward less the control's."""
        return self.rewards - self.rewards[:, :1]

    def take(self, rows: Ints | Bools) -> "Scores":
        costs = None if self.costs is None else self.costs[rows]
        return replace(self, values=self.values[rows], sample=self.sample.take(rows), costs=costs)

    def chances(self, actions: Ints | int) -> Floats:
        """Each row's arm, or one arm for all, as a chance of each arm."""
        return np.broadcast_to(np.eye(len(self.arms))[actions], self.values.shape)

    def value(self, chances: Floats, within: Bools | None = None) -> Estimate:
        """The mean reward when rows get the arms with these chances.

        The difference of two allocations gives their paired difference in value.
        """
        return self.sample.estimate_mean((chances * self.rewards).sum(axis=1), within)
