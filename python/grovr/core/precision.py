"""Numbers that were stored in single precision, in which 0.1 is 0.10000000149."""

import numpy as np

from grovr.core.arrays import Floats


def to_single(values: Floats | float) -> Floats:
    with np.errstate(over="ignore"):
        return np.asarray(values).astype(np.float32).astype(np.float64)


def was_single(values: Floats) -> bool:
    """Whether finite doubles are widened singles, and not merely halves and quarters."""
    for some in (values[:100], values):
        if (to_single(some) != some).any():
            return False
    return bool((values * 1024 % 1).any())


def as_written(values: Floats) -> Floats:
    """Each value in single precision, as the decimal of up to 7 digits that gave it, if any."""
    single = written = to_single(values)
    with np.errstate(all="ignore"):
        place = np.floor(np.log10(np.abs(single)))
        for digits in (7, 6):
            # Powers of ten are exact up to 1e22, so the quotient is the nearest double.
            scale = 10.0 ** np.clip(digits - 1 - place, 0, 22)
            rounded = np.round(single * scale) / scale
            written = np.where(to_single(rounded) == single, rounded, written)
    return written


def single_twin(value: float) -> float:
    """What single precision makes of `value`, unless that is a number that people also write."""
    twin = float(to_single(value))
    return value if round(twin, 2) == twin else twin


def last_written_at_most(threshold: float) -> float:
    """The largest double that `as_written` leaves at or under `threshold`."""
    if not np.isfinite(to_single(threshold)):
        return threshold
    low = np.float32(threshold)
    if as_written(np.array([low]))[0] > threshold:
        low = np.nextafter(low, np.float32(-np.inf))
    middle = (float(low) + float(np.nextafter(low, np.float32(np.inf)))) / 2
    return middle if to_single(middle) == low else float(np.nextafter(middle, -np.inf))
