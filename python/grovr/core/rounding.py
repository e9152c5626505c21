"""Rounding that keeps a handful of people from being counted, or found by subtraction."""

import math
from decimal import ROUND_CEILING, Context, Decimal

import numpy as np
from numpy.typing import ArrayLike

from grovr.core.arrays import Floats
from grovr.core.limits import FEWEST_PUBLISHED


def in_tens(people: int) -> int:
    """A count to the nearest ten. Only none gives 0."""
    return max(round(people / FEWEST_PUBLISHED), int(people > 0)) * FEWEST_PUBLISHED


def shortest_from(low: float, below: float, *, digits: int) -> float:
    """The number from `low` to under `below` with the fewest digits, but at least so many."""
    exact = Decimal(repr(float(low)))
    raised = (float(Context(n, ROUND_CEILING).plus(exact)) for n in range(digits, 18))
    return next((value for value in raised if value < below), float(low))


def round_step(least: float) -> float:
    """The first of 1, 2 and 5 times a power of ten that is at least this."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def in_steps(values: ArrayLike, step: float) -> Floats:
    digits = -math.floor(math.log10(step))
    return np.round(np.round(np.divide(values, step)) * step, digits)
