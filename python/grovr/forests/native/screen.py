"""An upper bound on the gain of each column's best cut, eight columns at a time.

grf's arithmetic is then repeated only for the columns whose bound reaches the best gain found,
which is usually one. A bound may be too high, which costs time, but is never too low.

With labels centred on their mean m, a cut's gain is m²W + S²(1/L + 1/R), where W is the node's
weight, L and R are its two parts, and S is the left sum. Each row gets four whole numbers, its
marks, whose sums are exact in any order:

- its centred label, scaled and cut off. S is then known to within `slack`;
- its weight, rounded down;
- its share in the size of a child, rounded up: 1, or its squared distance from the mean of Z;
- 1 in the low half of a word if its Z is small, and otherwise 1 in the high half.
"""

import math

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import (
    BALANCED_RULE,
    BINNED,
    FEWEST_ROWS,
    LABEL,
    LEAST_SPREAD,
    SMALL,
    SQUARE,
    STAGED,
    WEIGHT,
    Z_SQUARED,
    Z,
)
from grovr.forests.native.lists import count_missing
from grovr.forests.native.records import Pointer, Record, ahead, prefetch
from grovr.forests.native.vectors import (
    Vector,
    as_singles,
    doubles,
    four,
    ints,
    lane,
    load4,
    load8,
    load16,
    magnitude,
    running,
    singles,
    sixteen_ints,
    store,
    transposed,
    truncated,
    where,
)

EPSILON = 2.0**-52
_FEW_LISTS = 5  # Up to so many are screened faster one at a time.
_SCALE = 2.0**30
_SIGNS = 0x80008000 - 2**32

# `work.limits`: the slack, the total weight, and the range that a left child's last two marks need.
_SLACK, _TOTAL, _LEAST_SIZE, _MOST_SIZE, _LEAST_HALVES, _MOST_HALVES = range(6)


@routine
def mark_rows(work: Record, count: int) -> float:
    """Fill the marks and limits. Gives the gain that a bound of 1 stands for; 0 if none is safe."""
    node, limits, balanced = work.node, work.limits, work.rule == BALANCED_RULE
    weight, square = node[WEIGHT], node[SQUARE]
    if not (1e-60 < weight < 1e60 and 1e-60 < square < 1e60):
        return 0.0
    mean, rounding = node[LABEL] / weight, 8 * (count + 2) * EPSILON
    scale = _SCALE / math.sqrt(weight * (max(square - mean * node[LABEL], 0) + rounding * square))
    weight_scale, spare = _SCALE / weight, 1 + (count >> 21)
    z_scale = mean_z = 0.0
    least, halves, all_halves, half = int(work.least[FEWEST_ROWS]), 0, 0, 0
    if balanced:
        # A spread that rounding has made negative turns the penalty into a reward.
        if not (1e-60 < node[Z_SQUARED] < 1e60 and work.least[LEAST_SPREAD] >= 0):
            return 0.0
        z_scale, mean_z = _SCALE / 2 / node[Z_SQUARED], node[Z] / weight
        least = max(int(work.least[LEAST_SPREAD] * z_scale - count * rounding * _SCALE), 1)
        if count < 2**15:  # Larger counts would not fit, and there the size matters more.
            half, halves = 2**16, work.min_node_size * (2**16 + 1)
            all_halves = count * half - int(node[SMALL]) * (half - 1)
    by_first = four(scale, weight_scale, 0, min(half, 1) - half if balanced else 0)
    by_weight = four(-mean * scale, 0, mean_z * mean_z * z_scale, 0)
    by_z, by_square = four(0, 0, -2 * mean_z * z_scale, 0), four(0, 0, z_scale, 0)
    offsets, lowest = four(0, -spare, 1, half), truncated(four(1 - 2**31, 0, 1, 0))
    totals = truncated(doubles(0))
    for i in range(count):
        terms = ahead(work.terms, i * work.width)
        scaled = load4(terms, 0) * by_first + by_weight * terms[WEIGHT] + offsets
        if balanced:
            scaled += by_z * terms[Z] + by_square * terms[Z_SQUARED]
        marks = where(truncated(scaled) > lowest, truncated(scaled), lowest)
        store(work.marks, 4 * i, marks)
        totals += marks
    total, all_sizes = lane(totals, 1), lane(totals, 2)
    limits[_SLACK] = count + 2 + int(rounding * math.sqrt(weight * square) * scale)
    limits[_TOTAL], limits[_LEAST_SIZE], limits[_MOST_SIZE] = total, least, all_sizes - least
    limits[_LEAST_HALVES], limits[_MOST_HALVES] = halves, all_halves - halves
    unit: float = total * weight_scale / (scale * scale) * (1 + 1e-5)
    return unit


