"""Branch and bound on one range of root cuts, down to single trees.

A box is a range of root cuts with, for each side, a list of options. An option is a leaf, or a
column, a range of its cuts and two actions. Each option has a vector of upper bounds, one lane
for each sum that a winning tree must bring up to a need. Options that no partner on the other
side can bring that far are dropped, and what is left is halved until every range is one cut.
"""

from typing import Any, NamedTuple

import numpy as np

from grovr.core.arrays import Bools, Ints
from grovr.core.compiled import step
from grovr.policy.search.grid import next_cut
from grovr.policy.search.lanes import (
    Vector,
    Vectors,
    int64,
    lane,
    larger,
    load,
    prefetch,
    reaches,
    splat,
    store,
)
from grovr.policy.search.task import NEVER

# Action a goes left of the cut and b right. `left` and `right` are the most rows each can get.
OPTION = np.dtype(
    [(name, np.int32) for name in ("side", "column", "low", "high", "a", "b", "left", "right")]
)
# Lanes. The caps lie between these, and without caps the one lane is both.
VALUE, PRICED = 0, -1
BEST, CUT, WORK = 0, 1, 2  # The entries of `Search.tally`.
FINISHED, FULL, STOPPED = 0, 1, 2


class Search(NamedTuple):
    """What the search of one root column reads, and its working memory."""

    order: Ints
    rank: Ints
    root: int
    min_size: int
    actions: int
    capped: bool
    measures: Vectors  # By row and action, and after a row's actions the largest of them.
    goal: Vectors  # The need for a tree of value 0, then the lanes that rise with the value.
    floors: Ints  # By root column: the least value that could still win. Threads share it.
    stop: Bools
    options: Any
    bounds: Vectors
    summits: Vectors  # A binary tree of lane-wise maxima over one side's options.
    boxes: Ints  # A stack of lowest cut, highest cut, first option and end of options.
    tally: Ints  # The best value so far, its root cut, and the work that may still be done.
    winners: Any  # That tree's two options.


@step
def need_for(search: Search, value: int) -> Vector:
    return load(search.goal, 0) + (load(search.goal, 1) & splat(search.goal, value))


@step
def floor_from(search: Search, low: int) -> int:
    """The least value that wins with a root cut of `low` or more. Ties go to the lowest cut."""
    return int(max(search.floors[search.root], search.tally[BEST] + (low >= search.tally[CUT])))


@step
def _build_summits(search: Search, begin: int, end: int) -> int:
    summits, size = search.summits, 1
    while size < end - begin:
        size *= 2
    for leaf in range(size):
        inside = leaf < end - begin
        bound = load(search.bounds, begin + leaf) if inside else splat(summits, NEVER)
        store(summits, size + leaf, bound)
    for node in range(size - 1, 0, -1):
        store(summits, node, larger(load(summits, 2 * node), load(summits, 2 * node + 1)))
    return size


@step
def _first_partner(summits: Vectors, size: int, lacking: Vector) -> int:
    """The first option under the summits that supplies what is lacking, or -1."""
    node = 1
    while node:
        if not reaches(load(summits, node), lacking):
            while node & 1:
                node >>= 1
            node += node > 0
        elif node >= size:
            return node - size
        else:
            node *= 2
    return -1


@step
def _prune(
    search: Search, begin: int, end: int, need: Vector, lids: tuple[int, int]
) -> tuple[int, int]:
    """Close up the options that could be in a winning tree. Gives where each side's end."""
    options, bounds = search.options, search.bounds
    top_left = top_right = splat(bounds, NEVER)
    for index in range(begin, end):
        option = options[index]
        hopeless = lane(load(bounds, index), PRICED) + lids[1 - option.side] < lane(need, PRICED)
        if hopeless or min(option.left, option.right) < search.min_size:
            store(bounds, index, splat(bounds, NEVER))
        elif option.side:
            top_right = larger(top_right, load(bounds, index))
        else:
            top_left = larger(top_left, load(bounds, index))
    middle = kept = begin
    for index in range(begin, end):
        side, bound = options[index].side, load(bounds, index)
        options[kept] = options[index]
        store(bounds, kept, bound)
        kept += reaches(bound + (top_left if side else top_right), need)
        middle = middle if side else kept
    return middle, kept


@step
def _match(search: Search, begin: int, middle: int, end: int, need: Vector) -> tuple[int, int]:
    """Prune further under caps, where a partner must supply every lane at once."""
    options, bounds = search.options, search.bounds
    kept = begin
    for side in range(2):
        size = _build_summits(search, begin if side else middle, kept if side else end)
        first, last = (middle, end) if side else (begin, middle)
        new_middle = kept
        for index in range(first, last):
            bound = load(bounds, index)
            options[kept] = options[index]
            store(bounds, kept, bound)
            kept += _first_partner(search.summits, size, need - bound) >= 0
    return new_middle, kept


@step
def _crown(search: Search, cut: int, begin: int, middle: int, end: int) -> None:
    """Record the best pair of options, now that their bounds are their values."""
    size = _build_summits(search, middle, end)
    index = begin
    while index < middle:
        bound = load(search.bounds, index)
        lacking = need_for(search, floor_from(search, cut)) - bound
        partner = _first_partner(search.summits, size, lacking)
        if partner < 0:
            index += 1
            continue
        value = lane(bound + load(search.bounds, middle + partner), VALUE)
        search.tally[BEST], search.tally[CUT] = value, cut
        search.winners[0] = search.options[index]
        search.winners[1] = search.options[middle + partner]
    for column in range(len(search.floors)):
        # A race can only leave a floor lower than it might be. Ties go to the first column.
        floor = search.tally[BEST] + (column > search.root)
        search.floors[column] = max(search.floors[column], floor)


