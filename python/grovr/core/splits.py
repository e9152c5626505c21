"""Seeded splits that keep each cluster whole."""

import numpy as np

from grovr.core.arrays import Bools, Ints


def _shuffled_ranks(clusters: Ints, rng: np.random.Generator) -> tuple[Ints, int]:
    """Each row's cluster's place in a random order, and the number of clusters."""
    present = np.flatnonzero(np.bincount(clusters))
    rank = np.zeros(present[-1] + 1, dtype=np.intp)
    rank[present] = rng.permutation(len(present))
    return rank[clusters], len(present)


def draw_test(clusters: Ints, share: float, rng: np.random.Generator) -> Bools:
    """Whether each row is held out: those of a random `share` of the clusters."""
    ranks, count = _shuffled_ranks(clusters, rng)
    return ranks < min(max(round(count * share), 1), count - 1)


def draw_folds(clusters: Ints, folds: int, rng: np.random.Generator) -> Ints:
    """Each row's fold, with clusters dealt evenly among the folds."""
    return _shuffled_ranks(clusters, rng)[0] % folds