@step
def _raised(
    best: Vector, limits: Pointer, label: Vector, weight: Vector, size: Vector, halves: Vector
) -> Vector:
    """`best`, raised to the bounds of the cuts with these left sums, where they may be allowed."""
    lacking = (halves - limits[_LEAST_HALVES] | ints(limits[_MOST_HALVES]) - halves) & _SIGNS
    lacking = lacking | (size - limits[_LEAST_SIZE] | ints(limits[_MOST_SIZE]) - size) >> 31
    bound = where(lacking == 0, _bound(limits, label, weight), singles(0))
    return where(bound > best, bound, best)


@step
def _bound(limits: Pointer, label: Vector, weight: Vector) -> Vector:
    left = as_singles(magnitude(label) + limits[_SLACK])
    return left * left / (as_singles(weight) * as_singles(ints(limits[_TOTAL]) - weight))


@routine
def _screen(work: Record, source: Pointer, count: int, binned: bool, tied: bool) -> Vector:
    """Bounds for eight histograms of `count` levels, or for the eight lists at `work.starts`."""
    limits, best = work.limits, singles(0)
    label = weight = size = halves = ints(0)
    missing_label = missing_weight = missing_size = missing_halves = ints(0)
    marks, places, keys = work.marks, work.staged_places, work.staged_keys
    if binned:
        marks, places, keys = source, work.bin_places, work.bin_keys
    # Under the plain rule, and without ties, a cut's position says whether it is allowed.
    simple, fewest = work.rule != BALANCED_RULE and not (binned or tied), limits[_LEAST_SIZE]
    for start in range(0, count - 1, STAGED):
        cuts = min(STAGED, count - 1 - start)
        if not binned:
            for k in range(8 if count > 16 * STAGED else 0):
                for i in range(0, STAGED, 16):
                    prefetch(source, work.starts[k] + start + 2 * STAGED + i)
            for i in range(0, cuts + 1, 4):
                entries = transposed(ahead(source, start + i), work.starts)
                for k in range(4):
                    store(places, 8 * (i + k), (entries[k] & work.id_mask) << 2)
                    store(keys, 8 * (i + k), entries[k] >> work.id_bits)
        if simple:
            for i in range(cuts):
                a, b, _, _ = transposed(marks, ahead(places, 8 * i))
                label, weight = label + a, weight + b
                if fewest <= start + i + 1 <= count - fewest:
                    bound = _bound(limits, label, weight)
                    best = where(bound > best, bound, best)
            continue
        for i in range(0, 8 * cuts, 8):
            a, b, c, d = transposed(marks, ahead(places, i))
            label, weight, size, halves = label + a, weight + b, size + c, halves + d
            raised = _raised(best, limits, label, weight, size, halves)
            if not tied:
                best = raised
                continue
            key = load8(keys, i)
            if work.any_missing:  # They come first, and may go right instead.
                missing = key == 1
                missing_label = where(missing, label, missing_label)
                missing_weight = where(missing, weight, missing_weight)
                missing_size = where(missing, size, missing_size)
                missing_halves = where(missing, halves, missing_halves)
                a, b = label - missing_label, weight - missing_weight
                raised = _raised(raised, limits, a, b, size - missing_size, halves - missing_halves)
            best = where((key == load8(keys, i + 8)) & (key > 0), best, raised)
    return best


@step
def _screen_list(work: Record, entries: Pointer, count: int) -> float:
    """The bound for one list, eight cuts at a time."""
    limits, places, best = work.limits, work.staged_places, singles(0)
    label = weight = size = halves = ints(0)
    missing, apart = count_missing(work, entries, count), truncated(doubles(0))
    for i in range(missing):
        apart += load4(work.marks, 4 * (entries[i] & work.id_mask))
    for i in range(0, count - 1, 8):
        store(places, 0, (load8(entries, i) & work.id_mask) << 2)
        a, b, c, d = transposed(work.marks, places)
        label, weight = running(a, label), running(b, weight)
        size, halves = running(c, size), running(d, halves)
        raised = _raised(best, limits, label, weight, size, halves)
        if missing:
            a, b = label - lane(apart, 0), weight - lane(apart, 1)
            raised = _raised(raised, limits, a, b, size - lane(apart, 2), halves - lane(apart, 3))
        key, following = load8(entries, i) >> work.id_bits, load8(entries, i + 1) >> work.id_bits
        no_cut = (key == following) & (key > 0) | (load8(work.counting, 0) > count - 2 - i)
        best = where(no_cut, best, raised)
    highest = 0.0
    for k in range(8):
        highest = max(highest, lane(best, k))
    return highest


