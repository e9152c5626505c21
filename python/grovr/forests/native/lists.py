"""Each node's rows, in the order of each column that has many levels.

A tree sorts its rows once, and then divides the lists at each split, keeping their order. Within a
tree a row is known by its `id`, its position in the tree's draw. A node holds its ids in rising
order, and a row's `place` is its position among them, so whatever a node works out for its rows
lies close together. Tied rows stay in that order, as they do in grf's stable sort.

An entry of a list is a place, and above it a key that tells of ties. Rows with the same
key are tied, 1 is the key of missing values, and 0 says nothing.
"""

import numpy as np

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import COLUMN, LISTED, LOW, SOON, SPAN
from grovr.forests.native.records import Pointer, Record, ahead, count_ones, either, prefetch
from grovr.forests.native.vectors import (
    Vector,
    as_bits,
    gathered,
    ints,
    load4,
    load8,
    load32,
    permuted,
    store,
)

# For each byte, the positions of its zeros and then of its ones.
ZEROS_FIRST = np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("i4")


@routine
def sort_rows(work: Record, count: int) -> None:
    """Fetch the ranks of the tree's rows, and make the root's lists."""
    for id in range(count):
        row, later = work.sampler.rows[id], work.sampler.rows[id + SOON]
        for k in range(0, work.columns + 15 if work.listed else 0, 16):
            prefetch(work.all_ranks, later * work.columns + k)
        prefetch(work.all_codes, later * work.code_width)
        for k in range(0, work.code_width, 32):
            store(
                work.codes,
                id * work.code_width + k,
                load32(work.all_codes, row * work.code_width + k),
            )
        ranks = ahead(work.all_ranks, row * work.columns)
        for slot in range(work.listed):
            work.ranks[slot * work.capacity + id] = ranks[work.listed_columns[slot]]
    present, before, dense, places = work.present, work.before, work.order, work.run_ranks
    for slot in range(work.listed):
        ranks, entries = ahead(work.ranks, slot * work.capacity), ahead(work.lists, slot * count)
        words = (work.levels[work.listed_columns[slot]] >> 6) + 1
        for word in range(words):
            present[word] = 0
        for id in range(count):
            present[ranks[id] >> 6] |= 1 << (ranks[id] & 63)
        distinct, missing = count_present(present, before, words), present[0] & 1
        work.tied[slot] = tied = missing | (distinct < count)
        if not tied:
            for id in range(count):
                entries[ranks_below(present, before, ranks[id])] = id
            continue
        for level in range(distinct):
            places[level] = 0
        for id in range(count):
            dense[id] = level = ranks_below(present, before, ranks[id])
            places[level] += 1
        place, key = 0, 1
        for level in range(distinct):
            size = places[level]
            key += size >= work.keyed_run
            work.keys[level] = either(size >= work.keyed_run, key << work.id_bits, 0)
            places[level] = place
            place += size
        if missing:
            work.keys[0] = 1 << work.id_bits
        for id in range(count):
            level = dense[id]
            place = places[level]
            entries[place], places[level] = work.keys[level] | id, place + 1


@step
def count_present(present: Pointer, before: Pointer, words: int) -> int:
    """Count the bits that are set in `present`, and note how many come `before` each word."""
    distinct = 0
    for word in range(words):
        before[word] = distinct
        distinct += count_ones(present[word])
    return distinct


@step
def ranks_below(present: Pointer, before: Pointer, rank: int) -> int:
    below: int = before[rank >> 6] + count_ones(present[rank >> 6] & ((1 << (rank & 63)) - 1))
    return below


@step
def count_missing(work: Record, entries: Pointer, count: int) -> int:
    missing = 0
    while missing < count and entries[missing] >> work.id_bits == 1:
        missing += 1
    return missing


@routine
def divide_rows(
    work: Record, held: int, lists: Pointer, count: int, node: Pointer, to: int, left_count: int
) -> None:
    """Send the ids and inputs at `held` left and right, and note each row's move for the lists.

    A move is the bits in which the row's place changes, with a sign bit if it goes right.
    """
    slot, low, span, moves = work.slots[node[COLUMN]], node[LOW], node[SPAN], work.moves
    ids, width = ahead(work.ids, held), work.given_width
    if work.forms[node[COLUMN]] == LISTED:
        entries = ahead(lists, slot * count)
        first = count_missing(work, entries, count * low)
        for i in range(count):
            moves[i] = 1
        for i in range(first, first + left_count):
            moves[entries[i] & work.id_mask] = 0
    else:
        codes = ahead(work.codes, slot)
        for i in range(count):
            moves[i] = np.uint32(codes[ids[i] * work.code_width] - low) > np.uint32(span)
    passed, inputs = 0, ahead(work.inputs, held * width)
    for i in range(count):
        right = moves[i]
        place = either(right > 0, passed, i - passed)
        at = to + place + (left_count & -right)
        work.ids[at], moves[i] = ids[i], place ^ i | right << 31
        store(work.inputs, at * width, load4(inputs, i * width))
        passed += right
    for k in range(4, width, 4):
        for i in range(count):
            at = to + (moves[i] & 0x7FFFFFFF ^ i) + left_count * (moves[i] < 0)
            store(work.inputs, at * width + k, load4(inputs, i * width + k))


@routine
def divide_lists(
    work: Record, entries: Pointer, count: int, left: Pointer, right: Pointer, left_count: int
) -> None:
    """Eight entries at a time. What overruns a list is overwritten, or falls in a gap."""
    for slot in range(work.listed):
        to_left, to_right = slot * left_count, slot * (count - left_count)
        for i in range(slot * count, (slot + 1) * count, 8):
            prefetch(entries, i + 16384)  # For the next nodes, which read their lists in no order.
            moves = gathered(work.moves, ahead(entries, i), work.id_mask)
            eight, rights = load8(entries, i) ^ moves & 0x7FFFFFFF, as_bits(ints(0) > moves)
            store_apart(work, eight, rights, ahead(left, to_left), ahead(right, to_right))
            to_left += 8 - count_ones(rights)
            to_right += count_ones(rights)


@step
def store_apart(work: Record, eight: Vector, rights: int, left: Pointer, right: Pointer) -> None:
    """Store the lanes whose bit of `rights` is 0, and those whose bit is 1. Both overrun."""
    store(left, 0, permuted(eight, load8(work.zeros_first, 8 * rights)))
    store(right, 0, permuted(eight, load8(work.zeros_first, 8 * (255 - rights))))
