"""The policy tree with the largest reward, by policytree or by the native search."""

from collections.abc import Hashable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, SetupError
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.data.groups import Grouping, group_labels
from grovr.data.inputs import Rows
from grovr.data.scores import as_scores
from grovr.policy.groups import check_gap, protected_table
from grovr.policy.policytree import DEEPEST, search_in_r
from grovr.policy.search import Searcher, limits
from grovr.policy.search.lookahead import look_ahead
from grovr.policy.search.ranks import settle
from grovr.policy.search.searcher import check_options
from grovr.rules.nodes import Node, assign, simplify
from grovr.rules.tree import PolicyTree
from grovr_bridge import has_package

type Engine = Literal["auto", "r", "native"]

AUTO_R_SECONDS = 1.0


def policy_tree(
    X: TableLike,
    Gamma: TableLike | Scores,
    *,
    control: object = None,
    depth: int = 2,
    min_node_size: int = 1,
    split_step: int = 1,
    sample_weights: VectorLike | None = None,
    max_share: float | None = None,
    max_gap: float | None = None,
    protected: TableLike | None = None,
    engine: Engine = "auto",
    threads: int | None = None,
    force: bool = False,
) -> PolicyTree:
    """The tree of at most `depth` levels whose actions have the largest weighted sum of rewards.

    Args:
        X: The covariates: numbers, categories or dates, with missing values allowed.
        Gamma: A column of rewards for each action, such as doubly robust scores.
        control: The untreated action, which a cap must know, unless the names leave no doubt.
        depth: From 0 to 3, or to 2 under a cap. `hybrid_policy_tree` goes deeper.
        min_node_size: The fewest rows in a leaf, whatever their weights.
        split_step: Above 1, policytree tries only every so many rows as a threshold.
        sample_weights: Each row's weight. Rows of weight zero are left out altogether.
        max_share: The largest weighted share of these rows that may be treated.
        max_gap: The largest gap in that share between any two `protected` groups.
        protected: One attribute, or several to be crossed. The rule never reads them.
        engine: "r" is policytree. "auto" takes it for what it solves in about a second.
        threads: For the native search; all cores by default. The tree does not depend on it.
        force: Run a search that is expected to take over an hour, or one under caps to its end.
    """
    check_gap(max_gap, protected)
    capped = max_share is not None or max_gap is not None
    data = _Training.of(
        X, Gamma, protected, control=control, needs_control=capped, sample_weights=sample_weights
    )
    check_options(depth, min_node_size, max_share, max_gap, len(data.actions), threads)
    engine = choose_engine(engine, data.matrix, depth, capped, split_step, len(data.actions))
    if not force:
        data.refuse_hours(engine, depth, split_step)
    if engine == "r":
        root = data.search_in_r(depth, min_node_size, split_step, None)
        return data.tree(root, engine, exact=split_step == 1)
    searcher = Searcher(data.matrix, data.rewards, data.weights, data.groups, threads=threads)
    solution = searcher.fit(depth, None, min_node_size, max_share, max_gap, threads, force)
    bound = None if solution.exact else solution.bound
    return data.tree(solution.root, engine, exact=solution.exact, bound=bound)


def hybrid_policy_tree(
    X: TableLike,
    Gamma: TableLike | Scores,
    *,
    control: object = None,
    depth: int = 3,
    search_depth: int = 2,
    min_node_size: int = 1,
    split_step: int = 1,
    sample_weights: VectorLike | None = None,
    engine: Engine = "auto",
    threads: int | None = None,
    force: bool = False,
) -> PolicyTree:
    """An approximately best deep tree, each split chosen by looking `search_depth` levels ahead.

    Its reward is at least that of the best tree of `search_depth`, which is at most 3 and less than
    `depth`. The other arguments are those of `policy_tree`.
    """
    check_number("search_depth", search_depth, 1, 3, whole=True)
    check_number("depth", depth, search_depth + 1, DEEPEST, whole=True)
    data = _Training.of(
        X, Gamma, None, control=control, needs_control=False, sample_weights=sample_weights
    )
    check_options(search_depth, min_node_size, None, None, len(data.actions), threads)
    engine = choose_engine(engine, data.matrix, search_depth, False, split_step, len(data.actions))
    if not force:
        data.refuse_hours(engine, search_depth, split_step, repeats=depth - search_depth + 1)
    if engine == "r":
        root = data.search_in_r(depth, min_node_size, split_step, search_depth)
    else:
        searcher = Searcher(data.matrix, data.rewards, data.weights, threads=threads)
        root = look_ahead(searcher, data.matrix, depth, search_depth, min_node_size, threads)
        root = settle(simplify(root, data.matrix), data.matrix, np.arange(len(data.matrix)))
    return data.tree(root, engine, exact=False)


