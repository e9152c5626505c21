"""Refusing a forest that would not fit in memory, before growing it."""

import gc

import psutil

from grovr.core.compiled import thread_count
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


def native_bytes(
    rows: int,
    features: int,
    *,
    num_trees: int = 2000,
    sample_fraction: float = 0.5,
    min_node_size: int = 5,
    leaf_values: int = 0,
    threads: int | None = None,
    keep: bool = True,
) -> int:
    """The same for the native engine, which without `keep` holds only the trees it is growing."""
    data = rows * (28 * features + 300)
    workspaces = thread_count(threads) * rows * sample_fraction * (6 * features + 250)
    leaves = num_trees * rows * sample_fraction / (1.5 * min_node_size + 1.5)
    # The trees exist twice while they are joined.
    return int(data + workspaces + keep * 2 * leaves * (24 + 8 * leaf_values))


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
