"""Names for the array types that pass between modules."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Ints = NDArray[np.integer[Any]]
type Bools = NDArray[np.bool_]

# Whatever a user may hand over: pandas, NumPy, Arrow, polars or plain lists.
type TableLike = Any
type VectorLike = Any
