"""Rotated sequential validation: the same learner on all rows, and on the folds that judge it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.seeds import generator
from grovr.policy.judging.folds import (
    Trial,
    draw_steps,
    held_out_rows,
    too_few,
    training_sets,
    trials_of,
)
from grovr.policy.judging.judged import Judged
from grovr.policy.learning.learner import Choice, Learner, Lesson
from grovr.policy.learning.ordering import Order, chance_table
from grovr.policy.learning.smoothing import bagged_trees
from grovr.policy.learning.thresholds import Bands
from grovr.policy.problem import Budget, Problem, row_sums
from grovr.rules import nodes
from grovr.rules.tree import PolicyTree

TELLING = 3  # Columns searched for each of costs, prices and groups.
MOST_GROUPS = 10  # The largest groups, for finding those columns.


@dataclass(frozen=True)
class Rule:
    """A rule to print, with its chances on every row, and the actions that it is judged by."""

    tree: PolicyTree
    chances: Floats
    judged: Judged


@dataclass(frozen=True)
class Validation:
    """The folds, and what was learnt from each. Other costs and caps need no new lessons."""

    problem: Problem
    bands: Bands
    steps: Ints
    lessons: list[Lesson]
    final: Lesson

    @classmethod
    def of(cls, problem: Problem) -> "Validation":
        if reason := too_few(problem.sample, problem.settings):
            raise InputError(reason)
        bands = Bands.of(problem.matrix, problem.encoding)
        steps, usable = draw_steps(problem.sample, problem.settings), bands.usable
        trains = training_sets(problem.sample, problem.settings)
        allowed = [usable] * len(trains)
        if select := problem.select:
            scored = (np.flatnonzero(train & (problem.sample.weights > 0)) for train in trains)
            allowed = [np.intersect1d(usable, select(rows)).astype(int) for rows in scored]
        lessons = _learn(problem, bands, trains, allowed, "bags")
        return cls(problem, bands, steps, lessons[: int(steps.max()) * len(steps)], lessons[-1])

    @property
    def rotated(self) -> bool:
        return len(self.steps) > 1

    @cached_property
    def trials(self) -> list[Trial]:
        return trials_of(self.steps)

    def under(self, **changes: object) -> "Validation":
        """The same lessons for a problem with other costs, prices or groups."""
        return replace(self, problem=replace(self.problem, **changes))  # type: ignore[arg-type]

    def refit(self) -> "Validation":
        """Lessons from `refits` further splits, on the columns that the first one allowed."""
        problem, settings = self.problem, self.problem.settings
        purposes = (f"stability {number}" for number in range(settings.refits))
        tests = [held_out_rows(problem.sample.clusters, settings, purpose) for purpose in purposes]
        tests = [test for test in tests if problem.sample.weights[~test].any()]
        allowed = [self.final.allowed] * len(tests)
        lessons = _learn(problem, self.bands, [~test for test in tests], allowed, "refit bags")
        return replace(self, steps=np.array(tests, np.int8), lessons=lessons)

    @cached_property
    def _known(self) -> Ints:
        """The columns that tell costs, prices and groups apart. No outcome chooses them."""
        problem, usable = self.problem, self.bands.usable
        targets = [problem.scores.costs, problem.prices if problem.budget else None]
        if problem.groups is not None:
            largest = np.argsort(-np.bincount(problem.groups + 1)[1:], kind="stable")[:MOST_GROUPS]
            targets.append((problem.groups[:, None] == largest).astype(np.float64))
        rng, weights = generator(problem.settings.seed, "known"), problem.everyone.weights
        found = [
            bagged_trees(self.bands.codes[:, usable], target, weights, rng).leading(TELLING)
            for target in targets
            if target is not None and np.ptp(target, axis=0).any()
        ]
        return usable[np.concatenate(found)] if found else usable[:0]

    @property
    def engine(self) -> str:
        """policytree finds the printed rule when it is asked for, and there is no cap."""
        settings = self.problem.settings
        capped = self.problem.budget or settings.max_gap is not None
        return "r" if settings.engine == "r" and not capped else "native"

    def learner(self, lesson: Lesson, *, in_r: bool = False) -> Learner:
        return Learner(self.problem, self.bands.codes, lesson, self._known, in_r=in_r)

    def choices(self, choose: Callable[[Learner], list[Choice]]) -> list[list[Choice]]:
        """For each thing that `choose` asks for, the judged rules' choices, then the final one."""
        _ = self._known  # Once, before the threads race to.
        found = self.problem.each(lambda x: choose(self.learner(x)), [*self.lessons, self.final])
        return [list(choices) for choices in zip(*found, strict=True)]

    def judge(self, orders: Sequence[Order], budget: Budget | None) -> Judged:
        """Each fold is filled to the budget itself, so that overspending cannot pass for skill."""
        problem = self.problem
        chances = np.zeros((len(self.steps), *problem.scores.values.shape))
        for trial, order in zip(self.trials, orders, strict=True):
            chances[trial.order, trial.judged] = self.fill(order, trial.judged, budget)
        return Judged(problem.scores, problem.everyone.weights, self.steps, chances)

    def fill(self, order: Order, among: Bools, budget: Budget | None) -> Floats:
        """The chances of these rows, when the budget is spent on them alone."""
        rows = np.flatnonzero(among)
        leaf = nodes.route(order.root, self.bands.codes)[rows]
        share = budget and replace(budget, prices=budget.prices[rows])
        ends = order.fill_for(leaf, self.problem.everyone.weights[rows], share)
        return chance_table(ends, self.problem.arms)[leaf]

    def rule(
        self,
        choices: Sequence[Choice],
        budget: Budget | None,
        depth: int | None = None,
        engine: str = "native",
    ) -> Rule:
        """The rule of these choices, each at its own depth unless one is given."""
        *folds, final = (c.candidates[c.depth if depth is None else depth] for c in choices)
        problem, train = self.problem, self.final.train
        root = final.order.printed(self.bands.codes, problem.everyone.weights, budget)
        root = self.bands.in_units(root)
        chances = nodes.chances(root, problem.matrix, problem.arms)
        reward = problem.sample.take(train).average(
            row_sums(chances, problem.scores.rewards)[train]
        )
        fit = engine, final.exact, reward
        tree = PolicyTree(root, problem.encoding, problem.scores.arms, *fit, control_first=True)
        return Rule(tree, chances, self.judge([fold.order for fold in folds], budget))

    def given(self, tree: PolicyTree) -> Rule:
        """A rule that was fixed beforehand, on the same folds."""
        problem = self.problem
        chances = nodes.chances(tree.root, problem.matrix, problem.arms)
        by_order = np.broadcast_to(chances, (len(self.steps), *chances.shape))
        judged = Judged(problem.scores, problem.everyone.weights, self.steps, by_order)
        return Rule(tree, chances, judged)


def _learn(
    problem: Problem, bands: Bands, trains: list[Bools], allowed: list[Ints], purpose: str
) -> list[Lesson]:
    def learn(number: int) -> Lesson:
        rng = generator(problem.settings.seed, f"{purpose} {number}")
        return Lesson.of(problem, bands.codes, trains[number], allowed[number], rng)

    return problem.each(learn, range(len(trains)))
