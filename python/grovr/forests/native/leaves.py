"""Sending rows down trees: to fill and prune a new tree's leaves, and to predict."""

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, routine, step
from grovr.forests.native.layout import (
    BLOCK,
    CHILD,
    COLUMN,
    FILLED,
    LOW,
    MEAN_WEIGHT,
    NODE,
    SOON,
    SPAN,
    WALKED,
)
from grovr.forests.native.lists import ZEROS_FIRST, store_apart
from grovr.forests.native.records import (
    Pointer,
    Record,
    ahead,
    count_ones,
    lowest_one,
    prefetch,
    zeros,
)
from grovr.forests.native.vectors import as_bits, doubles, ints, load4, load8, store, strided

_CROWD = 32  # Fewer rows at a node go on one by one.
_ROOM = 16 * WALKED


def new_walker(ranks: Ints) -> Record:
    return Record(
        ranks=ranks,
        columns=ranks.shape[1],
        rows=zeros(np.int32, WALKED),
        reached=zeros(np.int32, WALKED),
        moving=zeros(np.int32, WALKED),
        places=zeros(np.int32, WALKED),
        starts=zeros(np.int64, WALKED),
        crowds=zeros(np.int32, _ROOM + 2 * WALKED),
        stack=zeros(np.int32, _ROOM // _CROWD + 2, 3),
        zeros_first=ZEROS_FIRST,
    )


def new_findings(trees: int) -> Record:
    """For `find_leaves` to fill."""
    return Record(leaves=zeros(np.int32, trees, BLOCK), rows=zeros(np.int32, BLOCK))


@step
def _descend(nodes: Pointer, node: int, ranks: Pointer) -> int:
    right = np.uint32(ranks[nodes[node + COLUMN]] - nodes[node + LOW]) > np.uint32(
        nodes[node + SPAN]
    )
    child: int = nodes[node + CHILD] + NODE * right
    return child


@step
def _divide_crowds(walker: Record, nodes: Pointer, root: int, rows: Pointer, count: int) -> None:
    """Take the rows down, eight at a time, for as long as many share a node."""
    crowds, stack, done, top = walker.crowds, walker.stack, 0, 0
    for i in range(count):
        crowds[i] = rows[i]
    node, start = root, 0
    while True:
        if count >= _CROWD and nodes[node + SPAN] >= 0 and start < _ROOM:
            # Those that go left stay in place, and wait on the stack.
            ranks, left, right = ahead(walker.ranks, nodes[node + COLUMN]), start, start + count + 8
            low, span, stop = nodes[node + LOW], nodes[node + SPAN], start + count
            for i in range(start, stop, 8):
                above = strided(ranks, ahead(crowds, i), walker.columns) - low
                rights = as_bits((above > span) | (ints(0) > above)) | 255 << min(stop - i, 8) & 255
                eight = load8(crowds, i)
                store_apart(walker, eight, rights, ahead(crowds, left), ahead(crowds, right))
                left, right = left + 8 - count_ones(rights), right + count_ones(rights)
            stack[top], stack[top + 1], stack[top + 2] = nodes[node + CHILD], start, left - start
            node, start, count, top = nodes[node + CHILD] + NODE, stop + 8, stop - left, top + 3
            continue
        for i in range(0, count, _CROWD):
            for k in range(0, _CROWD, 8):
                store(walker.moving, done + i + k, load8(crowds, start + i + k))
                store(walker.reached, done + i + k, ints(node))
        if not top:
            return
        done, top = done + count, top - 3
        node, start, count = stack[top], stack[top + 1], stack[top + 2]


@routine
def walk(walker: Record, nodes: Pointer, root: int, rows: Pointer, count: int) -> None:
    """Put each row's leaf in `walker.reached`. Rows are moved, but a leaf's keep their order.

    Below the crowded nodes, every row takes a step before any takes the next, so that no load waits
    for another. After every few steps, those that have arrived drop out.
    """
    places, starts, moving, kept = walker.places, walker.starts, walker.moving, 0
    _divide_crowds(walker, nodes, root, rows, count)
    for i in range(count):
        rows[i], node = moving[i], walker.reached[i]
        places[kept], starts[kept], moving[kept] = node, rows[i] * walker.columns, i
        kept += nodes[node + SPAN] >= 0
    while count := kept:
        for _ in range(1 + (count < 256)):
            for i in range(count):
                places[i] = _descend(nodes, places[i], ahead(walker.ranks, starts[i]))
        kept = 0
        for i in range(count):
            node, row = _descend(nodes, places[i], ahead(walker.ranks, starts[i])), moving[i]
            places[kept], starts[kept], moving[kept] = node, starts[i], row
            walker.reached[row] = node
            kept += nodes[node + SPAN] >= 0


@routine
def fill_leaves(work: Record, grown: int, rows: Pointer, count: int) -> None:
    """Sum each leaf's rows in their order. The sums lie at the leaves' numbers."""
    sums, width = work.sums, work.leaf_width
    for at in range(0, (grown + 1) // 2 * width, 4):
        store(sums, at, doubles(0))
    for start in range(0, count, WALKED // 2):
        size = min(WALKED // 2, count - start)
        walk(work.walker, work.nodes, 0, ahead(rows, start), size)
        for i in range(size):
            prefetch(work.summands, rows[start + i + SOON] * width)
            work.homes[start + i] = node = work.walker.reached[i]
            _add(sums, work.nodes[node + LOW], work.summands, rows[start + i], width)


@step
def _add(totals: Pointer, to: int, table: Pointer, row: int, width: int) -> None:
    for k in range(0, width, 4):
        store(totals, to * width + k, load4(totals, to * width + k) + load4(table, row * width + k))


@routine
def keep_tree(work: Record, grown: int, prune: bool) -> None:
    """Append the tree to those kept, breadth first, without what pruning removes."""
    nodes, heirs, width, ends = work.nodes, work.heirs, work.leaf_width, work.ends
    # A node's heir takes its place: itself, a descendant if one side is empty, or -1 if both are.
    for number in range(grown - 1, -1, -1):
        heir = node = number * NODE
        if prune and nodes[node + SPAN] < 0:
            heir = node if work.sums[nodes[node + LOW] * width + FILLED] else -1
        elif prune:
            child = nodes[node + CHILD] // NODE
            left, right = heirs[child], heirs[child + 1]
            heir = max(left, right) if min(left, right) < 0 else node
        heirs[number] = heir
    at, end, leaf, kept = ends[0], ends[0] + NODE, ends[1], work.kept_nodes
    kept[at + CHILD] = max(heirs[0], 0)  # Until a node is reached, this says which it is.
    while at < end:
        node = kept[at + CHILD]
        store(kept, at, load4(nodes, node))
        if nodes[node + SPAN] >= 0:
            child = nodes[node + CHILD] // NODE
            kept[end + CHILD], kept[end + NODE + CHILD] = heirs[child], heirs[child + 1]
            kept[at + CHILD] = end
            end += 2 * NODE
        else:
            sums = ahead(work.sums, nodes[node + LOW] * width)
            empty = abs(sums[MEAN_WEIGHT]) <= 1e-16
            for k in range(0, width, 4):
                means = doubles(0) if empty else load4(sums, k) / sums[FILLED]
                store(work.kept_means, leaf * width + k, means)
            kept[at + LOW], kept[at + CHILD] = leaf, at
            leaf += 1
        at += NODE
    ends[0], ends[1] = end, leaf


@step
def _walk_block(walker: Record, batch: Record, tree: int, start: int, stop: int) -> int:
    """Walk the rows from `start`, a multiple of 64, that are out of bag; or all, without bags."""
    count = 0
    for first in range(start, stop, 64):
        free = ~batch.bags[tree * batch.bag_words + (first >> 6)] if batch.bag_words else -1
        if stop - first < 64:
            free &= (1 << (stop - first)) - 1
        while free:
            walker.rows[count] = first + lowest_one(free)
            free &= free - 1
            count += 1
    walk(walker, batch.nodes, batch.roots[tree], walker.rows, count)
    return count


@kernel
def add_leaves(walker: Record, batch: Record, into: Record, start: int, stop: int) -> None:
    """Add to each row's `into.totals` the means of its leaf in each tree, in the trees' order."""
    for first in range(start, stop, WALKED):
        for tree in range(batch.trees):
            for i in range(_walk_block(walker, batch, tree, first, min(first + WALKED, stop))):
                prefetch(into.totals, walker.rows[i + SOON] * batch.width)
                leaf = batch.nodes[walker.reached[i] + LOW]
                _add(into.totals, walker.rows[i], batch.means, leaf, batch.width)


@kernel
def find_leaves(walker: Record, batch: Record, into: Record, start: int, stop: int) -> None:
    """Fill `into.leaves`, trees × BLOCK, for one block. -1 means in the bag, or an empty leaf."""
    for tree in range(batch.trees):
        leaves = ahead(into.leaves, tree * BLOCK - start)
        for row in range(start, stop):
            leaves[row] = -1
        for i in range(_walk_block(walker, batch, tree, start, stop)):
            leaf = batch.nodes[walker.reached[i] + LOW]
            leaves[walker.rows[i]] = leaf if batch.means[leaf * batch.width + FILLED] else -1
