"""grf's forests, grown in numba. Every number is the double that grf gives."""

from grovr.forests.native.arrays import causal, instrumental, probability, regression
from grovr.forests.native.fitting import Grown
from grovr.forests.native.forest import Trees
from grovr.forests.native.growing import Growing
from grovr.forests.native.ranked import Ranked

__all__ = [
    "Growing",
    "Grown",
    "Ranked",
    "Trees",
    "causal",
    "instrumental",
    "probability",
    "regression",
]
