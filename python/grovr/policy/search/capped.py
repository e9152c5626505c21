"""The best tree under caps.

A search starts with few caps and takes on the one that its answer breaks most, until an answer
breaks none. That answer is the best of a larger set of trees, so it is exact.
"""

from dataclasses import replace

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import Workers
from grovr.policy.search.caps import Cap, Caps
from grovr.policy.search.depth1 import best_leaf, best_stump
from grovr.policy.search.depth2 import MOST_CAPS, UNLIMITED
from grovr.policy.search.prices import Pricing
from grovr.policy.search.task import NEVER, Found, Task, chosen
from grovr.rules.nodes import Leaf, Node, Split

# The steps allowed for each row and pair of columns. Simple caps need a few, unless so many trees
# tie that the search becomes a subset-sum problem in the weights.
SIMPLE_STEPS, OTHER_STEPS = 10_000, 20
FEWEST_CELLS = 1_000_000


def best_capped(
    task: Task, caps: Caps, depth: int, workers: Workers, force: bool
) -> tuple[Found, int]:
    """The best tree found within the caps, and a value that none exceeds."""
    active = caps.few()
    shallow = _best_shallow(task, caps, active, depth)
    if depth < 2:
        return shallow, shallow.value
    del active[MOST_CAPS // 2 :]
    cells = max(task.ranks.order.size * len(task.ranks.order), FEWEST_CELLS)
    allowance = UNLIMITED if force else cells * (SIMPLE_STEPS if caps.simple else OTHER_STEPS)
    pricing, bound, tried = Pricing(task, shallow.root, workers), UNLIMITED, []
    while True:
        search = pricing.prepare(caps.impose(task, active))
        search.allowance = allowance
        found = search.improve(shallow)
        bound, allowance = min(bound, search.ceiling), search.allowance
        broken = caps.most_broken(task.ranks.actions(found.root))
        if broken is None and found.value == bound:
            return found, bound
        tried.append(found.root)
        if broken is None or allowance < 0 or len(active) == MOST_CAPS:
            break
        active.append(broken)
    starts = dict.fromkeys([*tried[-3:], *pricing.trees[-3:]])
    mended = (_mend(task, caps, start, workers) for start in starts if isinstance(start, Split))
    return max([shallow, *mended], key=lambda tree: tree.value), bound


def _best_shallow(
    task: Task, caps: Caps, active: list[Cap], depth: int, others: Ints | None = None
) -> Found:
    """The best leaf or stump, adding to `active` the caps that it takes.

    With `others`, only the rows where that is -1 are decided, and the rest keep its action.
    """
    rows = slice(None) if others is None else np.flatnonzero(others < 0)
    part = task if isinstance(rows, slice) else task.part(rows, task.min_size)
    actions = np.zeros(len(task.ranks), dtype=np.int64) if others is None else others.copy()
    while True:
        actions[rows] = 0
        whole = caps.impose(task, active)
        spends, left_over = whole.spends[:, rows], whole.caps - whole.spends @ actions
        part = replace(part, spends=np.ascontiguousarray(spends), caps=left_over)
        found = (best_stump if depth else best_leaf)(part)
        if found.value == NEVER:
            return found
        actions[rows] = part.ranks.actions(found.root)
        if (broken := caps.most_broken(actions)) is None:
            return Found(int(chosen(task.gains, actions).sum()), found.root)
        active.append(broken)


def _mend(task: Task, caps: Caps, start: Split, workers: Workers) -> Found:
    """A good tree within the caps that has the same root, by refitting one side at a time."""
    ranks, best = task.ranks, Found(NEVER, start)
    on_left = start.goes_left(ranks.values(start.feature))
    queue: list[tuple[bool, Node]] = [(True, start.right), (False, start.left)]
    queue += [(refit_left, Leaf(action)) for refit_left in (True, False) for action in (0, 1)]
    active = caps.few()
    for refit_left, kept in queue:
        workers.check()
        others = np.where(on_left == refit_left, -1, ranks.actions(kept))
        value, child = _best_shallow(task, caps, active, 1, others)
        if value > best.value:
            left, right = (child, kept) if refit_left else (kept, child)
            best = Found(value, replace(start, left=left, right=right))
            queue.append((not refit_left, child))
    return best
