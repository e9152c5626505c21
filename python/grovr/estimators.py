"""The causal forest, regression forest and policy tree as scikit-learn estimators.

Each takes the options of the function that it wraps, and keeps what that returns as `forest_` or
`tree_`. Text and missing values in X need no preprocessing.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted

from grovr.core.arms import match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows, has_column_names
from grovr.forests.causal import causal_forest
from grovr.forests.regression import regression_forest
from grovr.policy.fit import Engine, policy_tree


class _Estimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _record_columns(self, X: TableLike, encoding: Encoding) -> Self:
        self.n_features_in_ = len(encoding.columns)
        self.__dict__.pop("feature_names_in_", None)
        if has_column_names(X):
            self.feature_names_in_ = np.array([c.name for c in encoding.columns], dtype=object)
        return self


@dataclass(kw_only=True, repr=False, eq=False)
class _ForestEstimator(_Estimator):
    num_trees: int = 2000
    equalize_cluster_weights: bool = False
    sample_fraction: float = 0.5
    mtry: int | None = None
    min_node_size: int = 5
    honesty: bool = True
    honesty_fraction: float = 0.5
    honesty_prune_leaves: bool = True
    alpha: float = 0.05
    imbalance_penalty: float = 0
    ci_group_size: int = 2
    tune_parameters: str | Sequence[str] = "none"
    num_threads: int | None = None
    random_state: int | None = None

    def _grow(self, function: Any, X: TableLike, *data: Any, **more: Any) -> Self:
        options = self.get_params()
        options["seed"] = options.pop("random_state")
        self.forest_ = function(X, *data, **options, **more, progress=False)
        return self._record_columns(X, self.forest_.encoding)

    def predict(self, X: TableLike) -> Floats:
        """The estimate for each new row. `forest_.predict()` is out-of-bag for training rows."""
        check_is_fitted(self)
        found = self.forest_.predict(X, num_threads=self.num_threads)
        return np.array(found["predictions"], dtype=np.float64)


class RegressionForestEstimator(RegressorMixin, _ForestEstimator):  # type: ignore[misc]
    """Estimates E[y | X] with `regression_forest`. `random_state` is its seed."""

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        *,
        clusters: VectorLike | None = None,
    ) -> Self:
        return self._grow(regression_forest, X, y, sample_weights=sample_weight, clusters=clusters)


@dataclass(kw_only=True, repr=False, eq=False)
class CausalForestEstimator(_ForestEstimator):
    """Estimates the effect of `treatment` given X with `causal_forest`.

    In a pipeline, pass the treatment as `fit(X, y, STEP__treatment=w)`, or by metadata routing.
    """

    treated: object = None
    control: object = None
    stabilize_splits: bool = True

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        treatment: VectorLike,
        sample_weight: VectorLike | None = None,
        *,
        clusters: VectorLike | None = None,
        y_hat: VectorLike | float | None = None,
        w_hat: VectorLike | float | None = None,
    ) -> Self:
        sampling = {"sample_weights": sample_weight, "clusters": clusters}
        return self._grow(causal_forest, X, y, treatment, y_hat, w_hat, **sampling)


@dataclass(kw_only=True, repr=False, eq=False)
class PolicyTreeEstimator(_Estimator):
    """Finds the best rule with `policy_tree`. Its `y` is the rewards, a column for each action."""

    depth: int = 2
    min_node_size: int = 1
    split_step: int = 1
    max_share: float | None = None
    engine: Engine = "auto"
    threads: int | None = None

    def fit(self, X: TableLike, y: TableLike, sample_weight: VectorLike | None = None) -> Self:
        self.tree_ = policy_tree(X, y, sample_weights=sample_weight, **self.get_params())
        return self._record_columns(X, self.tree_.encoding)

    def predict(self, X: TableLike) -> Any:
        """Each row's action: the label of a column of the rewards."""
        check_is_fitted(self)
        return np.array(self.tree_.predict(X))

    def score(self, X: TableLike, y: TableLike, sample_weight: VectorLike | None = None) -> float:
        """The weighted mean reward of the actions that the rule gives these rows."""
        given, rows, actions = self.predict(X), Rows.of(X), list(self.tree_.actions)
        rewards, labels = rows.matrix(y, "y")
        positional = not has_column_names(y) and len(labels) == len(actions)
        if (order := match_arms(actions if positional else labels, actions)) is None:
            raise InputError(f"y has the columns {labels}, but the rule's actions are {actions}.")
        collected = rewards[np.arange(len(rows)), [order[actions.index(arm)] for arm in given]]
        return float(np.average(collected, weights=rows.weights(sample_weight)))
