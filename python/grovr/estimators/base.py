"""What the estimators share: scikit-learn's conventions for X."""

from typing import Any, Self

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, check_is_fitted

from grovr.core.arrays import TableLike
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.data.inputs import has_column_names


class TableEstimator(BaseEstimator):  # type: ignore[misc]
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.target_tags.required = True
        return tags

    def _checked(self, X: TableLike, y: object) -> TableLike:
        if y is None:
            raise InputError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        return self._table(X, fewest=2)

    def _new(self, X: TableLike) -> TableLike:
        check_is_fitted(self)
        X = self._table(X)
        if not has_column_names(X) and X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {type(self).__name__} is expecting "
                f"{self.n_features_in_} features as input."
            )
        return X

    def _table(self, X: TableLike, fewest: int = 1) -> TableLike:
        """A table with named columns as it is. All else must be an array that sklearn takes."""
        if has_column_names(X) and not issparse(X):
            return X
        dtype = object if isinstance(X, list | tuple) else None  # Keeps numbers beside text.
        given = np.ma.filled(X.astype(float), np.nan) if np.ma.isMaskedArray(X) else X
        return check_array(
            given, dtype=dtype, ensure_all_finite=False, ensure_min_samples=fewest, estimator=self
        )

    def _record_columns(self, X: TableLike, encoding: Encoding) -> Self:
        self.n_features_in_ = len(encoding.columns)
        self.__dict__.pop("feature_names_in_", None)
        if has_column_names(X):
            self.feature_names_in_ = np.array([c.name for c in encoding.columns], dtype=object)
        return self


def sized(values: TableLike) -> TableLike:
    """scikit-learn also takes what has no length but can become an array."""
    bare = hasattr(values, "__array__") and not hasattr(values, "__len__")
    return np.asarray(values) if bare else values
