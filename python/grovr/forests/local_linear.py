"""What the local linear corrections need of their covariates."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.forests.base import Forest

# Column names, or positions from 0 among the encoded columns.
type Variables = Sequence[str | int] | str | int | None


def r_columns(variables: Variables, encoding: Encoding, name: str) -> Ints | None:
    """R's positions, from 1, for `variables`. A category stands for all of its indicators."""
    if variables is None:
        return None
    chosen: list[int] = []
    for variable in np.ravel(np.array(variables, dtype=object)):
        found = [
            position + 1
            for position, feature in enumerate(encoding.features)
            if variable in (position, feature.name, feature.column.name)
        ]
        if not found:
            raise InputError(f"{name} names {variable!r}, which is not among the covariates.")
        chosen += found
    if not chosen:
        raise InputError(f"{name} is empty. Name a covariate, or leave it out.")
    return np.array(list(dict.fromkeys(chosen)))


def require_complete(matrix: Floats, encoding: Encoding) -> None:
    faulty = ~np.isfinite(matrix).all(axis=0)
    if faulty.any():
        raise InputError(
            "A local linear fit needs finite covariates with none missing, and column "
            f"{encoding.features[faulty.argmax()].column.name!r} is not so."
        )


def predict_with_correction(
    self: Forest,
    newdata: TableLike | None = None,
    *,
    linear_correction_variables: Variables = None,
    ll_lambda: float | None = None,
    ll_weight_penalty: bool = False,
    num_threads: int | None = None,
    estimate_variance: bool = False,
) -> pd.DataFrame:
    """The forest's estimates for `newdata`, or out-of-bag for the training rows.

    Columns are matched by name. The result has "predictions", and "variance_estimates" on request.
    `linear_correction_variables` (names, or positions from 0) adds a local ridge regression on
    those columns, whose penalty `ll_lambda` is tuned unless given.
    """
    arguments: dict[str, Any] = dict(locals())
    columns = r_columns(linear_correction_variables, self.encoding, "linear_correction_variables")
    if columns is not None:
        if self.field("sample.weights") is not None:
            raise InputError("grf has no local linear correction with sample_weights.")
        require_complete(self.field("X.orig"), self.encoding)
        if newdata is not None:
            require_complete(self.encoding.transform(newdata), self.encoding)
    elif self.kind != "ll_regression_forest" and (ll_lambda is not None or ll_weight_penalty):
        raise InputError("ll_lambda and ll_weight_penalty need linear_correction_variables.")
    return self._predict(arguments, linear_correction_variables=columns)
