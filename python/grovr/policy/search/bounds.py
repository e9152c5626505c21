"""Upper bounds on every tree of depth 2, from histograms over pairs of columns.

A bound gives each loose row the better of its fates. Gains are counted from those of a good
tree, so a loose row adds slack only where a candidate disagrees with that tree.
"""

from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Bools, Ints
from grovr.core.compiled import Workers, kernel, step
from grovr.policy.search.grid import IN, LANES, OUT, Grid, state_in_strip
from grovr.policy.search.lanes import (
    Vector,
    Vectors,
    as_vectors,
    blank,
    int64,
    larger,
    load,
    splat,
    store,
    where_reaches,
)
from grovr.policy.search.ranks import Ranks
from grovr.policy.search.task import NEVER

FEW_LEVELS = 16  # Up to this many, a root's right sides come from its left sides by subtraction.


class Bounds(NamedTuple):
    sides: Ints  # By root, side and strip: on what that side gains.
    through: Ints  # By root, side, block of strips and column: on trees that split there on it.
    roots: Ints  # By root: on its trees.


class _Sweep(NamedTuple):
    """One thread's working memory."""

    in_order: Ints  # The gains, by action, in the root's order.
    rows: Ints  # In the root's order, but for some sorting inside each strip.
    gains: Ints  # By action, for those rows.
    bins: Ints  # One group's, for those rows.
    packed: Vectors  # The same memory.
    table: Vectors  # Three planes of bins: a's lead over b in rows where it leads, b's, and rows.
    cells: Ints  # The same memory, number by number.
    saved: Vectors  # The left side's table before each of a few strips, and after them all.
    saved_totals: Ints  # What a and b gain in each of those.
    splits: Vectors  # By side, strip and group: a bound on the side's split on each column.
    by_seat: Ints  # The same memory, by side, strip and seat.


