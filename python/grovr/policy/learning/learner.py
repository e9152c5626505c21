"""The learner: exact trees on smoothed scores, of which each level must earn its place."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.policy.learning.ordering import Order, best_order, chance_table, upgrades
from grovr.policy.learning.smoothing import smooth_effects
from grovr.policy.policytree import search_in_r
from grovr.policy.problem import Budget, Problem, column_means, row_sums, totals_by
from grovr.policy.search import Searcher
from grovr.policy.search.caps import ROUNDING
from grovr.policy.search.ranks import settle
from grovr.rules.nodes import Leaf, Node, leaves_of, renumber, route, with_leaves

LEADING = 6  # The columns that explain most of the smoothed scores are the ones searched.
LEVEL_PRICE, LARGE_SAMPLE = 0.005, 5000
PRICING_ROWS, TRIAL_PRICES = 1000, 50


@dataclass(frozen=True)
class Lesson:
    """All that a learner takes from the outcomes of its training rows.

    `effects` are each arm's smoothed effect before cost. `unit` is about one SD of the outcome.
    """

    train: Bools
    allowed: Ints
    columns: Ints
    effects: Floats
    unit: float

    @classmethod
    def of(
        cls, problem: Problem, codes: Floats, train: Bools, allowed: Ints, rng: np.random.Generator
    ) -> "Lesson":
        train = train & (problem.everyone.weights > 0)
        values, weights = problem.scores.values[train], problem.sample.weights[train]
        effects = (values[:, 1:] - values[:, :1]) * (-1 if problem.scores.lower_is_better else 1)
        size = problem.settings.leaf_size(int(np.count_nonzero(weights)))
        smooth = smooth_effects(codes[np.ix_(train, allowed)], effects, weights, size, rng)
        variance = column_means(weights, (effects - column_means(weights, effects)) ** 2).mean()
        columns = allowed[smooth.leading(LEADING)]
        return cls(train, allowed, columns, smooth.fitted, math.sqrt(variance) / 2)


class Candidate(NamedTuple):
    """An order, with its smoothed gain on the training rows."""

    gain: float
    order: Order
    exact: bool = True


class Choice(NamedTuple):
    """The best candidates of depths at most 0, 1 and 2, and the depth that earned its price."""

    candidates: dict[int, Candidate]
    depth: int
    threshold: float

    @property
    def order(self) -> Order:
        return self.candidates[self.depth].order


class _Tree(NamedTuple):
    """A tree's orders, with its leaves' totals by arm and their shares of each group."""

    depth: int
    orders: list[Order]
    gains: Floats
    costs: Floats
    of_groups: Floats
    exact: bool


class Learner:
    """Searches one lesson under a problem's costs and caps. Trees are over the bands' codes.

    `known` are further columns to search: those that tell costs, prices or groups apart.
    """

    def __init__(
        self, problem: Problem, codes: Floats, lesson: Lesson, known: Ints, *, in_r: bool = False
    ) -> None:
        self.problem, self.lesson, self.in_r = problem, lesson, in_r
        train, costs = lesson.train, problem.scores.costs
        self.columns = np.union1d(lesson.columns, np.intersect1d(known, lesson.allowed)).astype(int)
        self.matrix = np.asfortranarray(codes[np.ix_(train, self.columns)])
        self.weights = problem.everyone.weights[train] / problem.everyone.weights[train].sum()
        self.benefits = np.column_stack([np.zeros(len(self.weights)), lesson.effects])
        if costs is not None:
            self.benefits -= costs[train] - costs[train, :1]
        self.groups = None if problem.groups is None else problem.groups[train]
        self.scored = int(np.count_nonzero(problem.sample.weights[train]))
        self.leaf_size = problem.settings.leaf_size(self.scored)
        # By shadow price and depth. A learner meets one set of prices, under many caps on the gap.
        self._uncapped: dict[tuple[float, int], Node] = {}

    def choose(self, budgets: Sequence[Budget | None], max_gap: float | None) -> list[Choice]:
        """The rule for each budget. Several budgets share their prices, and the trees searched."""
        prices = np.zeros(self.benefits.shape)
        shadows = {0.0}
        if limits := [budget.limit for budget in budgets if budget]:
            prices = next(budget for budget in budgets if budget).prices[self.lesson.train]
            # A cap on the gap may bind before the budget does, so that money is worth nothing.
            shadows = self._shadow_prices(prices, limits[::2]) | (
                set() if max_gap is None else {0.0}
            )
        trees = [self._tabulate(Leaf(0), 0, prices, None, True)]
        for shadow in sorted(shadows):
            trees += self._trees(prices, shadow, max_gap)
        return [self._choose(trees, budget, prices, max_gap) for budget in budgets]

    def _choose(
        self, trees: list[_Tree], budget: Budget | None, prices: Floats, max_gap: float | None
    ) -> Choice:
        limit = math.inf if budget is None else budget.limit
        settings, best, candidates = self.problem.settings, Candidate(-1, Order(Leaf(0), ())), {}
        rounding = 1e-10 * np.abs(self.benefits).max()
        for depth in range((settings.depth or 2) + 1):
            for tree, order in ((t, o) for t in trees if t.depth == depth for o in t.orders):
                table = chance_table(order.fill(tree.costs, limit), self.problem.arms)
                gain = float((table * tree.gains).sum())
                fair = max_gap is None or _gap(tree, 1 - table[:, 0]) <= max_gap + ROUNDING
                if fair and gain > best.gain + rounding:
                    best = Candidate(gain, order, tree.exact)
            root = renumber(best.order.root, lambda column: int(self.columns[column]))
            exact = best.exact and budget is None
            candidates[depth] = Candidate(best.gain, replace(best.order, root=root), exact)
        unit = self.lesson.unit if self.problem.outcome_sd is None else self.problem.outcome_sd
        threshold = self._level_price(limit, prices) * unit
        earned = max(candidates, key=lambda depth: candidates[depth].gain - threshold * depth)
        return Choice(candidates, settings.depth or earned, threshold)

    def _level_price(self, limit: float, prices: Floats) -> float:
        if self.problem.settings.depth_threshold is not None:
            return self.problem.settings.depth_threshold
        dearest = column_means(self.weights, prices).max()
        return level_price(self.scored, limit / dearest if dearest else 1)

    def _shadow_prices(self, prices: Floats, limits: list[float]) -> set[float]:
        """What a unit of money gains at the margin, if rows are told apart fully or not at all."""
        means = (column_means(self.weights, values) for values in (self.benefits, prices))
        shadows = {ratio for ratio, _ in upgrades(*means) if ratio < math.inf}
        rows = np.linspace(0, len(prices) - 1, min(len(prices), PRICING_ROWS)).astype(int)
        benefits, prices, weights = self.benefits[rows], prices[rows], self.weights[rows]
        low, high = np.transpose(list(combinations(range(self.problem.arms), 2)))
        with np.errstate(divide="ignore", invalid="ignore"):
            ratios = (benefits[:, high] - benefits[:, low]) / (prices[:, high] - prices[:, low])
        ratios = np.append(0, ratios[np.isfinite(ratios) & (ratios > 0)])
        tried = np.quantile(ratios, np.linspace(0, 1, TRIAL_PRICES))
        arms = (benefits - tried[:, None, None] * prices).argmax(axis=2)
        spent = column_means(weights, prices[np.arange(len(rows)), arms].T)
        return shadows | {float(tried[np.argmax(spent <= max(x, spent[-1]))]) for x in limits}

    @cached_property
    def _searcher(self) -> Searcher:
        return Searcher(self.matrix, self.benefits, self.weights, self.groups, threads=1)

    def _trees(self, prices: Floats, shadow: float, max_gap: float | None) -> Iterator[_Tree]:
        priced = self.benefits - shadow * prices
        for depth in range(1, (self.problem.settings.depth or 2) + 1):
            if (root := self._uncapped.get((shadow, depth))) is None:
                root = self._uncapped[shadow, depth] = self._search(priced, depth)
            tree = self._tabulate(root, depth, prices, max_gap, True, shadow)
            yield tree
            treats = np.array([leaf.action > 0 for leaf, _ in leaves_of(tree.orders[0].root)])
            if max_gap is None or _gap(tree, treats) <= max_gap + ROUNDING:
                continue
            # The cap is on getting any arm, so the search needs only each row's best.
            either = np.column_stack([priced[:, 0], priced[:, 1:].max(axis=1)])
            found = self._searcher.with_rewards(either).fit(
                depth, min_node_size=self.leaf_size, max_gap=max_gap, threads=1
            )
            exact = found.exact and self.problem.arms == 2
            yield self._tabulate(found.root, depth, prices, max_gap, exact, shadow)

    def _search(self, rewards: Floats, depth: int) -> Node:
        # An arm that another matches on every row is never needed.
        arms = list(range(self.problem.arms))
        for arm in arms[::-1]:
            if any(other != arm and (rewards[:, other] >= rewards[:, arm]).all() for other in arms):
                arms.remove(arm)
        if len(arms) == 1 or not self.matrix.size:
            return Leaf(int(column_means(self.weights, rewards).argmax()))
        if self.in_r:
            weighted = rewards[:, arms] * self.weights[:, None] * len(rewards)
            root = search_in_r(self.matrix, weighted, depth=depth, min_node_size=self.leaf_size)
            root = settle(root, self.matrix, np.arange(len(rewards)))
        else:
            searcher = self._searcher.with_rewards(rewards[:, arms])
            root = searcher.fit(depth, min_node_size=self.leaf_size, threads=1).root
        return with_leaves(root, [Leaf(arms[leaf.action]) for leaf, _ in leaves_of(root)])

    def _tabulate(
        self,
        root: Node,
        depth: int,
        prices: Floats,
        max_gap: float | None,
        exact: bool,
        shadow: float = 0.0,
    ) -> _Tree:
        leaf, ends = route(root, self.matrix), [end for end, _ in leaves_of(root)]
        gains, costs = (
            totals_by(leaf, len(ends), self.weights, v) for v in (self.benefits, prices)
        )
        orders = [best_order(root, gains, costs, np.bincount(leaf, self.weights, len(ends)))]
        of_groups = np.zeros((1, len(ends)))
        if max_gap is not None and self.groups is not None and (self.groups >= 0).any():
            cells = (self.groups + 1) * len(ends) + leaf
            totals = np.bincount(cells, self.weights, (self.groups.max() + 2) * len(ends))
            totals = totals.reshape(-1, len(ends))[1:]
            totals = totals[totals.any(axis=1)]
            of_groups = totals / totals.sum(axis=1, keepdims=True)
            # One lottery for all the treated leaves can only narrow their gap.
            arms = 1 + (gains - shadow * costs)[:, 1:].argmax(axis=1)
            together = tuple((i, int(arms[i])) for i, end in enumerate(ends) if end.action)
            orders.insert(0, Order(root, (together,)))
        return _Tree(depth, orders, gains, costs, of_groups, exact)


def level_price(rows: float, affordable: float) -> float:
    """In SDs. Chance gains shrink as rows are added, and when only a small share is affordable."""
    return LEVEL_PRICE * math.sqrt(min(1, 4 * affordable) * min(1, LARGE_SAMPLE / rows))


def _gap(tree: _Tree, treated: Floats) -> float:
    return float(np.ptp(row_sums(tree.of_groups, treated.astype(float))))
