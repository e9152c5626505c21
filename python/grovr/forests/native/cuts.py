"""A column's best cut by grf's own arithmetic.

grf sums each run of equal values in the node's order, and then adds the run to the left total.
Missing values are the first run, and are tried on the left and then on the right.
"""

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import (
    BALANCED_RULE,
    CLASS_RULE,
    CLASSES,
    COUNT,
    EVENT,
    FEWEST_ROWS,
    LABEL,
    LEAST_SPREAD,
    LISTED,
    RATIO_LABELS,
    SMALL,
    SOON,
    WEIGHT,
    Z_SQUARED,
    Z,
)
from grovr.forests.native.records import Pointer, Record, ahead, prefetch
from grovr.forests.native.vectors import Vector, doubles, lane, load4, store, where

FORBIDDEN = float("inf")  # As a penalty.

# The gain, the highest rank that goes left, 1 if missing values go right, and the rows on the left.
type Cut = tuple[float, int, int, int]


@step
def _all_if(work: Record, condition: bool) -> Vector:
    """The condition in every lane. Through a table, it cannot become a branch."""
    return load4(work.zeros_and_ones, 4 * condition) > 0


@step
def _sum_levels(work: Record, ids: Pointer, count: int, column: int) -> int:
    """Sum a binned column's runs. Each lies at its rank; `work.order` lists those with rows."""
    runs, width, codes = work.runs, work.width, ahead(work.codes, work.slots[column])
    for at in range(0, (work.levels[column] + 1) * width, 4):
        store(runs, at, doubles(0))
    for k in range(0, width, 8):
        terms, both = ahead(work.terms, k), k + 4 < width
        if work.levels[column] == 2 and not work.gappy[column]:  # Only the left run is needed.
            left = more = doubles(0)
            for i in range(count):
                first = _all_if(work, codes[ids[i] * work.code_width] == 1)
                left += where(first, load4(terms, i * width), doubles(0))
                more += where(first, load4(terms, i * width + 4), doubles(0))
            store(runs, width + k + 4 * both, more)
            store(runs, width + k, left)
            runs[2 * width + COUNT] = count - runs[width + COUNT]
            continue
        for i in range(count):
            at = codes[ids[i] * work.code_width] * width + k
            store(runs, at, load4(runs, at) + load4(terms, i * width))
            if both:
                store(runs, at + 4, load4(runs, at + 4) + load4(terms, i * width + 4))
    found = 0
    for rank in range(work.levels[column] + 1):
        work.order[found] = work.run_ranks[rank] = rank
        found += runs[rank * width + COUNT] > 0
    return found


@step
def _sum_runs(work: Record, ids: Pointer, entries: Pointer, count: int, ranks: Pointer) -> int:
    """Sum a sorted list's runs, one after another."""
    run, width = -1, work.width
    for k in range(0, width, 8):
        run, previous, total, more = -1, -1, doubles(0), doubles(0)
        terms, runs = ahead(work.terms, k), ahead(work.runs, k)
        for i in range(count):
            place = entries[i] & work.id_mask
            rank = ranks[ids[place]]
            run += rank != previous
            same = _all_if(work, rank == previous)
            total = where(same, total, doubles(0)) + load4(terms, place * width)
            store(runs, run * width, total)
            if k + 4 < width:
                more = where(same, more, doubles(0)) + load4(terms, place * width + 4)
                store(runs, run * width + 4, more)
            work.run_ranks[run], previous = rank, rank
    return run + 1


@routine
def best_cut(
    work: Record, ids: Pointer, lists: Pointer, count: int, column: int, floor: float, trim: float
) -> Cut:
    """The first of the column's best cuts, if its gain is above `floor`; otherwise a gain of 0.

    A cut is passed over if a rough gain is below `trim` times the best so far.
    """
    slot, mask = work.slots[column], work.id_mask
    listed, own = work.forms[column] == LISTED, ahead(work.ranks, slot * work.capacity)
    table, order, runs = work.runs, work.order, count
    if not listed:
        runs, mask = _sum_levels(work, ids, count, column), 255
    elif work.tied[slot]:
        runs = _sum_runs(work, ids, ahead(lists, slot * count), count, own)
        order = work.counting
    else:  # Each row is a run.
        table, order = work.terms, ahead(lists, slot * count)
    summed = not listed or work.tied[slot] > 0
    sides = 1 + (summed and work.run_ranks[order[0]] == 0)
    if work.rule == CLASS_RULE:
        gain, run, low, rows = _best_class_run(work, table, order, runs, mask, sides, floor)
    else:
        gain, run, low, rows = _best_run(work, table, order, runs, mask, sides, floor, trim)
    if not rows:
        return 0.0, 0, 0, 0
    return gain, int(work.run_ranks[run] if summed else own[ids[run]]), low, rows