def bound_trees(ranks: Ranks, grid: Grid, gains: Ints, min_size: int, workers: Workers) -> Bounds:
    (columns, rows), depth = ranks.order.shape, int(grid.depths[0])
    blocks = min(max(rows // (8 * columns), 1), depth)  # Keeps `through` smaller than the data.
    bounds = Bounds(
        np.full((columns, 2, depth), NEVER),
        np.full((columns, 2, blocks, columns), NEVER),
        np.full(columns, NEVER),
    )
    missing = np.zeros(columns, dtype=np.int64)
    for column in np.flatnonzero(ranks.missing_first):
        missing[column - 1 : column + 1] = np.isnan(ranks.values(ranks.features[column])).sum()
    twins = np.arange(columns) + np.sign(missing) * np.where(ranks.missing_first, -1, 1)

    def bound(roots: Ints) -> None:
        table, splits = blank(3, depth, LANES), blank(2, depth, len(grid.depths), LANES)
        bins = np.empty((rows, LANES), np.uint16)
        sweep = _Sweep(
            in_order=np.empty_like(gains),
            rows=np.empty(rows, np.uint32),
            gains=np.empty_like(gains),
            bins=bins,
            packed=as_vectors(bins.view(np.int64)),
            table=as_vectors(table),
            cells=table.reshape(-1),
            saved=as_vectors(blank(FEW_LEVELS + 1, 3, depth, LANES)),
            saved_totals=np.empty((FEW_LEVELS + 1, 2), np.int64),
            splits=as_vectors(splits),
            by_seat=splits.reshape(2, depth, -1),
        )
        given = (ranks.order, twins, missing, gains, min_size, workers.stop)
        _bound_roots(roots, grid, sweep, bounds, *given)
        workers.check()

    workers.share(bound, np.arange(columns))
    return bounds


@kernel
def _bound_roots(
    roots: Ints,
    grid: Grid,
    sweep: _Sweep,
    bounds: Bounds,
    order: Ints,
    twins: Ints,
    missing: Ints,
    gains: Ints,
    min_size: int,
    stop: Bools,
) -> None:
    actions, groups = len(gains), len(grid.depths)
    for root in roots:
        has_open = _line_up(grid, sweep, order, gains, root)
        few = not has_open and grid.sizes[root] <= FEW_LEVELS
        for slot in range(len(sweep.splits)):
            store(sweep.splits, slot, splat(sweep.splits, NEVER))
        for group in range(groups):
            if stop[0]:
                return
            for position in range(len(sweep.rows)):
                row = group * len(sweep.rows) + sweep.rows[position]
                store(sweep.packed, position, load(grid.packed, row))
            for job in range(2 * actions * actions):
                side, a, b = job % 2, job // 2 // actions, job // 2 % actions
                if a < b:
                    _grow_side(grid, sweep, bounds.sides, min_size, root, side, group, a, b, few)
        for job in range((4 if missing[root] else 2) if has_open else 0):
            side, column = job % 2, twins[root] if job >= 2 else root
            wraps = (column > root) if side else (column < root)
            wrapped = missing[root] if wraps else 0
            _bound_bands(grid, sweep, min_size, root, side, column, wrapped)
        _sum_up(grid, sweep, bounds, root)


@step
def _line_up(grid: Grid, sweep: _Sweep, order: Ints, gains: Ints, root: int) -> bool:
    """Gather the rows in the root's order, and say whether any of its strips is open.

    In an open strip the rows that could gain come first, which makes a branch predictable.
    """
    in_order, has_open = sweep.in_order, False
    for action in range(len(gains)):
        for position in range(len(sweep.rows)):
            gain = gains[action, order[root, position]]
            in_order[action, position] = sweep.gains[action, position] = gain
    for position in range(len(sweep.rows)):
        sweep.rows[position] = order[root, position]
    for strip in range(grid.sizes[root]):
        front, back = grid.edges[root, strip], grid.edges[root, strip + 1] - 1
        if grid.tops[root, strip] == front:
            continue
        has_open = True
        for position in range(np.uint64(front), np.uint64(back + 1)):
            hopeful = False
            for action in range(len(gains)):
                hopeful |= in_order[action, position] > 0
            place = np.uint64(back + (front - back) * hopeful)
            sweep.rows[place] = order[root, position]
            for action in range(len(gains)):
                sweep.gains[action, place] = in_order[action, position]
            front, back = front + hopeful, back - (not hopeful)
    return has_open


@step
def _rise(gain: int, old: int, new: int) -> int:
    """A loose row counts for its gain only if that is positive, and a row that is in for any."""
    return (max(gain, 0) & -int64(old == OUT)) + (min(gain, 0) & -int64(new == IN))


@step
def _grow_side(
    grid: Grid,
    sweep: _Sweep,
    sides: Ints,
    min_size: int,
    root: int,
    side: int,
    group: int,
    a: int,
    b: int,
    few: bool,
) -> None:
    """Add the strips to one side in turn, and bound its splits between a and b at each."""
    cells, strips, rows = sweep.cells, grid.sizes[root], len(sweep.rows)
    plane = LANES * grid.depths[0]
    for cell in range(LANES * grid.depths[group]):
        cells[cell] = cells[plane + cell] = cells[2 * plane + cell] = 0
    total_a = total_b = count = int64(0)
    for move in range(2 * strips):
        strip = strips - 1 - move // 2 if side else move // 2
        during = state_in_strip(grid, root, strip, side)
        old, new = (during, IN) if move % 2 else (OUT, during)
        start, end = grid.edges[root, strip], grid.edges[root, strip + 1]
        starved = grid.tops[root, strip] < min_size if side else start > rows - min_size
        if not few and (starved or move == 2 * strips - 1):
            break  # Too few rows are left for the other side.
        if few and side and old != new:
            total_a, total_b = _subtract_saved(grid, sweep, group, strips, strip)
        adding = old != new and not (few and side == 1)
        # Unsigned indexes spare numba's test for counting from the end.
        for row in range(np.uint64(start), np.uint64(end if adding else start)):
            gain_a, gain_b = sweep.gains[a, row], sweep.gains[b, row]
            rise_a, rise_b = _rise(gain_a, old, new), _rise(gain_b, old, new)
            total_a, total_b = total_a + rise_a, total_b + rise_b
            if rise_a != rise_b:
                lead, at = abs(rise_a - rise_b), plane * (gain_a < gain_b)
                for seat in range(LANES):
                    cells[np.uint64(sweep.bins[row, seat] + at + seat)] += lead
            if old == OUT and min_size > 1:
                for seat in range(LANES):
                    cells[np.uint64(sweep.bins[row, seat] + 2 * plane + seat)] += 1
        if few and not side:
            _save(grid, sweep, group, strip + move % 2, total_a, total_b)
        count += end - start if old == OUT and new != OUT else 0
        if move % 2 or grid.tops[root, strip] < min_size or start > rows - min_size:
            continue
        sides[root, side, strip] = max(sides[root, side, strip], total_a, total_b)
        if count >= 2 * min_size:
            slot = (side * grid.depths[0] + strip) * len(grid.depths) + group
            best = _best_split(grid, sweep.table, group, total_a, total_b, count, min_size)
            store(sweep.splits, slot, larger(load(sweep.splits, slot), best))


@step
def _save(grid: Grid, sweep: _Sweep, group: int, strip: int, total_a: int, total_b: int) -> None:
    depth = grid.depths[0]
    sweep.saved_totals[strip, 0], sweep.saved_totals[strip, 1] = total_a, total_b
    for plane in range(3):
        for at in range(plane * depth, plane * depth + grid.depths[group]):
            store(sweep.saved, 3 * depth * strip + at, load(sweep.table, at))


@step
def _subtract_saved(grid: Grid, sweep: _Sweep, group: int, end: int, start: int) -> tuple[int, int]:
    """Fill the table with the strips from `start` to `end`. Gives what a and b gain in them."""
    depth, saved, totals = grid.depths[0], sweep.saved, sweep.saved_totals
    for plane in range(3):
        for at in range(plane * depth, plane * depth + grid.depths[group]):
            whole, before = load(saved, 3 * depth * end + at), load(saved, 3 * depth * start + at)
            store(sweep.table, at, whole - before)
    return totals[end, 0] - totals[start, 0], totals[end, 1] - totals[start, 1]


@step
def _best_split(
    grid: Grid, table: Vectors, group: int, total_a: int, total_b: int, count: int, min_size: int
) -> Vector:
    """For each column of a group, a bound on the best split of one side between a and b."""
    never, prefix, before = splat(table, NEVER), splat(table, 0), splat(table, 0)
    a_first, b_first, depth = never, never, grid.depths[0]
    fewest, most = splat(table, min_size), splat(table, count - min_size)
    for bin_ in range(grid.depths[group]):
        lead_a, lead_b = load(table, bin_), load(table, depth + bin_)
        inside, loose = load(table, 2 * depth + bin_), load(grid.opens, group * depth + bin_)
        a_here, b_here = prefix + (lead_a & loose), (lead_b & loose) - prefix
        if min_size > 1:
            room = where_reaches(most, before, before + (inside & loose), never)
            a_here = where_reaches(room, fewest, a_here, never)
            b_here = where_reaches(room, fewest, b_here, never)
        a_first, b_first = larger(a_first, a_here), larger(b_first, b_here)
        prefix, before = prefix + (lead_a - lead_b), before + inside
    return larger(a_first + splat(table, total_b), b_first + splat(table, total_a))


@step
def _bound_bands(
    grid: Grid,
    sweep: _Sweep,
    min_size: int,
    root: int,
    side: int,
    column: int,
    wrapped: int,
) -> None:
    """Tighten the bounds on a second split on the root's own feature, by a running maximum.

    Histograms do badly here, as all of a strip's rows are loose twice over. Walking in from the
    side's far end, one action is given up to a cut and the other after it. On the root's twin,
    the first `wrapped` rows, which lack the value, join those after the cut.
    """
    gains = sweep.in_order
    actions, rows = gains.shape
    strips, seat = grid.sizes[root], grid.seats[column]
    origin, way = (rows - 1, -1) if side else (0, 1)
    lag = max(min_size - wrapped, 0)
    for passed in range(strips):
        sweep.cells[passed] = NEVER
    for pair in range(actions * actions):
        far, near = pair // actions, pair % actions
        size = total = prefix = 0
        best = NEVER
        for passed in range(strips if far != near else 0):
            strip, top = strips - 1 - passed if side else passed, total + best
            for _ in range(grid.edges[root, strip + 1] - grid.edges[root, strip]):
                total += gains[near, np.uint64(origin + way * size)]
                if size - lag >= wrapped:
                    row = np.uint64(origin + way * (size - lag))
                    prefix += gains[far, row] - gains[near, row]
                size += 1
                best = max(best, prefix) if size - lag - wrapped >= min_size else best
                top = max(top, total + best)
            sweep.cells[strip] = max(sweep.cells[strip], top)
    for strip in range(strips):
        sweep.by_seat[side, strip, seat] = min(sweep.by_seat[side, strip, seat], sweep.cells[strip])


@step
def _sum_up(grid: Grid, sweep: _Sweep, bounds: Bounds, root: int) -> None:
    sides, through, columns = bounds.sides, bounds.through, len(grid.seats)
    for strip in range(grid.sizes[root]):
        block = strip * through.shape[2] // grid.sizes[root]
        for side in range(2):
            for seat in range(columns):
                split = sweep.by_seat[side, strip, seat]
                sides[root, side, strip] = max(sides[root, side, strip], split)
        for side in range(2):
            for column in range(columns):
                tree = sweep.by_seat[side, strip, grid.seats[column]] + sides[root, 1 - side, strip]
                through[root, side, block, column] = max(through[root, side, block, column], tree)
        bounds.roots[root] = max(bounds.roots[root], sides[root, 0, strip] + sides[root, 1, strip])
