"""Each node's rows, in the order of each column that has many levels.

A tree sorts its rows once, and then divides the lists at each split, keeping their order. Within a
tree a row is known by its `id`, its position in the tree's draw, and tied rows stay in that order,
as they do in grf's stable sort.

An entry of a list is an id, and above it a key that tells the screen of ties. Rows with the same
key are tied, 1 is the key of missing values, and 0 says nothing.
"""

import numpy as np

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import LISTED
from grovr.forests.native.records import Pointer, Record, ahead, count_ones, either
from grovr.forests.native.vectors import load8, load32, permuted, store

# For each byte, the positions of its zeros and then of its ones.
ZEROS_FIRST = np.argsort(np.arange(256)[:, None] >> np.arange(8) & 1, kind="stable").astype("i4")


@routine
def sort_rows(work: Record, count: int) -> None:
    """Fetch the ranks of the tree's rows, and make the root's lists."""
    for id in range(count):
        row = work.sampler.rows[id]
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


@routine
def divide_ids(
    work: Record, ids: Pointer, count: int, node: Pointer, divided: Pointer, left_count: int
) -> None:
    """Send a node's ids left and right, and note each one's side for `divide_lists`."""
    column, low, span = node[0], node[1], node[2]
    binned, slot = work.forms[column] != LISTED, work.slots[column]
    codes, ranks = ahead(work.codes, slot), ahead(work.ranks, slot * work.capacity)
    passed = 0
    for i in range(count):
        id = ids[i]
        rank = codes[id * work.code_width] if binned else ranks[id]
        work.sides[id] = right = np.uint32(rank - low) > np.uint32(span)
        divided[either(right, left_count + passed, i - passed)] = id
        passed += int(right)


@routine
def divide_lists(
    work: Record, entries: Pointer, count: int, left: Pointer, right: Pointer, left_count: int
) -> None:
    """Eight entries at a time. What overruns a list is overwritten, or falls in a gap."""
    sides, mask, order = work.sides, work.id_mask, work.zeros_first
    for slot in range(work.listed):
        to_left, to_right = slot * left_count, slot * (count - left_count)
        for i in range(slot * count, (slot + 1) * count, 8):
            rights = 0
            for k in range(8):
                rights += rights + sides[entries[i + 7 - k] & mask]
            eight = load8(entries, i)
            store(left, to_left, permuted(eight, load8(order, 8 * rights)))
            store(right, to_right, permuted(eight, load8(order, 8 * (255 - rights))))
            to_left += 8 - count_ones(rights)
            to_right += count_ones(rights)
