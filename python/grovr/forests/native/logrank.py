"""A survival forest's best split, by the log-rank statistic or by grf's quick version of it.

grf works out the statistic afresh at every cut, in a pass over the node's event times. Here it is
updated row by row, to within a known error, and only cuts that may be the best get grf's pass.
"""

from grovr.core.compiled import routine, step
from grovr.forests.native.layout import COLUMN, FAILED, FEWEST_ROWS, LISTED, LOW, SPAN, TIME
from grovr.forests.native.lists import count_present, ranks_below
from grovr.forests.native.records import Pointer, Record, ahead
from grovr.forests.native.screen import EPSILON
from grovr.forests.native.vectors import doubles, four, load4, store, where

UNSCREENED = 1e100  # Above every finite bound.
# For each of the node's event times, in `work.times`. The last three are running sums over times.
_EVENTS, _AT_RISK, _HAZARD, _VARIANCE, _ALL_HAZARD, _ALL_VARIANCE, _ALONE = range(7)
# In `work.best`. FLOOR is a statistic that some cut is sure to reach.
_FLOOR, _BEST, _LEFT, _EXPECTED, _ERROR = range(5)


@routine
def split_by_logrank(
    work: Record, ids: Pointer, lists: Pointer, rows: int, tried: int, node: Pointer
) -> int:
    """Write the best split to `node`, and give the rows that go left: 0 if there is none."""
    times = _tabulate(work, rows)
    if times < 2:
        return 0
    work.best[_FLOOR] = work.best[_BEST] = work.best[_LEFT] = 0
    for deciding in range(2):
        for k in range(tried):
            column = int(work.sampler.tried[k])
            # With few cuts or few times, grf's own passes are the cheaper way.
            updating = not work.fast_logrank and min(work.levels[column], rows) * times > 5 * rows
            if not deciding and not updating:
                work.bounds[k] = UNSCREENED
            elif not deciding or work.bounds[k] >= work.best[_FLOOR]:
                entries = _in_order(work, ids, lists, rows, column)
                work.bounds[k] = _scan(work, entries, rows, times, column, updating, deciding, node)
    return int(work.best[_LEFT])


@step
def _tabulate(work: Record, rows: int) -> int:
    """Number the node's event times from 1, and give each row the last that it lived to."""
    present, table = work.present, work.times
    for word in range(work.time_words):
        present[word] = 0
    for i in range(rows):
        time = int(work.terms[4 * i + TIME])
        present[time >> 6] |= int(work.terms[4 * i + FAILED]) << (time & 63)
    times = count_present(present, work.before, work.time_words)
    for at in range(0, 8 * (times + 1), 4):
        store(table, at, doubles(0))
    for i in range(rows):
        terms = ahead(work.terms, 4 * i)
        time = work.marks[i] = ranks_below(present, work.before, int(terms[TIME]) + 1)
        table[8 * time + _EVENTS] += terms[FAILED]
        table[8 * time + _AT_RISK] += 1  # For now, those who leave.
    at_risk = rows - table[_AT_RISK]
    for time in range(1, times + 1):
        now, before = ahead(table, 8 * time), ahead(table, 8 * time - 8)
        events, leaving, now[_AT_RISK] = now[_EVENTS], now[_AT_RISK], at_risk
        now[_HAZARD] = events / at_risk
        if at_risk > 1:
            now[_VARIANCE] = (at_risk - events) / (at_risk - 1) * events / (at_risk * at_risk)
        now[_ALL_HAZARD] = before[_ALL_HAZARD] + now[_HAZARD]
        now[_ALL_VARIANCE] = before[_ALL_VARIANCE] + now[_VARIANCE]
        now[_ALONE] = before[_ALONE] + now[_VARIANCE] * (at_risk - 1)
        at_risk -= leaving
    expected = 0.0
    for i in range(rows):
        expected += table[8 * work.marks[i] + _ALL_HAZARD]
    work.best[_EXPECTED] = expected
    work.best[_ERROR] = 16 * EPSILON * rows * rows * (table[8 * times + _ALL_HAZARD] + 1)
    return times


