"""One allocation problem: who could be treated, what is known of them, and within what means."""

from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.compiled import start_workers
from grovr.core.errors import InputError, LimitError
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data.arms import MOST_ARMS
from grovr.data.encoding import Encoding
from grovr.policy.settings import PolicySettings


@dataclass(frozen=True)
class Budget:
    """The mean of `prices` (rows × arms) over everyone enrolled may not exceed `limit`."""

    kind: Literal["share", "money"]
    prices: Floats
    limit: float

    @classmethod
    def of_share(cls, scores: Scores, share: float) -> "Budget":
        return cls("share", 1 - scores.chances(0), share)


@dataclass(frozen=True)
class Problem:
    """Covariates and scores for everyone enrolled.

    groups: each row's group for `max_gap`, or -1.
    enrolled: the weights of budgets and shares, which also count rows that have no score.
    prices: the money that each arm costs for each row. The control's column is zero.
    take_up: each row's chance of taking each arm if offered it. `prices` must already allow for it.
    worth: the money that a unit of the outcome is worth. `scores.costs` must already allow for it.
    current: each row's chance of each arm today.
    outcome_sd: the unit of `depth_threshold`, in place of each learner's own estimate.
    select: from the positions of training rows to those of the columns that a rule may use.
    """

    matrix: Floats
    encoding: Encoding
    index: pd.Index
    scores: Scores
    settings: PolicySettings
    _: KW_ONLY
    groups: Ints | None = None
    enrolled: Floats | None = None
    prices: Floats | None = None
    take_up: Floats | None = None
    worth: float | None = None
    current: Floats | None = None
    select: Callable[[Ints], Ints] | None = None
    outcome_sd: float | None = None
    threads: int | None = None

    def __post_init__(self) -> None:
        if self.arms > MOST_ARMS:
            raise LimitError(
                f"A rule chooses among at most {MOST_ARMS} arms; there are {self.arms}. Pool some."
            )
        if self.settings.budget is not None and self.prices is None:
            raise InputError("budget= is money, so it needs price=. For a share, use max_share.")

    @property
    def arms(self) -> int:
        return len(self.scores.arms)

    @property
    def sample(self) -> Sample:
        return self.scores.sample

    @cached_property
    def everyone(self) -> Sample:
        if self.enrolled is None:
            return self.sample
        return Sample(self.enrolled, self.sample.clusters)

    @cached_property
    def budget(self) -> Budget | None:
        money, share = self.settings.budget, self.settings.max_share
        if money is not None and self.prices is not None:
            return Budget("money", self.prices, money)
        return None if share is None or share >= 1 else Budget.of_share(self.scores, share)

    def each[Task, Answer](
        self, work: Callable[[Task], Answer], tasks: Iterable[Task]
    ) -> list[Answer]:
        """Do one-thread tasks side by side. The answers keep the order of the tasks."""
        with start_workers(self.threads, brief=False) as workers:
            return workers.map(work, tasks)


def totals_by(codes: Ints, count: int, weights: Floats, values: Floats) -> Floats:
    """The weighted total of each column of `values` within each code."""
    return np.column_stack([np.bincount(codes, weights * column, count) for column in values.T])


def column_means(weights: Floats, values: Floats) -> Floats:
    means: Floats = np.einsum("i,ia->a", weights, values) / weights.sum()
    return means


def row_sums(chances: Floats, values: Floats) -> Floats:
    """What each row can expect of `values`, when it gets the arms with these chances."""
    sums: Floats = np.einsum("...a,...a->...", chances, values)
    return sums
