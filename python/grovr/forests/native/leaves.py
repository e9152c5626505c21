"""Sending rows down trees: to fill and prune a new tree's leaves, and to predict."""

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, routine, step
from grovr.forests.native.layout import BLOCK, CHILD, COLUMN, FILLED, LOW, MEAN_WEIGHT, NODE, SPAN
from grovr.forests.native.records import Pointer, Record, ahead, lowest_one, zeros
from grovr.forests.native.vectors import doubles, load4, store


def new_walker(ranks: Ints) -> Record:
    return Record(
        ranks=ranks,
        columns=ranks.shape[1],
        rows=zeros(np.int32, BLOCK),
        reached=zeros(np.int32, BLOCK),
        moving=zeros(np.int32, BLOCK),
        places=zeros(np.int32, BLOCK),
        starts=zeros(np.int64, BLOCK),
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


@routine
def walk(walker: Record, nodes: Pointer, root: int, rows: Pointer, count: int) -> None:
    """Put the leaf of each of a block of rows in `walker.reached`.

    Every row takes a step before any takes the next, so that no load waits for another. After every
    few steps, those that have arrived drop out.
    """
    places, starts, moving = walker.places, walker.starts, walker.moving
    for i in range(count):
        places[i], starts[i], moving[i] = root, rows[i] * walker.columns, i
    steps = 4
    while count:
        for _ in range(steps):
            for i in range(count):
                places[i] = _descend(nodes, places[i], ahead(walker.ranks, starts[i]))
        kept, steps = 0, 3
        for i in range(count):
            node, row = _descend(nodes, places[i], ahead(walker.ranks, starts[i])), moving[i]
            places[kept], starts[kept], moving[kept], walker.reached[row] = (
                node,
                starts[i],
                row,
                node,
            )
            kept += nodes[node + SPAN] >= 0
        count = kept


@routine
def fill_leaves(work: Record, grown: int, rows: Pointer, count: int) -> None:
    """Sum each leaf's rows in their order. The sums lie at the leaves' numbers."""
    sums, width = work.sums, work.leaf_width
    for at in range(0, (grown + 1) // 2 * width, 4):
        store(sums, at, doubles(0))
    for start in range(0, count, BLOCK):
        size = min(BLOCK, count - start)
        walk(work.walker, work.nodes, 0, ahead(rows, start), size)
        for i in range(size):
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
    for first in range(start, stop, BLOCK):
        for tree in range(batch.trees):
            for i in range(_walk_block(walker, batch, tree, first, min(first + BLOCK, stop))):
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