@routine
def bound_columns(work: Record, ids: Pointer, lists: Pointer, count: int, tried: int) -> None:
    """Fill `work.bounds`, in the order drawn. 0 means that a column has no cut that is allowed."""
    columns, chosen, starts, bins = work.sampler.tried, work.chosen, work.starts, work.bins
    if work.flag_width:
        _screen_flags(work, ids, count)
        for k in range(tried):
            bound = 0.0
            for cut in range(work.first_flags[columns[k]], work.first_flags[columns[k] + 1]):
                bound = max(bound, work.flag_bounds[cut])
            work.bounds[k] = bound
    for form in range(work.first_form, work.last_form + 1):
        found, binned = 0, form == BINNED
        for k in range(tried):
            chosen[found] = k
            found += work.forms[columns[k]] == form
        for first in range(0, found, 8):
            lanes, top, tied = min(8, found - first), 0, 0
            if lanes <= _FEW_LISTS and not binned:
                for k in range(first, found):
                    entries = ahead(lists, work.slots[columns[chosen[k]]] * count)
                    work.bounds[chosen[k]] = _screen_list(work, entries, count)
                break
            for k in range(8):
                column = columns[chosen[first + min(k, lanes - 1)]]
                slot = work.slots[column]
                starts[k] = slot if binned else slot * count
                top = max(top, work.levels[column])
                tied |= work.any_missing if binned else work.tied[slot]
            if binned:
                for at in range(0, 32 * (top + 1), 8):
                    store(bins, at, ints(0))
                _add_to_bins(work, ids, count, lanes)
                # Without missing values, level 0 is empty.
                bounds = _screen(work, ahead(bins, 32 - 32 * tied), top + tied, True, tied > 0)
            else:
                bounds = _screen(work, lists, count, False, tied > 0)
            store(work.lane_bounds, 0, bounds)
            for k in range(lanes):
                work.bounds[chosen[first + k]] = work.lane_bounds[k]


@step
def _add_to_bins(work: Record, ids: Pointer, count: int, lanes: int) -> None:
    bins, at, all_marks, width = work.bins, work.starts, work.marks, work.code_width
    if lanes <= 4:
        for k in range(lanes):
            codes = ahead(work.codes, at[k])
            for i in range(count):
                place = 32 * codes[ids[i] * width] + 4 * k
                store(bins, place, load4(bins, place) + load4(all_marks, 4 * i))
        return
    slots = at[0], at[1], at[2], at[3], at[4], at[5], at[6], at[7]
    for i in range(count):
        marks, codes = load4(all_marks, 4 * i), ahead(work.codes, ids[i] * width)
        for k in range(8):
            place = 32 * codes[slots[k]] + 4 * k
            store(bins, place, load4(bins, place) + marks)


@step
def _screen_flags(work: Record, ids: Pointer, count: int) -> None:
    """Bound every cut of the flagged columns. A row's flag is 1 where it goes left."""
    for first in range(0, work.flag_width, 16):
        flags = ahead(work.codes, work.flag_start + first)
        a = b = c = d = sixteen_ints(0)
        for i in range(count):
            marks, left = ahead(work.marks, 4 * i), load16(flags, ids[i] * work.code_width) > 0
            a, b = where(left, a + marks[0], a), where(left, b + marks[1], b)
            c, d = where(left, c + marks[2], c), where(left, d + marks[3], d)
        sums = work.flag_sums
        store(sums, 0, a)
        store(sums, 16, b)
        store(sums, 32, c)
        store(sums, 48, d)
        for k in range(0, 16, 8):
            label, weight = load8(sums, k), load8(sums, k + 16)
            size, halves = load8(sums, k + 32), load8(sums, k + 48)
            bounds = _raised(singles(0), work.limits, label, weight, size, halves)
            store(work.flag_bounds, first + k, bounds)
