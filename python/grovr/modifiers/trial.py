"""The outcome and design that every test works on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from grovr.core.arrays import Floats, Ints

type Sparse = sparse.csr_array | sparse.csc_array
type Matrix = Floats | Sparse


def membership(codes: Ints, values: Floats, groups: int | None = None) -> Sparse:
    """A row for each unit and a column for each group, with the unit's value in its group's."""
    shape = (len(codes), groups or int(codes.max()) + 1)
    return sparse.csr_array((values, codes, np.arange(len(codes) + 1)), shape=shape)


@dataclass(frozen=True, eq=False)
class Trial:
    """One array for each role, row by row.

    Without a `treatment`, the `outcome` is a score whose mean is the effect. `weights` are
    positive with mean one. `clusters` and `strata` are codes 0, 1, … or None.
    """

    outcome: Floats
    treatment: Floats | None
    weights: Floats
    clusters: Ints | None = None
    strata: Ints | None = None

    def __len__(self) -> int:
        return len(self.outcome)

    @cached_property
    def root(self) -> Floats:
        """Rows are multiplied by this, which makes weighted least squares ordinary."""
        return np.sqrt(self.weights)

    @cached_property
    def arm(self) -> Ints:
        """0 for controls and 1 for the treated. Scores are all one arm."""
        return np.zeros(len(self), int) if self.treatment is None else self.treatment.astype(int)

    @cached_property
    def arms(self) -> Floats:
        """A row of indicators for each arm."""
        return np.array([self.arm == arm for arm in range(self.arm.max() + 1)], dtype=np.float64)

    @cached_property
    def cell(self) -> Ints | None:
        """Codes for the part of each cluster in each arm: cluster × arms + arm."""
        return None if self.clusters is None else self.clusters * len(self.arms) + self.arm

    @cached_property
    def cells(self) -> Sparse | None:
        """Membership of those parts, in rows multiplied by `root`."""
        if self.cell is None:
            return None
        arms = len(self.arms)
        return membership(self.cell, self.root, (int(self.cell.max()) // arms + 1) * arms)

    @cached_property
    def fixed_effects(self) -> Sparse | None:
        """Orthonormal indicators of the strata, in rows multiplied by `root`."""
        if self.strata is None:
            return None
        totals = np.bincount(self.strata, self.weights)
        return membership(self.strata, self.root / np.sqrt(totals)[self.strata])

    @cached_property
    def smallest_arm(self) -> int:
        """The number of independent units in the arm that has the fewest."""
        units = self.arm if self.cell is None else np.unique(self.cell) % len(self.arms)
        return int(np.bincount(units).min())

    @cached_property
    def rounding(self) -> float:
        """A residual variance below this is rounding error."""
        return 1e-22 * float(np.mean(self.outcome**2))
