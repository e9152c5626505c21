"""Roughly how long a forest takes to grow. Its memory is estimated in memory.py."""

import math

import numpy as np

from grovr.core.arrays import Floats
from grovr.forests.native.layout import BINNED_LEVELS


def forest_seconds(
    X: Floats, *, num_trees: int, causal: bool, rows: int | None = None, engine: str = "auto"
) -> float:
    """Processor seconds for one regression or causal forest, without its nuisances.

    It has grf's default options, and grows on `rows` rows, by default all, with columns like X's.
    """
    rows, columns = rows or len(X), int(X.shape[1])
    listed: int = sum(len(np.unique(column)) > BINNED_LEVELS for column in X[:2000].T)
    tried: int = min(math.ceil(math.sqrt(columns) + 20), columns)
    steps: float = num_trees * rows * math.log2(rows)
    if engine == "r":
        return 7e-9 * steps * (tried + 10)
    # A causal tree needs both arms in each child, so it stops splitting sooner.
    return (
        1e-9 * steps * (4 + 0.15 * tried + 0.11 * listed + 0.03 * columns) * (0.7 if causal else 1)
    )
