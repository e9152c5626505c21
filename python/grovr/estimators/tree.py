"""The policy tree as an estimator, scored by its reward."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from grovr.core.arms import match_arms
from grovr.core.arrays import TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.inputs import Rows, has_column_names
from grovr.data.scores import as_scores
from grovr.estimators.base import TableEstimator, sized
from grovr.policy.fit import Engine, policy_tree


@dataclass(kw_only=True, repr=False, eq=False)
class PolicyTreeEstimator(TableEstimator):
    """Finds the best rule with `policy_tree`. Its `y` is the rewards, a column for each action."""

    control: object = None
    depth: int = 2
    min_node_size: int = 1
    split_step: int = 1
    max_share: float | None = None
    engine: Engine = "auto"
    threads: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output, tags.target_tags.single_output = True, False
        return tags

    def fit(
        self, X: TableLike, y: TableLike | Scores, sample_weight: VectorLike | None = None
    ) -> Self:
        X = self._checked(X, y)
        Rows.of(X).weights(sized(sample_weight), "sample_weight")  # So that an error names it.
        self.tree_ = policy_tree(
            X, sized(y), sample_weights=sized(sample_weight), **self.get_params()
        )
        return self._record_columns(X, self.tree_.encoding)

    def predict(self, X: TableLike) -> Any:
        """Each row's action: the label of a column of the rewards."""
        X = self._new(X)
        return np.array(self.tree_.predict(X))

    def score(
        self, X: TableLike, y: TableLike | Scores, sample_weight: VectorLike | None = None
    ) -> float:
        """The weighted mean reward of the actions that the rule gives these rows."""
        given, actions = self.predict(X), self.tree_.actions
        scores = as_scores(
            Rows.of(X), y, needs_control=False, sample_weights=sample_weight, name="y"
        )
        if (order := match_arms(scores.arms, actions)) is None:
            if has_column_names(y) or isinstance(y, Scores) or len(scores.arms) != len(actions):
                raise InputError(
                    f"y has the columns {listing(scores.arms)}, but the rule's actions are "
                    f"{listing(actions)}."
                )
            order = list(range(len(actions)))
        chosen = [order[actions.index(action)] for action in given]
        return scores.sample.average(scores.rewards[np.arange(len(scores)), chosen])
