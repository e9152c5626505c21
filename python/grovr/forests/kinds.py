"""The twelve kinds of forest, by their class in R, and the functions that grow them."""

from collections.abc import Callable
from typing import Any, get_type_hints

from grovr.forests.base import Forest
from grovr.forests.boosted import boosted_regression_forest
from grovr.forests.causal import causal_forest
from grovr.forests.distribution import probability_forest, quantile_forest
from grovr.forests.instrumental import instrumental_forest
from grovr.forests.lm import lm_forest
from grovr.forests.multi_arm import multi_arm_causal_forest
from grovr.forests.regression import (
    ll_regression_forest,
    multi_regression_forest,
    regression_forest,
)
from grovr.forests.survival import causal_survival_forest, survival_forest

_FUNCTIONS: tuple[Callable[..., Any], ...] = (
    *(causal_forest, multi_arm_causal_forest, causal_survival_forest, instrumental_forest),
    *(regression_forest, multi_regression_forest, ll_regression_forest, boosted_regression_forest),
    *(lm_forest, probability_forest, quantile_forest, survival_forest),
)
GROWERS = {grow.__name__: grow for grow in _FUNCTIONS}
KINDS: dict[str, type[Forest]] = {k: get_type_hints(grow)["return"] for k, grow in GROWERS.items()}
