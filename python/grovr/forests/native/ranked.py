"""Covariates as ranks. A tree only ever compares values within a column."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError


@dataclass(frozen=True)
class Ranked:
    """Rank 0 is a missing value, and rank r is `levels[column][r - 1]`."""

    ranks: Ints
    levels: tuple[Floats, ...]

    @classmethod
    def of(cls, matrix: "Floats | Ranked") -> "Ranked":
        if isinstance(matrix, Ranked):
            return matrix
        matrix = np.asarray(matrix, np.float64)
        if matrix.ndim != 2 or not matrix.size:
            raise InputError(f"A forest needs rows and columns; got the shape {matrix.shape}.")
        ranks, levels = np.empty(matrix.shape, np.int32), []
        for position, column in enumerate(matrix.T):
            values, codes = np.unique(column, return_inverse=True)
            known = values[~np.isnan(values)]
            ranks[:, position] = np.where(codes < len(known), codes + 1, 0)
            levels.append(known)
        return cls(ranks, tuple(levels))

    def __len__(self) -> int:
        return len(self.ranks)

    def take(self, rows: Ints) -> "Ranked":
        """Some of the rows, by position or by a mask."""
        return Ranked(np.ascontiguousarray(self.ranks[rows]), self.levels)

    def matrix(self) -> Floats:
        matrix = np.empty(self.ranks.shape, order="F")
        for position, levels in enumerate(self.levels):
            matrix[:, position] = np.append(np.nan, levels)[self.ranks[:, position]]
        return matrix


def ranks_among(levels: tuple[Floats, ...], new: Floats | Ranked) -> Ints:
    """Each new value gets the rank of the lowest level that is not below it."""
    if isinstance(new, Ranked) and new.levels is levels:
        return new.ranks
    matrix = new.matrix() if isinstance(new, Ranked) else np.asarray(new, np.float64)
    if matrix.ndim != 2 or matrix.shape[1] != len(levels):
        raise InputError(f"The forest takes {len(levels):,} columns; got the shape {matrix.shape}.")
    ranks = np.empty(matrix.shape, np.int32)
    for position, (known, column) in enumerate(zip(levels, matrix.T, strict=True)):
        order = column.argsort()  # Searching is several times faster in order.
        values = column[order]
        ranks[order, position] = np.where(np.isnan(values), 0, known.searchsorted(values) + 1)
    return ranks
