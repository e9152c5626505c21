"""One allocation problem, and the many refits on parts of it that judge a rule."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.compiled import start_workers
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding
from grovr.policy.search import Searcher, Solution
from grovr.policy.settings import PolicySettings
from grovr.rules.nodes import Node, assign, shorten_thresholds
from grovr.rules.tree import PolicyTree


@dataclass(frozen=True)
class Problem:
    """Covariates and scores, with the rows held out."""

    matrix: Floats
    encoding: Encoding
    index: pd.Index
    scores: Scores
    test: Bools
    settings: PolicySettings
    groups: Ints | None = None
    threads: int | None = None

    @property
    def sample(self) -> Sample:
        return self.scores.sample

    @property
    def effects(self) -> Floats:
        return self.scores.benefits[:, 1]

    @cached_property
    def train_rows(self) -> Ints:
        return np.flatnonzero(~self.test)

    @property
    def min_node_size(self) -> int:
        return self.settings.leaf_size(len(self.train_rows))

    @cached_property
    def held_out(self) -> Sample:
        return self.sample.take(self.test)

    @cached_property
    def searcher(self) -> Searcher:
        weights = self.sample.weights
        return Searcher(
            self.matrix, self.scores.rewards, weights, self.groups, threads=self.threads
        )

    def search(self, depth: int, rows: Ints, *, threads: int | None, **caps: float) -> Solution:
        """The best tree on `rows`, under the settings' caps unless others are given."""
        return self.searcher.fit(
            depth,
            rows=rows,
            min_node_size=self.min_node_size,
            max_share=caps.get("max_share", self.settings.max_share),
            max_gap=caps.get("max_gap", self.settings.max_gap),
            threads=threads,
        )

    def treats(self, root: Node) -> Floats:
        """1 for each row that the rule treats, else 0."""
        return assign(root, self.matrix).astype(np.float64)

    def tree(self, solution: Solution, engine: str = "native") -> PolicyTree:
        """A solution on the training rows as a rule to show."""
        root = shorten_thresholds(solution.root, self.matrix)
        fit = engine, solution.exact, solution.reward, None if solution.exact else solution.bound
        return PolicyTree(root, self.encoding, self.scores.arms, *fit)

    def each[Task, Answer](
        self, work: Callable[[Task], Answer], tasks: Iterable[Task]
    ) -> list[Answer]:
        """Do one-thread refits side by side. The answers keep the order of the tasks."""
        _ = self.searcher  # Rank the columns once, before the threads race to.
        with start_workers(self.threads, brief=False) as workers:
            return workers.map(work, tasks)
