"""The causal forest, regression forest and policy tree as scikit-learn estimators.

Each takes the options of the function that it wraps, and keeps what that returns as `forest_` or
`tree_`. Text and missing values in X need no preprocessing.
"""

from grovr.estimators.causal import CausalForestEstimator
from grovr.estimators.regression import RegressionForestEstimator
from grovr.estimators.tree import PolicyTreeEstimator

__all__ = ["CausalForestEstimator", "PolicyTreeEstimator", "RegressionForestEstimator"]
