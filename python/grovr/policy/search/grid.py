"""Each column's rows dealt into bins, which stand for ranges of cuts.

A bin of equal values stands for the one cut at its start. Any other bin is open: it stands for
every cut from its start to its end, and its rows are loose, since they may fall on either side.
The bins of a root column are called strips.
"""

import math
from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, step
from grovr.policy.search.lanes import Vectors, as_vectors, blank
from grovr.policy.search.ranks import Ranks
from grovr.rules.nodes import Node, splits_of

LANES = 8  # Child columns are bounded this many at a time, as a group.
OUT, LOOSE, IN = 0, 1, 2  # Whether a row is on one side of the root.
MOST_BINS = 3600  # Ties can double this, and LANES times that must fit in 16 bits.


class Grid(NamedTuple):
    sizes: Ints  # Each column's number of bins.
    edges: Ints  # By column and bin: the first cut.
    tops: Ints  # By column and bin: the last cut.
    seats: Ints  # Each column's group × LANES + lane. Columns with as many bins sit together.
    bins: Ints  # By group, row and lane: the row's bin, times LANES.
    packed: Vectors  # The same memory, for copying a row's lanes at once.
    depths: Ints  # Each group's most bins.
    opens: Vectors  # By group and bin: all bits set in the lanes where it is open.


def make_grid(ranks: Ranks, min_size: int, reference: Node) -> Grid:
    """About 2√n bins: a bound's slack grows with a bin's rows, and trees differ by about √n.

    Bins narrow towards the ends and the reference tree's thresholds, where rivals are closest.
    """
    columns, rows = ranks.order.shape
    extra = max(rows / 10_000, 1) ** 0.2  # Bins that survive cost more as they grow.
    width = math.ceil(rows / min(2 * math.sqrt(rows) * extra, MOST_BINS))
    focus = np.zeros(columns, dtype=np.int64)
    for split in splits_of(reference):
        twins = ranks.features == split.feature
        focus[twins] = ranks.rank[twins, np.argmax(ranks.values(split.feature) == split.threshold)]
    sizes = np.empty(columns, dtype=np.int64)
    edges, tops = np.empty((2, columns, min(rows, 2 * rows // width + 800) + 1), dtype=np.int64)
    _draw_edges(ranks.order, ranks.rank, width, min_size, focus, sizes, edges, tops)
    seated = np.argsort(-sizes, kind="stable")
    seats, depths = np.argsort(seated), sizes[seated[::LANES]]
    bins = np.zeros((len(depths), rows, LANES), dtype=np.uint16)
    opens = blank(len(depths), depths[0], LANES)
    opens.fill(0)
    _deal(ranks.order, sizes, edges, tops, seats, bins, opens)
    return Grid(
        sizes, edges, tops, seats, bins, as_vectors(bins.view(np.int64)), depths, as_vectors(opens)
    )


@step
def next_cut(order: Ints, rank: Ints, column: int, position: int) -> int:
    """The first cut above a position."""
    position += 1
    while position < order.shape[1] and rank[column, order[column, position]] != position:
        position += 1
    return position


@step
def state_in_strip(grid: Grid, root: int, strip: int, side: int) -> int:
    """Where a strip's rows stand when the root's cut is one of the strip's."""
    if grid.tops[root, strip] > grid.edges[root, strip]:
        return LOOSE
    return IN if side else OUT


@kernel
def _draw_edges(
    order: Ints,
    rank: Ints,
    width: int,
    min_size: int,
    focus: Ints,
    sizes: Ints,
    edges: Ints,
    tops: Ints,
) -> None:
    rows = order.shape[1]
    for column in range(len(order)):
        start = size = 0
        while start < rows:
            near = min(start, rows - start, abs(start - focus[column]))
            end = start + min(width, max(near // 4, 2, min_size - start))
            end = rank[column, order[column, end]] if end < rows else rows
            if end == start:
                end = next_cut(order, rank, column, start)
            edges[column, size] = start
            tops[column, size] = start if rank[column, order[column, end - 1]] == start else end
            start, size = end, size + 1
        sizes[column], edges[column, size] = size, rows


@kernel
def _deal(
    order: Ints, sizes: Ints, edges: Ints, tops: Ints, seats: Ints, bins: Ints, opens: Ints
) -> None:
    for column in range(len(order)):
        group, seat = seats[column] // LANES, seats[column] % LANES
        for bin_ in range(sizes[column]):
            opens[group, bin_, seat] = -1 if tops[column, bin_] > edges[column, bin_] else 0
            for position in range(edges[column, bin_], edges[column, bin_ + 1]):
                bins[group, order[column, position], seat] = LANES * bin_
