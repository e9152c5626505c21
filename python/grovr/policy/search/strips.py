"""One root column's strips that the bounds could not rule out, each opened as a box."""

from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import kernel, step
from grovr.policy.search.bounds import Bounds
from grovr.policy.search.boxes import FINISHED, FULL, PRICED, Search, floor_from, need_for, refine
from grovr.policy.search.grid import IN, LANES, LOOSE, OUT, Grid, state_in_strip
from grovr.policy.search.lanes import Vector, Vectors, int64, lane, larger, load, splat, store

PLENTY = 2**31 - 1  # A leaf's row counts, which never bind.
CHUNK = 1024  # Rows moved at a time, which stay in the cache from one column to the next.


class Histograms(NamedTuple):
    """Each side's measures and rows, by bin of each column that it may still split on."""

    columns: Ints  # The left side's columns, then the right's.
    starts: Ints  # Where each side's begin in `columns`, and their end.
    sums: Vectors  # By entry of `columns`, bin and action, as in `Search.measures`.
    counts: Ints  # By entry and bin.
    totals: Vectors  # By side and action.
    changes: Vectors  # Scratch, by action and row of a chunk.
    bins: Ints  # Scratch, by row of a chunk.


@kernel
def search_root(search: Search, grid: Grid, bounds: Bounds, held: Histograms) -> int:
    """Find the best tree on this root column that reaches its floor, if there is one."""
    root, rows, sides = search.root, search.order.shape[1], bounds.sides
    _empty(search, grid, bounds, held)
    passed = -1  # The rows before this are on the left, and the rest on the right.
    for strip in range(grid.sizes[root]):
        start, end = grid.edges[root, strip], grid.edges[root, strip + 1]
        need = lane(need_for(search, floor_from(search, start)), PRICED)
        lids = (sides[root, 0, strip], sides[root, 1, strip])
        if lids[0] + lids[1] < need:
            continue
        count = int64(0)
        for side in range(2):
            during = state_in_strip(grid, root, strip, side)
            ahead, behind = (IN, OUT) if side else (OUT, IN)
            for move in range(3):  # One call of `_move` compiles in a third of the time.
                if move == 0 and side and passed < 0:
                    first, last, old, new = start, rows, OUT, IN
                elif move == 0:
                    first, last, old, new = max(passed, 0), start, ahead, behind
                elif move == 1:
                    first, last, old, new = start, end, ahead, during
                else:
                    count = _list_options(search, grid, bounds, held, strip, side, need, count)
                    if count < 0:
                        return FULL
                    first, last, old, new = start, end, during, behind
                for part in range(first, last if old != new else first, CHUNK):
                    _move(search, grid, held, side, part, min(part + CHUNK, last), old, new)
        passed = end
        status = refine(search, start, grid.tops[root, strip], count, lids)
        if status != FINISHED:
            return status
    return FINISHED


@step
def _empty(search: Search, grid: Grid, bounds: Bounds, held: Histograms) -> None:
    """Start with no rows, and the columns through which some tree may reach the floor."""
    need = lane(need_for(search, search.floors[search.root]), PRICED)
    slots, depth, zero = search.actions + 1, held.counts.shape[1], splat(held.sums, 0)
    entries = 0
    for side in range(2):
        held.starts[side] = entries
        for column in range(len(grid.sizes)):
            live = False
            for block in range(bounds.through.shape[2]):
                live |= bounds.through[search.root, side, block, column] >= need
            held.columns[entries] = column
            entries += live
    held.starts[2] = entries
    for cell in range(entries * depth * slots):
        store(held.sums, cell, zero)
    for entry in range(entries):
        for bin_ in range(depth):
            held.counts[entry, bin_] = 0
    for slot in range(2 * slots):
        store(held.totals, slot, zero)


@step
def _counted(measure: Vector, zero: Vector, state: int) -> Vector:
    return zero if state == OUT else larger(measure, zero) if state == LOOSE else measure


@step
def _move(
    search: Search,
    grid: Grid,
    held: Histograms,
    side: int,
    first: int,
    last: int,
    old: int,
    new: int,
) -> None:
    """Change the state, on one side, of the root's rows from `first` to `last`."""
    slots, depth, zero = search.actions + 1, held.counts.shape[1], splat(held.sums, 0)
    joined = int64(old == OUT) - int64(new == OUT)
    order, root, moved = search.order, search.root, range(np.uint64(last - first))
    # Gathering in loops of its own lets the processor wait for many rows at once.
    for slot in range(slots):
        for i in moved:
            row = order[root, np.uint64(first) + i]
            store(held.changes, slot * CHUNK + int64(i), load(search.measures, row * slots + slot))
        total = load(held.totals, side * slots + slot)
        for at in range(slot * CHUNK, slot * CHUNK + last - first):
            measure = load(held.changes, at)
            change = _counted(measure, zero, new) - _counted(measure, zero, old)
            store(held.changes, at, change)
            total += change
        store(held.totals, side * slots + slot, total)
    for entry in range(held.starts[side], held.starts[side + 1]):
        seat = grid.seats[held.columns[entry]]
        group, seat = np.uint64(seat // LANES), np.uint64(seat % LANES)
        for i in moved:
            held.bins[i] = grid.bins[group, order[root, np.uint64(first) + i], seat] // LANES
        for i in moved:
            held.counts[entry, held.bins[i]] += joined
        for slot in range(slots):
            for i in moved:
                cell = (entry * depth + held.bins[i]) * slots + slot
                change = load(held.changes, slot * CHUNK + int64(i))
                store(held.sums, cell, load(held.sums, cell) + change)


@step
def _list_options(
    search: Search,
    grid: Grid,
    bounds: Bounds,
    held: Histograms,
    strip: int,
    side: int,
    need: int,
    free: int,
) -> int:
    """Append a side's options that may meet the need, leaves first. Gives -1 when out of room."""
    options, root, actions, slots = search.options, search.root, search.actions, search.actions + 1
    rows = search.order.shape[1] - grid.edges[root, strip] if side else grid.tops[root, strip]
    least = need - bounds.sides[root, 1 - side, strip]
    block = strip * bounds.through.shape[2] // grid.sizes[root]
    for action in range(actions):
        leaf = options[free]
        leaf.side, leaf.column, leaf.low, leaf.high = side, root, 0, 0
        leaf.a, leaf.b, leaf.left, leaf.right = action, action, PLENTY, PLENTY
        store(search.bounds, free, load(held.totals, side * slots + action))
        free += 1
    for entry in range(held.starts[side], held.starts[side + 1]):
        column = held.columns[entry]
        if bounds.through[root, side, block, column] < need:
            continue
        for pair in range(actions * actions):
            a, b = pair // actions, pair % actions
            at_edge, before = load(held.totals, side * slots + b), 0
            for bin_ in range(np.uint64(grid.sizes[column] if a != b else 0)):
                cell = (entry * held.counts.shape[1] + int64(bin_)) * slots
                low, high = grid.edges[column, bin_], grid.tops[column, bin_]
                sum_b, inside = load(held.sums, cell + b), held.counts[entry, bin_]
                bound = at_edge + load(held.sums, cell + actions) - sum_b if high > low else at_edge
                if lane(bound, PRICED) >= least:
                    option = options[free]
                    option.side, option.column, option.low, option.high = side, column, low, high
                    option.a, option.b = a, b
                    option.left, option.right = before + inside * (high > low), rows - before
                    store(search.bounds, free, bound)
                    free += 1
                    if free + actions >= len(options):
                        return -1
                at_edge += load(held.sums, cell + a) - sum_b
                before += inside
    return free
