"""Noisy scores made smooth, so that an exact search of them does not chase the noise."""

import math
from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.policy.problem import column_means
from grovr.policy.search import Searcher
from grovr.policy.search.bagging import grow_bags
from grovr.rules.nodes import assign, splits_of

TREES = 30
CLIP = 4  # Standard deviations.
KEPT = 0.7  # Of an interaction that was searched for, since the search flatters it.


@dataclass(frozen=True)
class Smooth:
    """Fitted values for each row and column of scores, and how much each covariate explained."""

    fitted: Floats
    importance: Floats

    def leading(self, count: int) -> Ints:
        order = np.argsort(-self.importance, kind="stable")[:count]
        return order[self.importance[order] > 0]


def smooth_effects(
    codes: Floats, effects: Floats, weights: Floats, leaf_size: int, rng: np.random.Generator
) -> Smooth:
    """Bagged trees on clipped effects, and any strong interaction that they leave.

    Rows of weight zero are fitted, and play no other part.
    """
    mean = column_means(weights, effects)
    reach = CLIP * np.sqrt(column_means(weights, (effects - mean) ** 2))
    clipped = effects.clip(mean - reach, mean + reach)
    clipped += mean - column_means(weights, clipped)
    smooth = bagged_trees(codes, clipped, weights, rng)
    if not codes.size:
        return smooth
    # Greedy trees miss a pure interaction. The exact search finds one in what they leave.
    searcher = Searcher(codes, np.zeros((len(codes), 2)), weights, threads=1)
    strong = 4 * math.log(15 * codes.shape[1])  # A squared z-score that noise seldom reaches.
    for target, fitted in zip(clipped.T, smooth.fitted.T, strict=True):
        left = target - fitted
        rewards = np.column_stack([np.zeros(len(left)), left])
        root = searcher.with_rewards(rewards).fit(2, min_node_size=leaf_size, threads=1).root
        side = assign(root, codes).astype(np.float64)
        side -= np.average(side, weights=weights)
        terms = weights * side * left
        if terms.sum() ** 2 > strong * (terms**2).sum():
            fitted += KEPT * side * terms.sum() / (weights * side**2).sum()
            smooth.importance[[split.feature for split in splits_of(root)]] = np.inf
    return smooth


def bagged_trees(
    codes: Floats, targets: Floats, weights: Floats, rng: np.random.Generator
) -> Smooth:
    """The mean of least-squares trees of depth 2, each grown on a random half of the rows."""
    mean = column_means(weights, targets)
    centred = targets - mean
    # Arms share the control's noise. Uncorrelated channels weigh each difference by its precision.
    variances, axes = np.linalg.eigh(np.einsum("i,ia,ib->ab", weights, centred, centred))
    kept = variances > max(1e-12 * variances.max(), 1e-24 * weights.sum() * (mean**2).sum())
    scales, axes = np.sqrt(variances[kept]), axes[:, kept]
    channels = np.einsum("ia,ac->ic", centred, axes / scales)
    importance, fitted = np.zeros(codes.shape[1]), np.zeros(channels.shape)
    if codes.size and kept.any():
        # Each column has a run of cells in one table, the first for its missing values.
        bands = np.fmax(codes + 1, 0).astype(np.uint32, order="C")
        starts = np.append(0, np.cumsum(bands.max(axis=0) + 1, dtype=np.int64))
        bands += starts[:-1].astype(np.uint32)
        width = 1 + channels.shape[1]
        sums = np.zeros((len(codes), width + width % 2))
        sums[:, 0], sums[:, 1:width] = weights, weights[:, None] * channels
        bags = rng.integers(0, 2, (TREES, len(codes)), dtype=bool) & (weights > 0)
        tables, (node, drawn) = (
            np.empty((2, starts[-1], sums.shape[1])),
            np.empty((2, len(codes)), np.uint32),
        )
        scratch = tables, tables.view(complex), np.empty((9, width)), node, drawn
        grow_bags(bands, starts, sums.view(complex), bags, *scratch, fitted, importance)
    return Smooth(mean + np.einsum("ic,ac->ia", fitted / TREES, axes * scales), importance)
