"""The regression tables that grf reports."""

import warnings

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike
from grovr.core.errors import GrovrWarning, InputError
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows, has_column_names
from grovr.forests.base import Forest
from grovr.forests.linear import calibration
from grovr.forests.newdata import require_finite
from grovr.forests.options import checked


def test_calibration(self: Forest, *, vcov_type: str = "HC3") -> pd.DataFrame:
    """The fit of the target on the forest's mean and differential out-of-bag predictions.

    A coefficient near 1 says that part is well calibrated. The p-values are one-sided: a small
    one for the differential prediction is evidence of heterogeneity.
    """
    checked(locals())
    predictions = self._out_of_bag()
    require_finite(predictions, "out-of-bag predictions", self.index)
    if self.kind == "regression_forest":
        return calibration(self.field("Y.orig"), predictions, self.sample, 1, vcov_type)
    return calibration(self._centred("Y"), predictions, self.sample, self._centred("W"), vcov_type)


def regressors(table: TableLike, rows: Rows, subset: Ints) -> tuple[Floats, list[str]]:
    """The regressors for `table`, with the first level of each category as its reference."""
    frame = rows.align_frame(table, "A")
    if not has_column_names(table):
        frame = frame.set_axis([f"A{i + 1}" for i in range(frame.shape[1])], axis=1)
    encoding = Encoding.fit(frame)
    kept = [f.level is None or f.level != f.column.levels[0] for f in encoding.features]
    matrix = encoding.transform(frame)[:, kept]
    names = [name for name, keep in zip(encoding.feature_names, kept, strict=True) if keep]
    if np.isinf(matrix).any():
        raise InputError(f"Column {names[np.isinf(matrix).any(axis=0).argmax()]!r} is infinite.")
    missing = int(np.isnan(matrix[subset]).any(axis=1).sum())
    if not names or len(subset) - missing <= len(names) + 1:
        raise InputError("A needs a column that varies, and more complete rows than columns.")
    if missing:
        message = f"The projection leaves out {missing:,} rows that are missing in A."
        warnings.warn(message, GrovrWarning, stacklevel=3)
    return matrix, names
