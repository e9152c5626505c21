"""The regression tables that grf reports."""

from typing import Any

import numpy as np
import pandas as pd

from grovr.core.errors import InputError
from grovr.forests.base import Forest, require_finite
from grovr.forests.options import checked

COLUMNS = ["estimate", "std_err", "t_value", "p_value", "ci_low", "ci_high"]


def coefficient_table(table: Any, terms: list[str]) -> pd.DataFrame:
    """A labelled table from forests.R, in which a term that R dropped is a row of NaN."""
    frame = pd.DataFrame(table, pd.Index(terms, name="term"), COLUMNS)
    if undefined := list(frame.index[~np.isfinite(frame[["estimate", "std_err"]]).all(axis=1)]):
        raise InputError(
            f"No coefficient can be estimated for {', '.join(map(repr, undefined))}: a term is "
            "constant, a combination of the others, or decided by a single row or cluster."
        )
    return frame


def test_calibration(self: Forest, *, vcov_type: str = "HC3") -> pd.DataFrame:
    """The fit of the target on the forest's mean and differential out-of-bag predictions.

    A coefficient near 1 says that part is well calibrated. The p-values are one-sided: a small
    one for the differential prediction is evidence of heterogeneity.
    """
    options = checked(locals())
    predictions = self._call(f"grf::predict.{self.kind}", self.handle)["predictions"]
    require_finite(predictions, "out-of-bag predictions", self.index)
    if not np.ptp(predictions):
        raise InputError("The forest predicts one value for every row: is the outcome constant?")
    table = self._call("forests.R::calibration", self.handle, **options)
    return coefficient_table(table, ["mean_forest_prediction", "differential_forest_prediction"])
