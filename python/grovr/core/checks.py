"""Range checks on options."""

import math
from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any

from grovr.core.errors import InputError, InputTypeError


def check_number(
    name: str,
    value: Any,
    low: float = -math.inf,
    high: float = math.inf,
    *,
    whole: bool = False,
    strict: bool = False,
) -> None:
    """Refuse all but a finite number from `low` to `high`, or between them when `strict`."""
    kind = "a whole number" if whole else "a number"
    if isinstance(value, bool) or not isinstance(value, Integral if whole else Real):
        raise InputTypeError(f"{name} must be {kind}; got {value!r}.")
    number = float(value)
    if not math.isfinite(number) or not (low < number < high if strict else low <= number <= high):
        words = ("above", "below") if strict else ("at least", "at most")
        limits = [f"{w} {x:,}" for w, x in zip(words, (low, high), strict=True) if math.isfinite(x)]
        raise InputError(f"{name} must be {' and '.join(limits) or 'finite'}; got {value}.")


def check_choice(name: str, value: object, choices: Sequence[object]) -> None:
    if not any(value is choice or value == choice for choice in choices):
        raise InputError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.")
