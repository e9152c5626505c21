"""Exact searches on one table, or on any subsets of its rows."""

import copy
import math
import threading
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.checks import check_number
from grovr.core.compiled import Workers, start_workers
from grovr.core.errors import InputError, LimitError
from grovr.policy.search.capped import best_capped
from grovr.policy.search.caps import Caps
from grovr.policy.search.depth1 import best_leaf, best_stump
from grovr.policy.search.depth2 import best_of_depth2
from grovr.policy.search.depth3 import best_of_depth3
from grovr.policy.search.limits import BRIEF_CELLS, MOST_COLUMNS
from grovr.policy.search.ranks import Ranks, settle
from grovr.policy.search.task import Found, Task, chosen, whole_gains
from grovr.rules.nodes import Node


@dataclass(frozen=True)
class Solution:
    """A tree, its weighted mean reward, and a mean reward that no permitted tree exceeds."""

    root: Node
    reward: float
    bound: float
    exact: bool


class Searcher:
    """Finds the tree with the largest weighted sum of rewards. The columns are sorted once.

    `matrix` may hold NaN and ±inf. `rewards` has a column for each action; under a cap there are
    two, and the second is treatment. Rows of weight zero are left out altogether. `groups` are
    integer codes for `max_gap`, with -1 for a row in none. Threads may call `fit` at once.
    """

    def __init__(
        self,
        matrix: Floats,
        rewards: Floats,
        weights: Floats | None = None,
        groups: Ints | None = None,
        *,
        threads: int | None = None,
    ) -> None:
        matrix = np.asarray(matrix, dtype=np.float64)
        self._rewards = np.ascontiguousarray(rewards.T, dtype=np.float64)
        self._weights = np.ones(len(matrix)) if weights is None else np.asarray(weights, np.float64)
        self._groups = groups
        with start_workers(threads, brief=matrix.size < BRIEF_CELLS) as workers:
            self._ranks = Ranks.of(matrix, workers)

    def with_rewards(self, rewards: Floats) -> "Searcher":
        """A searcher of other rewards on the same rows, without sorting again."""
        other = copy.copy(self)
        other._rewards = np.ascontiguousarray(rewards.T, dtype=np.float64)
        return other

    def fit(
        self,
        depth: int,
        rows: Ints | None = None,
        min_node_size: int = 1,
        max_share: float | None = None,
        max_gap: float | None = None,
        threads: int | None = None,
        force: bool = False,
    ) -> Solution:
        """The best tree on the rows at these distinct positions, with no split that is idle.

        Treating no one meets every cap, so there is always an answer. A search under caps that
        runs long settles for a good tree and a bound, unless `force` is set.
        """
        capped = max_share is not None or max_gap is not None
        check_options(depth, min_node_size, max_share, max_gap, len(self._rewards), threads)
        if max_gap is not None and self._groups is None:
            raise InputError("max_gap needs the protected groups whose shares it compares.")
        ranks = self._subset(rows)
        depth = depth if len(ranks.order) else 0
        if depth >= 2 and len(ranks.order) > MOST_COLUMNS:
            raise LimitError(
                f"A search of depth {depth} takes at most {MOST_COLUMNS:,} encoded columns; there "
                f"are {len(ranks.order):,}. Use fewer covariates, or depth 1."
            )
        rewards, weights = self._rewards.take(ranks.rows, axis=1), self._weights[ranks.rows]
        groups = None if self._groups is None else self._groups[ranks.rows]
        weights = np.ldexp(weights, -math.frexp(weights.max())[1])
        shrink = math.frexp(np.abs(rewards).max())[1]  # Powers of two prevent overflow exactly.
        rewards = np.ldexp(rewards, -shrink)
        regrets = weights * (rewards.max(axis=0) - rewards)
        caps = Caps.of(weights, groups, max_share, max_gap) if capped else None
        size = min(int(min_node_size), len(ranks))
        brief = depth < 2 or (depth == 2 and not capped and ranks.order.size < BRIEF_CELLS)
        # Only the main thread receives Ctrl-C, so another gains nothing by handing work on.
        brief |= threads == 1 and threading.current_thread() is not threading.main_thread()
        with start_workers(threads, brief=brief) as workers:
            while True:
                gains, power = whole_gains(regrets)
                task = Task.uncapped(ranks, gains, size)
                if caps is None:
                    found = _best_uncapped(task, depth, workers)
                    bound = found.value
                else:
                    found, bound = best_capped(task, caps, depth, workers, force)
                actions = ranks.actions(found.root)
                # Vast penalties, as for a forbidden action, drown the other rewards in rounding.
                # No better tree pays one, so they can be cut down and the search run again.
                limit = 2 * chosen(regrets, actions).sum()
                if not 0 < limit < regrets.max() / 1024:
                    break
                regrets = np.minimum(regrets, limit)
        reward = ceiling = float((weights * chosen(rewards, actions)).sum())
        if bound > found.value:
            utmost = (weights * rewards.max(axis=0)).sum()
            ceiling = max(reward, utmost + math.ldexp(bound, -power))
        reward, ceiling = (math.ldexp(x / weights.sum(), shrink) for x in (reward, ceiling))
        root = settle(found.root, ranks.matrix, ranks.rows)
        return Solution(root, reward, ceiling, bound == found.value)

    def _subset(self, rows: Ints | None) -> Ranks:
        kept = self._weights > 0
        if rows is not None:
            listed = np.zeros_like(kept)
            listed[rows] = True
            if np.count_nonzero(listed) != len(rows):
                raise InputError("rows must be distinct positions. Use weights to repeat a row.")
            kept &= listed
        if not kept.any():
            raise InputError("A tree needs at least one row with a weight above zero.")
        return self._ranks if kept.all() else self._ranks.take(np.flatnonzero(kept))


def check_options(
    depth: int,
    min_node_size: int,
    max_share: float | None,
    max_gap: float | None,
    actions: int,
    threads: int | None,
) -> None:
    if threads is not None:
        check_number("threads", threads, 1, whole=True)
    check_number("depth", depth, 0, whole=True)
    check_number("min_node_size", min_node_size, 1, whole=True)
    if depth > 3:
        raise InputError(
            f"The exact search goes to depth 3; got {depth}. For a deeper, approximate tree use "
            "hybrid_policy_tree (search_depth=2)."
        )
    for name, cap in (("max_share", max_share), ("max_gap", max_gap)):
        if cap is None:
            continue
        check_number(name, cap, 0, 1)
        if actions != 2:
            raise InputError(
                f"{name} needs two actions, the control and one treatment; got {actions}."
            )
        if depth > 2:
            raise InputError(f"{name} works to depth 2; got depth {depth}.")


def _best_uncapped(task: Task, depth: int, workers: Workers) -> Found:
    if depth < 2:
        return (best_stump if depth else best_leaf)(task)
    return (best_of_depth2 if depth == 2 else best_of_depth3)(task, workers)