def choose_engine(
    engine: str,
    matrix: Floats,
    depth: int,
    constrained: bool,
    split_step: int = 1,
    actions: int = 2,
) -> Literal["r", "native"]:
    """The engine that will run. "auto" goes by the options and the matrix's shape, not a clock."""
    check_choice("engine", engine, ("auto", "r", "native"))
    check_number("split_step", split_step, 1, whole=True)
    if split_step > 1 and (engine == "native" or constrained):
        raise InputError("Only policytree has split_step. The native search tries every threshold.")
    if engine == "r" and constrained:
        raise InputError("policytree has no max_share or max_gap. Use the native engine.")
    if engine == "r" or split_step > 1:
        return "r"
    rows, columns = matrix.shape
    if engine == "native" or constrained or not columns:
        return "native"
    if limits.r_seconds(rows, np.full(columns, float(rows)), actions, depth) > AUTO_R_SECONDS:
        return "native"
    try:
        return "r" if has_package("policytree") else "native"
    except SetupError:  # There is no R.
        return "native"


@dataclass(frozen=True)
class _Training:
    """The checked arguments as arrays, without the rows of weight zero."""

    encoding: Encoding
    matrix: Floats
    rewards: Floats
    actions: tuple[Hashable, ...]
    weights: Floats
    groups: Ints | None
    control_first: bool

    @classmethod
    def of(
        cls, X: TableLike, Gamma: TableLike | Scores, protected: TableLike | None, **scoring: Any
    ) -> "_Training":
        rows, encoding = Rows.of(X), Encoding.fit(X)
        scores = as_scores(rows, Gamma, **scoring)
        given, groups = scores.sample.weights, None
        kept = slice(None) if given.all() else given > 0
        if protected is not None:
            attributes = protected_table(rows, protected, encoding).reset_index(drop=True)
            groups = Grouping.of(attributes.apply(group_labels)).codes[kept]
        matrix = encoding.transform(X)[kept]
        settled = scoring["needs_control"] or scoring["control"] is not None or scores is Gamma
        rewards = scores.rewards[kept]
        return cls(encoding, matrix, rewards, scores.arms, given[kept], groups, settled)

    def refuse_hours(self, engine: str, depth: int, split_step: int, repeats: int = 1) -> None:
        def seconds(levels: Floats) -> float:
            size = (len(self.matrix), levels, len(self.actions), depth)
            if engine == "r":
                return repeats * limits.r_seconds(*size, split_step)
            return repeats * limits.native_seconds(*size)

        # Counting the levels takes a sort, which the worst case mostly makes needless.
        all_distinct = np.full(2 * self.matrix.shape[1], float(len(self.matrix)))
        if seconds(all_distinct) <= limits.MOST_SECONDS:
            return
        remedy = "Lower the depth"
        if engine == "r":
            remedy = "Use engine='native'"
        elif depth == 3:
            remedy = "Look two levels ahead with hybrid_policy_tree (search_depth=2)"
        limits.refuse_hours(seconds(limits.count_levels(self.matrix)), depth, remedy)

    def search_in_r(self, depth: int, size: int, split_step: int, search_depth: int | None) -> Node:
        root = search_in_r(
            self.matrix,
            self.rewards * self.weights[:, None],
            depth=depth,
            min_node_size=size,
            split_step=split_step,
            search_depth=search_depth,
        )
        return settle(root, self.matrix, np.arange(len(self.matrix)))

    def tree(
        self, root: Node, engine: str, *, exact: bool, bound: float | None = None
    ) -> PolicyTree:
        collected = self.rewards[np.arange(len(self.matrix)), assign(root, self.matrix)]
        reward = float(np.average(collected, weights=self.weights))
        fit = engine, exact, reward, bound
        return PolicyTree(root, self.encoding, self.actions, *fit, control_first=self.control_first)
