"""The form in which a candidate is tested, and held fixed once selected. No outcome is seen."""

import numpy as np
import pandas as pd
from scipy import special

from grovr.core.arrays import Bools, Floats
from grovr.modifiers.trial import Matrix

# An atom's tested value is one half at this multiple of its mean size.
HALFWAY = 0.6
HEAVY_KURTOSIS, TAIL = 2.0, 0.025
COLUMNS_AT_ONCE = 64
# A selected candidate's curve gets one bend for this many rows, sites or clusters.
UNITS_PER_BEND, MOST_BENDS = 60, 3


def saturate(matrix: Matrix, given: Matrix) -> None:
    """Put the columns that are zero in most rows on an S-shaped scale, in place.

    An atom fires faintly on much that is not its concept, and its size varies where the concept
    is present. So faint values count for little, and clear ones about equally.
    """
    if not isinstance(matrix, np.ndarray):
        counts = np.diff(matrix.indptr)
        totals, active = (
            np.add.reduceat(v, matrix.indptr[:-1])
            for v in (np.abs(matrix.data), 1.0 * (matrix.data != 0))
        )
        matrix.data = _s_curve(matrix.data / np.repeat(totals / active, counts))
        return
    for j in np.flatnonzero(_mostly_zero(given)):
        sizes = np.nan_to_num(given[:, j])
        if sizes.any():
            matrix[:, j] = _s_curve(sizes / np.abs(sizes[sizes != 0]).mean())


def _s_curve(sizes: Floats) -> Floats:
    return np.asarray(sizes * np.abs(sizes) / (sizes**2 + HALFWAY**2))


def _mostly_zero(matrix: Floats) -> Bools:
    return np.asarray(np.count_nonzero(matrix, axis=0) < len(matrix) / 2)


def clip_tails(matrix: Floats) -> None:
    """Clip the heavy-tailed columns in place, but for those at their median in most rows.

    A few extreme rows would otherwise decide the slope, and any curve in the outcome would look
    like a different slope in each arm.
    """
    mean, moments = matrix.mean(axis=0), np.zeros((2, matrix.shape[1]))
    step = max(2**16 // matrix.shape[1], 16)  # A few rows at a time stay in the cache.
    for start in range(0, len(matrix), step):
        squares = np.square(matrix[start : start + step] - mean)
        moments += squares.sum(axis=0), np.einsum("ij,ij->j", squares, squares)
    heavy = np.flatnonzero(len(matrix) * moments[1] > (3 + HEAVY_KURTOSIS) * moments[0] ** 2)
    limits = np.repeat([[-np.inf], [np.inf]], matrix.shape[1], axis=1)
    for start in range(0, len(heavy), COLUMNS_AT_ONCE):
        columns = heavy[start : start + COLUMNS_AT_ONCE]
        values = np.asfortranarray(matrix.take(columns, axis=1))
        full = ~_mostly_zero(values)
        values.sort(axis=0)  # Quicker than the partitions of np.quantile.
        places = np.array([TAIL, 1 - TAIL]) * (len(matrix) - 1)
        below, above = values[np.floor(places).astype(int)], values[np.ceil(places).astype(int)]
        limits[:, columns[full]] = (below + (places % 1)[:, None] * (above - below))[:, full]
    if len(heavy):
        np.clip(matrix, limits[0], limits[1], out=matrix)


def curve(values: Floats, units: int) -> list[Floats]:
    """Columns that let the effect bend along `values`, beyond a line.

    Whatever of a curve is left out, the candidate's proxies would be selected for.
    """
    active = values != 0
    sizes, bends = values[active], min(units // UNITS_PER_BEND, MOST_BENDS)
    if not bends or np.ptp(sizes) == 0:
        return []
    scores = special.ndtri(pd.Series(values).rank().to_numpy() / (len(values) + 1))
    knots = np.unique(np.quantile(scores[active], np.arange(1, bends + 1) / (bends + 1)))
    inner = knots[(knots > scores.min()) & (knots < scores.max())]
    return [scores, *(np.maximum(scores - knot, 0) for knot in inner)]
