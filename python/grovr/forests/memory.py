"""Refusing a forest that would not fit in memory, before growing it."""

import gc

import psutil

from grovr.core.errors import LimitError
from grovr_bridge import call

GB = 1e9


def forest_bytes(
    rows: int,
    features: int,
    *,
    num_trees: int = 2000,
    sample_fraction: float = 0.5,
    min_node_size: int = 5,
    leaf_values: int = 0,
) -> int:
    """Roughly the peak memory of growing a forest that keeps `leaf_values` extra sums a leaf."""
    stored = sample_fraction * (14 + (70 + 2 * leaf_values) / min_node_size)
    # The trees exist in C++ and in R at once, beside a table of every row's leaf in every tree.
    trees = rows * num_trees * (3 * stored + 8)
    return int(trees + 5 * 8 * rows * features)


def require_memory(needed: int, what: str, remedy: str) -> None:
    if needed <= psutil.virtual_memory().available:
        return
    # Forests that were dropped may still be waiting for either collector.
    gc.collect()
    call("base::gc")
    if needed > (available := psutil.virtual_memory().available):
        raise LimitError(
            f"{what} needs about {needed / GB:,.1f} GB of memory, and {available / GB:,.1f} GB is "
            f"available. {remedy}"
        )
