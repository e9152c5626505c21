"""The scale on which a dictionary sees embeddings: standardised, and partly whitened."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.represent.vectors import Embeddings, Singles

# A column that barely varies is rounding error, which standardising would blow up.
SMALLEST_SCALE = 0.01
# Directions with less than this share of the typical one's variance are left almost as they are.
RIDGE = 0.1
# Wider embeddings, such as word counts, are cut down to their leading directions.
WIDEST, KEPT = 4096, 256


@dataclass(frozen=True, repr=False, eq=False)
class Scaling:
    """x = (embedding − mean) / scale, times `whitening` if there is one."""

    mean: Singles
    scale: Singles
    whitening: Singles | None

    def scaled(self, rows: Any) -> Any:
        rows = (rows - self.mean) / self.scale
        return rows if self.whitening is None else rows @ self.whitening


def fit_scaling(pool: Embeddings, *, by_column: bool, whiten: bool) -> Scaling:
    """Whitening keeps what many concepts share from drawing atoms away from what each has alone."""
    standard = Scaling(*_moments(pool, by_column), None)
    if not whiten:
        return standard
    variances, directions = principal_axes(
        pool, standard, KEPT if len(standard.mean) > WIDEST else 0
    )
    # The typical direction is the one that halves the variance, so that many faint ones of pure
    # noise cannot set it. With few rows for the dimensions, full whitening would make all rows
    # equally far apart.
    typical = variances[np.searchsorted(variances.cumsum(), variances.sum() / 2)]
    ridge = RIDGE * typical * max(1, 20 * len(variances) / len(pool))
    factors = (variances + ridge) ** -0.5
    whitening = directions * factors / np.sqrt(np.mean(variances * factors**2))
    if len(variances) == len(directions):  # Turned back, it has no arbitrary signs.
        whitening = whitening @ directions.T
    return Scaling(standard.mean, standard.scale, whitening.astype(np.float32))


def principal_axes(pool: Embeddings, scaling: Scaling, count: int = 0) -> tuple[Floats, Floats]:
    """The variances and directions, largest first: all of them, or about the leading `count`."""
    width = len(scaling.mean)

    def covariance_times(basis: Singles | None) -> Floats:
        total = np.zeros((width, width if basis is None else basis.shape[1]))
        for block in map(scaling.scaled, pool.blocks()):
            total += block.T @ (block if basis is None else block @ basis)
        return total / len(pool)

    if not 0 < count < width:
        variances, directions = np.linalg.eigh(covariance_times(None))
    else:
        basis = np.random.default_rng(0).standard_normal((width, count), dtype=np.float32)
        for _ in range(3):
            basis = np.linalg.qr(covariance_times(basis))[0].astype(np.float32)
        variances, turn = np.linalg.eigh(basis.T @ covariance_times(basis))
        directions = basis @ turn
    return variances[::-1].clip(0), directions[:, ::-1]


def _moments(pool: Embeddings, by_column: bool) -> tuple[Singles, Singles]:
    origin = pool.rows(slice(1))[0].astype(np.float64)  # Keeps large means from cancelling.
    total, squares = np.zeros_like(origin), np.zeros_like(origin)
    for block in pool.blocks():
        shifted = block - origin
        total += shifted.sum(axis=0)
        squares += np.square(shifted).sum(axis=0)
    variance = (squares / len(pool) - np.square(total / len(pool))).clip(0)
    if not variance.any():
        raise InputError("Every embedding in the pool is the same, so there is nothing to learn.")
    if by_column:
        floor = SMALLEST_SCALE * np.sqrt(np.median(variance[variance > 0]))
        scale = np.sqrt(variance).clip(floor)
    else:
        scale = np.full_like(variance, np.sqrt(variance.mean()))
    return (origin + total / len(pool)).astype(np.float32), scale.astype(np.float32)
