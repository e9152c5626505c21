"""The ways to name some of a forest's rows."""

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, VectorLike
from grovr.core.errors import InputError
from grovr.data.inputs import Rows, as_series


def positions_of(subset: VectorLike | None, rows: Rows) -> Ints:
    """The positions of a subset, in its own order."""
    count = len(rows.index)
    if subset is None:
        return np.arange(count)
    values = as_series(subset, "subset")
    if values.dtype.kind == "b":
        chosen = np.flatnonzero(rows.complete(subset, "subset").to_numpy(dtype=bool))
    elif isinstance(subset, pd.Index) and subset.isin(rows.index).all():
        chosen = rows.index.get_indexer_for(subset.unique())
    elif (
        not isinstance(subset, pd.Index)
        and values.dtype.kind in "iu"
        and values.is_unique
        and values.between(0, count - 1).fillna(False).all()
    ):
        chosen = values.to_numpy(dtype=np.int64)
    else:
        raise InputError(
            f"subset must be a boolean mask, distinct positions from 0 to {count - 1:,}, or a "
            "pandas Index of the training rows' labels."
        )
    if not len(chosen):
        raise InputError("subset selects no rows.")
    return chosen
