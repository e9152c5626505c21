"""The best tree of depth 2: bound every root column, then search those that could win."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from grovr.core.arrays import Ints
from grovr.core.compiled import Workers
from grovr.policy.search import boxes
from grovr.policy.search.bounds import bound_trees
from grovr.policy.search.depth1 import best_stump
from grovr.policy.search.grid import make_grid
from grovr.policy.search.lanes import Vectors, as_vectors, blank
from grovr.policy.search.limits import BRIEF_CELLS
from grovr.policy.search.strips import CHUNK, Histograms, search_root
from grovr.policy.search.task import NEVER, Found, Task, chosen, noise_in
from grovr.rules.nodes import Leaf, Node

WIDTHS = (1, 4, 16)  # Of lanes. Each is compiled when it is first needed.
MOST_CAPS = WIDTHS[-1] - 2
UNLIMITED = 2**62


def best_of_depth2(task: Task, workers: Workers) -> Found:
    """The best tree of depth at most 2 for a task without caps."""
    stump = best_stump(task)
    workers = workers.alone() if task.ranks.order.size < BRIEF_CELLS else workers
    return Depth2(task, task.caps, stump.root, workers).improve(stump)


class Depth2:
    """The trees of one task, bounded with each cap charged at a price.

    Any prices and any `reference` tree give the same answer. Good ones give it sooner.
    """

    def __init__(self, task: Task, prices: Ints, reference: Node, workers: Workers) -> None:
        self.task, self.workers = task, workers
        usual = task.ranks.actions(reference)
        earned = chosen(task.gains, usual)
        self.base = int(earned.sum())
        # Each lane's table by action and row, and what a tree of value 0 needs of its sum.
        tables, needs = [task.gains - earned], [0]
        if len(prices):
            savings = (usual - np.arange(2)[:, None]) * task.spends[:, None]
            excess = task.spends @ usual - task.caps
            tables += [*savings, tables[0] + np.tensordot(prices, savings, 1)]
            needs += [*excess, int(prices @ excess)]
        self.grid = make_grid(task.ranks, task.min_size, reference)
        self.bounds = bound_trees(task.ranks, self.grid, tables[-1], task.min_size, workers)
        self.tops = self.bounds.roots - needs[-1]
        self.noise = noise_in(tables[-1])
        self.width = next(width for width in WIDTHS if width >= len(tables))
        self.measures, self.goal = _in_lanes(tables, needs, self.width)
        self.ceiling = self.base + int(self.tops.max())  # No tree within the caps is worth more.
        self.allowance = UNLIMITED

    def best_columns(self) -> list[int]:
        """The columns of the tree with the highest bound: the root's and each side's."""
        root = int(self.tops.argmax())
        return [root, *self.bounds.through[root].max(axis=1).argmax(axis=1).tolist()]

    def improve(self, known: Found) -> Found:
        """The best tree that beats `known`, or else that one.

        Pruning needs a good value to beat. So the search first asks for nearly the bound itself,
        and lowers its demand until some tree meets it. If `allowance` runs out, it gives up with
        the best tree so far, and `ceiling` stays above that tree's value.
        """
        # A limit on work gives the same tree every time only if no thread races another.
        workers = self.workers if self.allowance == UNLIMITED else replace(self.workers, count=1)
        roots = np.argsort(-self.tops, kind="stable")
        drop = min(self.noise // 16, (self.ceiling - known.value) // 8) + 1
        # Without caps, the best tree on the most promising roots is good enough for the rest.
        leaders = len(roots) if len(self.task.caps) else workers.count
        self.winners: dict[int, Found] = {}
        floor = self.ceiling + 1
        while floor > known.value + 1 and not self.winners and self.allowance >= 0:
            self.ceiling, floor = floor - 1, max(known.value + 1, floor - drop)
            self.floors = np.full(len(roots), floor - self.base)
            workers.share(self._search, self._live(roots[:leaders]))
            # Under caps the bound can be far off, and every pass visits every root.
            drop = drop * 2 if len(self.task.caps) else drop * 5 // 4 + 1
        if floor <= self.ceiling:
            workers.share(self._search, self._live(roots[leaders:]))
        trees = (self.winners[root] for root in sorted(self.winners))
        best = max(trees, key=lambda tree: tree.value, default=known)
        if self.allowance >= 0:
            self.ceiling = best.value
        return best

    def _live(self, roots: Ints) -> Ints:
        return roots[self.tops[roots] >= self.floors[roots]]

    def _search(self, roots: Ints) -> None:
        search = self._prepare(
            room=4 * len(self.task.gains) ** 2 * (int(self.grid.sizes.sum()) + 16)
        )
        held = self._histograms()
        for root in roots.tolist():
            while self.tops[root] >= self.floors[root] and self.allowance >= 0:
                search.tally[:] = NEVER, 0, self.allowance
                status = search_root(search._replace(root=root), self.grid, self.bounds, held)
                self.workers.check()
                value, cut, allowance = search.tally.tolist()
                if self.allowance != UNLIMITED:
                    self.allowance = allowance
                if value > NEVER:
                    self.winners[root] = Found(self.base + value, self._tree(root, cut, search))
                if status != boxes.FULL:
                    break
                search = self._prepare(room=8 * len(search.options))

    def _prepare(self, room: int) -> boxes.Search:
        task = self.task
        return boxes.Search(
            order=task.ranks.order,
            rank=task.ranks.rank,
            root=0,
            min_size=task.min_size,
            actions=len(task.gains),
            capped=len(task.caps) > 0,
            measures=self.measures,
            goal=self.goal,
            floors=self.floors,
            stop=self.workers.stop,
            options=np.empty(room, boxes.OPTION),
            bounds=as_vectors(blank(room, self.width)),
            summits=as_vectors(blank(2 * room, self.width)),
            boxes=np.empty((64, 4), np.int64),
            tally=np.empty(3, np.int64),
            winners=np.empty(2, boxes.OPTION),
        )

    def _histograms(self) -> Histograms:
        entries, depth = 2 * len(self.tops), int(self.grid.depths[0])
        slots = len(self.task.gains) + 1
        return Histograms(
            columns=np.zeros(entries + 1, np.int64),
            starts=np.empty(3, np.int64),
            sums=as_vectors(blank(entries, depth, slots, self.width)),
            counts=np.empty((entries, depth), np.int64),
            totals=as_vectors(blank(2, slots, self.width)),
            changes=as_vectors(blank(slots, CHUNK, self.width)),
            bins=np.empty(CHUNK, np.uint32),
        )

    def _tree(self, root: int, cut: int, search: boxes.Search) -> Node:
        split = self.task.ranks.split
        left, right = (
            Leaf(a) if a == b else split(column, low, Leaf(a), Leaf(b))
            for _, column, low, _, a, b, _, _ in search.winners.tolist()
        )
        return split(root, cut, left, right)


def _in_lanes(tables: Sequence[Ints], needs: list[int], width: int) -> tuple[Vectors, Vectors]:
    """`Search.measures` and `Search.goal`. The last table takes the last lane."""
    actions, rows = tables[0].shape
    measures, goal = blank(rows, actions + 1, width), np.zeros((2, width), dtype=np.int64)
    measures.fill(0)
    lanes = [*range(len(tables) - 1), boxes.PRICED]
    for lane, table in zip(lanes, tables, strict=True):
        for action, values in enumerate((*table, table.max(axis=0))):
            measures[:, action, lane] = values
    goal[0, lanes], goal[1, [boxes.VALUE, boxes.PRICED]] = needs, -1
    return as_vectors(measures), as_vectors(goal)
