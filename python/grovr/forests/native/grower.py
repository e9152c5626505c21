"""Growing trees, breadth first as grf does, so that each node gets grf's draw of columns."""

import sys

from grovr.core.compiled import kernel, step
from grovr.forests.native.cuts import best_cut
from grovr.forests.native.labels import fetch_rows, label_node
from grovr.forests.native.layout import (
    CHILD,
    CLASS_RULE,
    COLUMN,
    FIXED_SQUARE,
    LABEL,
    LOGRANK_RULE,
    LOW,
    NODE,
    SPAN,
    SQUARE,
    WEIGHT,
)
from grovr.forests.native.leaves import fill_leaves, keep_tree
from grovr.forests.native.lists import divide_lists, divide_rows, sort_rows
from grovr.forests.native.logrank import split_by_logrank
from grovr.forests.native.records import Pointer, Record, ahead, either
from grovr.forests.native.sampling import draw_columns, draw_rows
from grovr.forests.native.screen import EPSILON, bound_columns, mark_rows

_LARGEST = sys.float_info.max
# While a node waits: where its ids and lists start, its rows, and which of two buffers holds them.
_IDS, _LISTS, _ROWS, _BUFFER = range(4)


@kernel
def grow_trees(work: Record, first: int, count: int) -> None:
    """Grow and keep these trees. A group's trees must be grown in order, with one workspace."""
    sampler, nodes, waiting = work.sampler, work.nodes, work.waiting
    for tree in range(count):
        bag = ahead(work.bags, tree * sampler.bag_words)
        splitting, drawn = draw_rows(sampler, first + tree, bag)
        fetch_rows(work, splitting)
        sort_rows(work, splitting)
        for id in range(splitting):
            work.ids[id] = id
        waiting[_IDS], waiting[_LISTS], waiting[_ROWS], waiting[_BUFFER] = 0, 0, splitting, 0
        at, end, leaves, buffer, free = 0, NODE, 0, 1, work.list_space
        while at < end:
            start, rows, node = waiting[at + _IDS], waiting[at + _ROWS], ahead(nodes, at)
            if waiting[at + _BUFFER] == buffer:  # A new level, whose children take the other one.
                buffer = 1 - buffer
                free = buffer * work.list_space
            held = (1 - buffer) * work.capacity + start
            ids = ahead(work.ids, held)
            lists = ahead(work.lists, waiting[at + _LISTS])
            large = rows >= work.smallest_parent
            tried, left = draw_columns(sampler, large), 0
            if large and label_node(work, ahead(work.inputs, held * work.given_width), rows):
                if work.rule == LOGRANK_RULE:
                    left = split_by_logrank(work, ids, lists, rows, tried, node)
                else:
                    left = _split(work, ids, lists, rows, tried, node)
            if left:
                divide_rows(work, held, lists, rows, node, buffer * work.capacity + start, left)
                second = free + left * work.listed + 8
                if max(left, rows - left) >= work.smallest_parent:
                    divide_lists(
                        work, lists, rows, ahead(work.lists, free), ahead(work.lists, second), left
                    )
                node[CHILD] = end
                _wait(ahead(waiting, end), start, free, left, buffer)
                _wait(ahead(waiting, end + NODE), start + left, second, rows - left, buffer)
                end, free = end + 2 * NODE, free + rows * work.listed + 8
            else:
                node[COLUMN], node[LOW], node[SPAN], node[CHILD] = 0, leaves, -1, at
                leaves += 1
            at += NODE
        honest = drawn > splitting
        start = splitting if honest else 0
        fill_leaves(work, end // NODE, ahead(sampler.rows, start), drawn - start)
        work.roots[tree], work.grown[tree], work.filling[0] = work.ends[0], end // NODE, start
        work.filling[1] = drawn
        keep_tree(work, end // NODE, honest and work.prune > 0)


@step
def _wait(entry: Pointer, ids: int, lists: int, rows: int, buffer: int) -> None:
    entry[_IDS], entry[_LISTS], entry[_ROWS], entry[_BUFFER] = ids, lists, rows, buffer


@step
def _split(work: Record, ids: Pointer, lists: Pointer, rows: int, tried: int, node: Pointer) -> int:
    """Write the best split to `node`, and give the rows that go left: 0 if there is none.

    Of equal gains, grf keeps the first in the order drawn.
    """
    totals, bounds, columns = work.node, work.bounds, work.sampler.tried
    base = totals[LABEL] * totals[LABEL] / totals[WEIGHT]
    # Whole labels that are all the same give exactly the same gain at every cut.
    level = work.whole_labels and totals[LABEL] * totals[LABEL] == totals[FIXED_SQUARE] * rows
    unit = 0.0 if level or work.rule == CLASS_RULE else mark_rows(work, rows)
    top, floor, trim = -1, 0.0, 0.0
    if unit:
        bound_columns(work, ids, lists, rows, tried)
        highest = 0.0
        for k in range(tried):
            top, highest = either(bounds[k] > highest, k, top), max(highest, bounds[k])
        # The best gain is nearly always just below the highest bound, so look there first.
        floor, trim = min(base + 0.9 * highest * unit, _LARGEST), 1 - 1e-12
    ceiling = base + 64 * EPSILON * totals[SQUARE]
    best, winner, left = 0.0, -1, 0
    for turn in range(-1 if top >= 0 else 0, tried):
        k = top if turn < 0 else turn
        if turn >= 0:
            if unit and (k == winner or not bounds[k] or ceiling + bounds[k] * unit < best):
                continue
            floor = min(best, _LARGEST) * (1 - 4 * EPSILON)
        gain, rank, low, count = best_cut(work, ids, lists, rows, int(columns[k]), floor, trim)
        if gain > best or (gain == best and k < winner):
            best, winner, left = gain, k, count
            node[COLUMN], node[LOW], node[SPAN] = columns[k], low, rank - low
            if level:
                break
    return left