@step
def _halve_option(search: Search, index: int, free: int, low: int, high: int) -> int:
    """Write the halves of an option's range at `free`. Gives how many are worth keeping."""
    order, rank, measures, actions = search.order, search.rank, search.measures, search.actions
    option, zero = search.options[index], splat(measures, 0)
    column, side = option.column, option.side
    below = int64(rank[column, order[column, (option.low + option.high) // 2]])
    above = next_cut(order, rank, column, (option.low + option.high) // 2)
    for position in range(option.low, option.high):
        row = order[column, position]
        prefetch(rank, search.root * rank.shape[1] + row)
        prefetch(measures, row * (actions + 1) + 1)
    for upper in range(2):
        first, last, action = (
            (option.low, above, option.a) if upper else (below, option.high, option.b)
        )
        bound, forgone, count = load(search.bounds, index), zero, 0
        for position in range(first, last):
            row = order[column, position]
            place = rank[search.root, row]
            present = place >= low if side else place < high
            sure = place >= high if side else place < low
            mask, least = splat(measures, -int64(present)), splat(measures, NEVER * sure)
            best = load(measures, row * (actions + 1) + actions) & mask
            given = load(measures, row * (actions + 1) + action) & mask
            bound += larger(given, least) - larger(best, least)
            forgone += best - given
            count += present
        search.options[free + upper] = option
        store(search.bounds, free + upper, bound)
        half = search.options[free + upper]
        if upper:
            half.low, half.right = above, half.right - count
        else:
            half.high, half.left = below, half.left - count
            # If no row above gains by going left, higher cuts can matter only for the leaf size.
            roomy = search.min_size == 1 or half.left - (high - low) >= search.min_size
            if reaches(zero, forgone) and (roomy or count == 0):
                return 1
    return 2


@step
def _place_rows(search: Search, index: int, first: int, last: int, side: int) -> None:
    """Update an option for the root's rows from `first` to `last` going to `side` for certain."""
    measures, actions, option = search.measures, search.actions, search.options[index]
    column, low, high, a, b = option.column, option.low, option.high, option.a, option.b
    zero = hoped = gained = splat(measures, 0)
    left = right = 0
    for position in range(first, last):
        row = search.order[search.root, position]
        place = search.rank[column, row]
        action = actions + (a - actions) * (place < low) + (b - actions) * (place >= high)
        measure = load(measures, row * (actions + 1) + action)
        hoped, gained = hoped + larger(measure, zero), gained + measure
        left, right = left + (place < high), right + (place >= low)
    if option.side != side:
        gained, option.left, option.right = zero, option.left - left, option.right - right
    store(search.bounds, index, load(search.bounds, index) - hoped + gained)


@step
def _set_box(boxes: Ints, level: int, low: int, high: int, begin: int, end: int) -> None:
    boxes[level, 0], boxes[level, 1], boxes[level, 2], boxes[level, 3] = low, high, begin, end


@step
def refine(search: Search, low: int, high: int, count: int, lids: tuple[int, int]) -> int:
    """Search the box of root cuts from `low` to `high`, with the first `count` options.

    `lids` are known bounds on each side's priced lane, which can be tighter than the options'.
    """
    options, bounds, boxes = search.options, search.bounds, search.boxes
    order, rank, root = search.order, search.rank, search.root
    level = int64(0)
    _set_box(boxes, level, low, high, level, count)
    while level >= 0:
        low, high, begin, end = boxes[level, 0], boxes[level, 1], boxes[level, 2], boxes[level, 3]
        search.tally[WORK] -= (end - begin) * (high - low + 16)
        if search.stop[0] or search.tally[WORK] < 0:
            return STOPPED
        if end + 2 * (end - begin) > len(options):
            return FULL
        need = need_for(search, floor_from(search, low))
        middle, end = _prune(search, begin, end, need, lids)
        if search.capped and begin < middle < end:
            middle, end = _match(search, begin, middle, end, need)
        too_small = high < search.min_size or low > order.shape[1] - search.min_size
        if too_small or not begin < middle < end:
            level -= 1
            continue
        free, halved = end, False
        for index in range(begin, end):
            if options[index].high - options[index].low > high - low:
                free += _halve_option(search, index, free, low, high)
                halved = True
            else:
                options[free] = options[index]
                store(bounds, free, load(bounds, index))
                free += 1
        if halved:
            _set_box(boxes, level, low, high, end, free)
        elif low == high:
            _crown(search, low, begin, middle, end)
            level -= 1
        else:  # The copy just made becomes the lower half, which is searched first.
            below = int64(rank[root, order[root, (low + high) // 2]])
            above = next_cut(order, rank, root, (low + high) // 2)
            for index in range(begin, free):
                first, last, side = (low, above, 0) if index < end else (below, high, 1)
                _place_rows(search, index, first, last, side)
            _set_box(boxes, level, above, high, begin, end)
            level += 1
            _set_box(boxes, level, low, below, end, free)
    return FINISHED
