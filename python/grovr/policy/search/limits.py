"""How long a search will take, judged from its size alone, and the refusal of hours."""

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import LimitError

BRIEF_CELLS = 100_000  # Below this many rows × columns, threads cost more than they save.
MOST_SECONDS = 3600
MOST_COLUMNS = 10_000  # The bounds take 16 bytes for each pair of columns.


def count_levels(matrix: Floats) -> Floats:
    """The distinct values in each column that a search sees. One with gaps enters twice."""
    levels = [len(np.unique(values)) for values in matrix.T]
    return np.repeat(np.array(levels, dtype=np.float64), 1 + np.isnan(matrix).any(axis=0))


def native_seconds(rows: int, levels: Floats, actions: int, depth: int) -> float:
    """One core's time, on rewards that are pure noise."""
    if depth < 2:
        return 2e-9 * rows * len(levels) * actions**2
    seconds = (3e-9 * rows * len(levels) + 2e-5) * len(levels) * actions * (actions - 1)
    return seconds * (np.minimum(levels, 4 * rows**0.5).sum() if depth == 3 else 1)


def r_seconds(rows: int, levels: Floats, actions: int, depth: int, split_step: int = 1) -> float:
    """policytree's time. Below each cut that it tries, it solves both sides afresh."""
    cells, cuts = rows * len(levels), np.minimum(levels, rows / split_step).sum()
    if depth < 2:
        return 5e-7 * cells
    return float(cells * (2e-9 * actions * cuts + 3e-7 * len(levels)) * cuts ** (depth - 2))


def refuse_hours(seconds: float, depth: int, remedies: str) -> None:
    if seconds > MOST_SECONDS:
        hours = seconds / 3600
        length = f"{hours:,.1f} hours" if hours < 48 else f"{hours / 24:,.0f} days"
        raise LimitError(
            f"An exact search of depth {depth} would take about {length} of processor time. "
            f"{remedies}; use fewer covariates, or round them to fewer values; or insist with "
            "force=True."
        )
