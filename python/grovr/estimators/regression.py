"""The options of a forest as an estimator's, and the regression forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import RegressorMixin
from sklearn.utils.validation import column_or_1d

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.estimators.base import TableEstimator, sized
from grovr.forests.regression import regression_forest


@dataclass(kw_only=True, repr=False, eq=False)
class ForestEstimator(TableEstimator):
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

    def _options(self) -> dict[str, Any]:
        options: dict[str, Any] = self.get_params()
        seed = options.pop("random_state")
        if isinstance(seed, np.random.RandomState):
            seed = seed.randint(2**31 - 1)
        return options | {"seed": seed, "progress": False}

    def predict(self, X: TableLike) -> Floats:
        """The estimate for each new row. `forest_.predict()` is out-of-bag for training rows."""
        X = self._new(X)
        found = self.forest_.predict(X, num_threads=self.num_threads)
        return np.array(found["predictions"], dtype=np.float64)


class RegressionForestEstimator(RegressorMixin, ForestEstimator):  # type: ignore[misc]
    """Estimates E[y | X] with `regression_forest`. `random_state` is its seed."""

    def fit(
        self,
        X: TableLike,
        y: VectorLike,
        sample_weight: VectorLike | None = None,
        *,
        clusters: VectorLike | None = None,
    ) -> Self:
        X, sampling = (
            self._checked(X, y),
            {"sample_weights": sized(sample_weight), "clusters": clusters},
        )
        if not isinstance(y, pd.Series | pd.DataFrame):
            y = column_or_1d(y, warn=True)
        self.forest_ = regression_forest(X, y, **self._options() | sampling)
        return self._record_columns(X, self.forest_.encoding)
