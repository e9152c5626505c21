"""The best tree of depth 3, by branch and bound on the root over searches of depth 2."""

import heapq
from functools import cache

import numpy as np

from grovr.core.compiled import Workers
from grovr.policy.search.depth2 import best_of_depth2
from grovr.policy.search.task import Found, Task


def best_of_depth3(task: Task, workers: Workers) -> Found:
    """Ties go to a shallower tree, then the first column and the lowest cut."""
    ranks, size = task.ranks, task.min_size
    shallow = best_of_depth2(task, workers)
    # Value, column and cut, such that the largest wins. Threads only append.
    records = [((shallow.value, 1, 0), shallow.root)]

    def search(column: int) -> None:
        order, cuts = ranks.order[column], np.unique(ranks.rank[column])
        cuts = cuts[(cuts >= size) & (cuts <= len(ranks) - size)].tolist()

        @cache
        def side(cut: int, right: bool, min_size: int) -> Found:
            workers.check()
            part = task.part(order[cut:] if right else order[:cut], min_size)
            return best_of_depth2(part, workers.alone())

        def entry(first: int, last: int) -> tuple[int, int, int]:
            """No gain is above 0, so leaving out the rows between two cuts bounds all between."""
            relaxed = max(1, size - (cuts[last] - cuts[first]))
            left, right = side(cuts[first], False, relaxed), side(cuts[last], True, relaxed)
            return -(left.value + right.value), first, last

        queue = [entry(0, len(cuts) - 1)] if cuts else []
        while queue:
            loss, first, last = heapq.heappop(queue)
            key = (-loss, -column, -cuts[first])
            if key <= max(record[0] for record in records):
                return
            if first == last:
                left, right = (side(cuts[first], right, size).root for right in (False, True))
                records.append((key, ranks.split(column, cuts[first], left, right)))
                return
            middle = (first + last) // 2
            heapq.heappush(queue, entry(first, middle))
            heapq.heappush(queue, entry(middle + 1, last))

    workers.map(search, range(len(ranks.order)))
    (value, _, _), root = max(records, key=lambda record: record[0])
    return Found(value, root)