@step
def _in_order(work: Record, ids: Pointer, lists: Pointer, rows: int, column: int) -> Pointer:
    """The node's entries in the column's order. `work.run_ranks` gets their ranks."""
    slot, ranks = work.slots[column], work.run_ranks
    if work.forms[column] == LISTED:
        for i in range(rows):
            ranks[i] = work.ranks[slot * work.capacity + ids[lists[slot * rows + i] & work.id_mask]]
        return ahead(lists, slot * rows)
    places, codes = work.bins, ahead(work.codes, slot)
    for rank in range(work.levels[column] + 2):
        places[rank] = 0
    for i in range(rows):
        places[codes[ids[i] * work.code_width] + 1] += 1
    for rank in range(work.levels[column]):
        places[rank + 1] += places[rank]
    for i in range(rows):
        rank = codes[ids[i] * work.code_width]
        work.order[places[rank]], ranks[places[rank]] = i, rank
        places[rank] += 1
    return work.order


@routine
def _scan(
    work: Record,
    entries: Pointer,
    rows: int,
    times: int,
    column: int,
    updating: bool,
    deciding: int,
    node: Pointer,
) -> float:
    """Raise the floor and give a bound on the column's cuts; or, when `deciding`, try them."""
    ranks, best, fewest, highest = work.run_ranks, work.best, work.least[FEWEST_ROWS], 0.0
    missing, error, most = 0, best[_ERROR], work.node[FAILED] - fewest
    while missing < rows and ranks[missing] == 0:
        missing += 1
    for low in range(1 + (missing > 0)):
        for at in range(0, 0 if work.fast_logrank else 3 * times + 136, 4):
            store(work.ladder, at, doubles(0))
            store(work.left, at, doubles(0))
        first, events, expected, excess, variance = low * missing, 0.0, 0.0, 0.0, 0.0
        for i in range(first, rows - 1):
            place = entries[i] & work.id_mask
            time, failed = int(work.marks[place]), work.terms[4 * place + FAILED]
            events += failed
            if events > most:
                break
            own = ahead(work.times, 8 * time)
            excess += failed - own[_ALL_HAZARD]
            expected += own[_ALL_HAZARD]
            if updating:
                shared = _shared_variance(work.ladder, times, time, own[_ALL_VARIANCE], i - first)
                variance += own[_ALONE] - 2 * shared
            if deciding:
                work.left[2 * time] += failed
                work.left[2 * time + 1] += 1
            if events < fewest or ranks[i] == ranks[i + 1]:
                continue
            if updating and variance > error:
                top = (abs(excess) + error) * (abs(excess) + error) * (1 + 1e-9)
                if top < best[_FLOOR] * (variance - error):
                    continue
                highest, bottom = (
                    max(highest, top / (variance - error)),
                    max(abs(excess) - error, 0),
                )
                best[_FLOOR] = max(best[_FLOOR], bottom * bottom / (variance + error) * (1 - 1e-9))
            else:
                highest = UNSCREENED
            if not deciding:
                continue
            statistic, others = 0.0, best[_EXPECTED] - expected
            if not work.fast_logrank:
                statistic = _logrank(work, times, i + 1 - first)
            elif expected > 0 and others > 0:
                statistic = excess * excess * (1 / expected + 1 / others)
            if statistic > best[_BEST]:
                best[_BEST], best[_LEFT] = statistic, i + 1 - first
                node[COLUMN], node[LOW], node[SPAN] = column, low, ranks[i] - low
    return highest


@step
def _shared_variance(ladder: Pointer, times: int, time: int, own: float, rows: int) -> float:
    """Sum, over the `rows` so far, the lesser of their running variance and this row's; and add it.

    The ladder is a tree of blocks of four times. A block holds, for each of its places, the number
    of rows in its earlier places, and the sum of their running variances.
    """
    earlier, total, start, blocks = 0.0, 0.0, 0, times
    while blocks:
        block, place = ahead(ladder, start + 8 * (time >> 2)), time & 3
        earlier += block[place]
        total += block[4 + place]
        later = where(four(0, 1, 2, 3) > place, doubles(1), doubles(0))
        store(block, 0, load4(block, 0) + later)
        store(block, 4, load4(block, 4) + later * own)
        blocks, time = blocks >> 2, time >> 2
        start += 8 * (blocks + 1)
    return total + own * (rows - earlier)


@step
def _logrank(work: Record, times: int, rows: int) -> float:
    left, at_risk, numerator, denominator = work.left, float(rows), 0.0, 0.0
    for time in range(1, times + 1):
        at_risk -= left[2 * time - 1]
        now = ahead(work.times, 8 * time)
        if at_risk == 0 or now[_AT_RISK] < 2:
            break
        numerator = numerator + left[2 * time] - at_risk * now[_HAZARD]
        denominator += at_risk * (now[_AT_RISK] - at_risk) * now[_VARIANCE]
    return numerator * numerator / denominator if denominator > 0 else 0.0
