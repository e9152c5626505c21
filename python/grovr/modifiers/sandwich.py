"""HC2 and CR2 variances with the degrees of freedom of Bell and McCaffrey (2002)."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from grovr.core.arrays import Floats, Ints
from grovr.modifiers.regression import Contrast
from grovr.modifiers.trial import Trial, membership

FULL_LEVERAGE = 1 - 1e-9


@dataclass(frozen=True)
class Variance:
    value: float
    df: float


class Sandwich:
    """Variances of a trial's contrasts from each row's or cluster's own residuals.

    No matrix of rows × rows is formed. Under sample weights, the correction is that of the rows
    multiplied by √weight, and in the degrees of freedom each unit's variance is proportional to
    its weight, so that a few heavy units count as few.
    """

    def __init__(self, trial: Trial) -> None:
        self.trial = trial
        self.units = np.arange(len(trial)) if trial.clusters is None else trial.clusters
        if trial.clusters is not None:
            self.totals = membership(trial.clusters, np.ones(len(trial))).T.tocsr()
            self.batches = _batches(trial.clusters)
            self.strata = _strata_by_cluster(trial, trial.clusters)

    def variance(self, contrast: Contrast) -> Variance | None:
        """None when one unit alone decides part of the contrast, so its noise cannot be seen."""
        columns = np.vstack([contrast.regression.basis.T, *contrast.added]).T
        loadings = contrast.loadings
        if self.trial.clusters is None:
            adjusted = loadings * _inflation(contrast.leverage)
            unseen = float(np.sum(loadings[contrast.leverage > FULL_LEVERAGE] ** 2))
        else:
            adjusted, unseen = self._adjust_clusters(columns, loadings)
        if unseen > 1e-8 * (loadings @ loadings):
            return None
        scores = self._sum(adjusted * contrast.residuals)
        value = contrast.at_least_rounding(float(scores @ scores))
        return Variance(value, self._degrees_of_freedom(columns, adjusted))

    def _sum(self, values: Floats) -> Floats:
        return values if self.trial.clusters is None else self.totals @ values

    def _adjust_clusters(self, columns: Floats, loadings: Floats) -> tuple[Floats, float]:
        """(I − XX')^(−1/2) c in each cluster, and the squared length of c at leverage one."""
        columns = np.pad(np.hstack([columns, self.strata]), ((0, 1), (0, 0)))
        adjusted, unseen = np.append(loadings, 0.0), 0.0
        for rows in self.batches:
            design = columns[rows]
            # XX' and X'X share their eigenvalues, so the smaller is decomposed.
            if rows.shape[1] <= columns.shape[1]:
                leverage, vectors = np.linalg.eigh(design @ design.mT)
            else:
                leverage, vectors = np.linalg.eigh(design.mT @ design)
                vectors = design @ (vectors / np.sqrt(np.maximum(leverage, 1e-14))[:, None])
            along = np.einsum("gi,gik->gk", adjusted[rows], vectors)
            unseen += float(np.sum(along[leverage > FULL_LEVERAGE] ** 2))
            adjusted[rows] += np.einsum("gik,gk->gi", vectors, along * (_inflation(leverage) - 1))
        return adjusted[:-1], unseen

    def _degrees_of_freedom(self, columns: Floats, adjusted: Floats) -> float:
        """(tr G)² / tr G² for G = diag(a'a) − TT', where T has a row a'X for each unit."""
        squares = self._sum(adjusted**2)
        weighted = self._sum(adjusted**2 * self.trial.weights)
        adjusted = adjusted * np.sqrt(weighted / np.maximum(squares, 1e-300))[self.units]
        fitted = self._sum(columns * adjusted[:, None])
        explained = np.einsum("ij,ij->i", fitted, fitted)
        crossed = np.sum((fitted.T @ fitted) ** 2)
        if (effects := self.trial.fixed_effects) is not None:
            strata = sparse.csr_array((effects.data * adjusted, (self.units, effects.indices)))
            explained += (strata**2).sum(axis=1)
            crossed += 2 * np.sum((strata.T @ fitted) ** 2) + ((strata.T @ strata) ** 2).sum()
        spread = weighted @ (weighted - 2 * explained) + crossed
        return max(float(np.sum(weighted - explained) ** 2 / max(spread, 1e-300)), 1.0)


def _inflation(leverage: Floats) -> Floats:
    """1/√(1 − h), or 0 at leverage one, as in a pseudo-inverse."""
    return (leverage <= FULL_LEVERAGE) / np.sqrt(np.maximum(1 - leverage, 1 - FULL_LEVERAGE))


def _batches(clusters: Ints) -> list[Ints]:
    """The rows of clusters of like size, a cluster to a line, padded with one row past the end."""
    sizes = np.bincount(clusters)
    order = np.append(np.argsort(clusters, kind="stable"), len(clusters))
    starts, classes = np.cumsum(sizes) - sizes, np.ceil(np.log2(sizes))
    batches = []
    for size_class in np.unique(classes):
        chosen = classes == size_class
        places = np.arange(sizes[chosen].max())
        present = places < sizes[chosen, None]
        batches.append(order[np.where(present, starts[chosen, None] + places, -1)])
    return batches


def _strata_by_cluster(trial: Trial, clusters: Ints) -> Floats:
    """The strata's columns, packed so that each cluster sees only those it touches.

    A stratum inside one cluster is orthogonal to every contrast there, and is left out.
    """
    if trial.strata is None or trial.fixed_effects is None:
        return np.empty((len(trial), 0))
    pairs, pair = np.unique(np.c_[clusters, trial.strata], axis=0, return_inverse=True)
    shared = np.bincount(pairs[:, 1])[pairs[:, 1]] > 1
    before = np.cumsum(shared) - shared
    place = before - before[np.searchsorted(pairs[:, 0], pairs[:, 0])]
    packed = np.zeros((len(trial), int((place + shared).max())))
    rows = np.flatnonzero(shared[pair])
    packed[rows, place[pair[rows]]] = trial.fixed_effects.data[rows]
    return packed