@step
def _best_run(
    work: Record,
    table: Pointer,
    order: Pointer,
    runs: int,
    mask: int,
    sides: int,
    floor: float,
    trim: float,
) -> Cut:
    """The cut, with its last run on the left in place of a rank."""
    width = work.width
    total, weight, balanced = work.node[LABEL], work.node[WEIGHT], work.rule == BALANCED_RULE
    best, bar, found, side, rows = floor, floor * trim, 0, 0, 0.0
    for missing_right in range(sides):
        left = more = doubles(0)
        for j in range(missing_right, runs - 1):
            prefetch(table, (order[j + 4 * SOON] & mask) * width)
            at = (order[j] & mask) * width
            left += load4(table, at)
            if balanced:
                more += load4(table, at + 4)
            sum_left, weight_left = lane(left, LABEL), lane(left, WEIGHT)
            sum_right, weight_right = total - sum_left, weight - weight_left
            sum_left, sum_right = sum_left * sum_left, sum_right * sum_right
            rough = sum_left * weight_right + sum_right * weight_left
            if rough < bar * weight_left * weight_right and weight_right > 0:
                continue
            gain = sum_left / weight_left + sum_right / weight_right
            gain -= _balanced_penalty(work, left, more) if balanced else _penalty(work, left)
            if gain > best:
                best, bar, found, side, rows = (
                    gain,
                    gain * trim,
                    j,
                    missing_right,
                    lane(left, COUNT),
                )
    return best, int(order[found] & mask), side, int(rows)


@step
def _best_class_run(
    work: Record, table: Pointer, order: Pointer, runs: int, mask: int, sides: int, floor: float
) -> Cut:
    left, node, cut = work.left, work.node, (0.0, 0, 0, 0)
    for missing_right in range(sides):
        for k in range(CLASSES, work.width):
            left[k] = 0
        firsts = doubles(0)
        for j in range(missing_right, runs - 1):
            terms, squares_left, squares_right = (
                ahead(table, (order[j] & mask) * work.width),
                0.0,
                0.0,
            )
            firsts += load4(terms, 0)
            for k in range(CLASSES, work.width, 4):  # Classes past the last add zeros.
                sums = load4(left, k) + load4(terms, k)
                store(left, k, sums)
                others = load4(node, k) - sums
                for i in range(4):
                    squares_left += lane(sums * sums, i)
                    squares_right += lane(others * others, i)
            rows = lane(firsts, COUNT)
            gain = squares_right / (node[COUNT] - rows) + squares_left / rows
            if gain > floor and (gain := gain - _penalty(work, firsts)) > floor:
                cut, floor = (gain, int(order[j] & mask), missing_right, int(rows)), gain
    return cut


@step
def _penalty(work: Record, left: Vector) -> float:
    rows = lane(left, COUNT)
    others = work.node[COUNT] - rows
    if min(rows, others) < work.least[FEWEST_ROWS]:
        return FORBIDDEN
    penalty: float = work.penalty * (1 / rows + 1 / others) if work.penalty else 0.0
    return penalty


@step
def _balanced_penalty(work: Record, left: Vector, more: Vector) -> float:
    """Each child needs rows on both sides of the mean of Z, and a share of its spread."""
    node, small, weight = work.node, lane(left, SMALL), lane(left, WEIGHT)
    large = lane(left, COUNT) - small
    fewest = min(small, large, node[SMALL] - small, node[COUNT] - node[SMALL] - large)
    if fewest < work.min_node_size:
        return FORBIDDEN
    z, z_squared, events = lane(more, Z - 4), lane(more, Z_SQUARED - 4), lane(more, EVENT - 4)
    if (
        work.labelling == RATIO_LABELS
        and min(events, node[EVENT] - events) < work.least[FEWEST_ROWS]
    ):
        return FORBIDDEN
    other_z = node[Z] - z
    spread = z_squared - z * z / weight
    other = node[Z_SQUARED] - z_squared - other_z * other_z / (node[WEIGHT] - weight)
    if (
        spread < work.least[LEAST_SPREAD]
        or other < work.least[LEAST_SPREAD]
        or spread == 0
        or other == 0
    ):
        return FORBIDDEN
    penalty: float = work.penalty * (1 / spread + 1 / other)
    return penalty
