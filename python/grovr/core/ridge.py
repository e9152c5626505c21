"""Ridge regression, linear or logistic, that predicts each row without having seen it."""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cho_factor, cho_solve
from scipy.special import expit

from grovr.core.arrays import Floats, Ints

# Penalties for each row of data, from next to no fit down to next to no shrinkage.
PENALTIES = 100 * 0.25 ** np.arange(12)
# Keeps an arm's own level finite when all its rows have one value.
SLIGHT_PENALTY = 1e-2


def standardised(matrix: Floats) -> Floats:
    """Columns of mean 0 and SD 1. A missing value is the mean, and has an indicator besides."""
    missing = np.isnan(matrix)
    known = np.where(missing, 0, matrix)
    means = known.sum(axis=0) / np.maximum((~missing).sum(axis=0), 1)
    patterns = {column.tobytes(): column for column in missing.T if column.any()}
    columns = np.column_stack([np.where(missing, means, known), *patterns.values()])
    columns = columns[:, np.ptp(columns, axis=0) > 1e-12 * np.abs(columns).max(axis=0)]
    columns = columns / np.abs(columns).max(axis=0)
    return np.asarray((columns - columns.mean(axis=0)) / columns.std(axis=0))


def working(link: Floats, target: Floats, weights: Floats, chance: bool) -> tuple[Floats, Floats]:
    """Each row's gradient and curvature, under squared error or, for a `chance`, the logistic."""
    if not chance:
        return weights * (target - link), weights
    fitted = expit(link)
    return weights * (target - fitted), weights * np.maximum(fitted * (1 - fitted), 1e-6)


def loss(link: Floats, target: Floats, weights: Floats, chance: bool) -> float:
    each = 2 * (np.logaddexp(0, link) - target * link) if chance else (target - link) ** 2
    return float(weights @ each)


def ridge(
    columns: Floats,
    arm: Ints,
    target: Floats,
    weights: Floats,
    folds: Ints | None = None,
    *,
    chance: bool = False,
    offset: Floats | None = None,
) -> Floats:
    """Each row's prediction under each arm, from a fit without that row or, if given, its fold.

    Arms have levels of their own, and share the slopes. The penalty is the one that predicts best.
    The fit is added to any `offset`, which is by row and arm, and in log odds for a `chance`.
    """
    arms, rows = int(arm.max()) + 1, np.arange(len(arm))
    design, weights = np.column_stack([np.eye(arms)[arm], columns]), weights / weights.mean()
    best, least, worse = np.empty(0), np.inf, 0
    offset = np.zeros((len(arm), arms)) if offset is None else offset
    for fitted in _path(design, arm, target, weights, folds, chance, offset[rows, arm]):
        link = offset + fitted
        error = loss(link[rows, arm], target, weights, chance)
        best, least, worse = (link, error, 0) if error < least else (best, least, worse + 1)
        if worse == 3:
            break
    return expit(best) if chance else best


def _path(
    design: Floats,
    arm: Ints,
    target: Floats,
    weights: Floats,
    folds: Ints | None,
    chance: bool,
    offset: Floats,
) -> Iterator[Floats]:
    """Left-out predictions at each penalty: exact if linear, and one Newton step if logistic."""
    arms, width = int(arm.max()) + 1, design.shape[1]
    parts = [slice(None)] if folds is None else [folds == fold for fold in np.unique(folds)]
    coefficients, grams = np.zeros(width), list[Floats]()
    for strength in PENALTIES * len(design):
        penalty = np.where(np.arange(width) < arms, SLIGHT_PENALTY if chance else 1e-9, strength)
        for _ in range(25):
            gradient, curvature = working(offset + design @ coefficients, target, weights, chance)
            if chance or not grams:
                scaled = design * np.sqrt(curvature)[:, None]
                grams = [(part := scaled[rows]).T @ part for rows in parts]
            hessian = sum(grams) + np.diag(penalty)
            pull = design.T @ gradient - penalty * coefficients
            step = cho_solve(factor := cho_factor(hessian), pull)
            # A full Newton step can overshoot where an indicator all but decides the target.
            coefficients += step / (max(np.abs(design @ step).max() / 4, 1) if chance else 1)
            if not chance or step @ pull < 0.05:
                break
        fitted = design @ coefficients
        gradient, _ = working(offset + fitted, target, weights, chance)
        own, levels = np.empty(len(design)), np.empty((len(design), arms))
        if folds is None:
            solved = design @ cho_solve(factor, np.eye(width))
            reach = np.einsum("ij,ij->i", solved, design)
            shift = gradient / np.maximum(1 - curvature * reach, 1e-9)
            own = fitted - reach * shift
            levels = coefficients[:arms] - solved[:, :arms] * shift[:, None]
        else:
            for rows, gram in zip(parts, grams, strict=True):
                # An arm that lies wholly in one fold would leave nothing to solve for.
                rest = cho_factor(hessian - gram + 1e-6 * np.eye(width))
                without = coefficients - cho_solve(rest, design[rows].T @ gradient[rows])
                own[rows], levels[rows] = design[rows] @ without, without[:arms]
        yield levels + (own - levels[np.arange(len(arm)), arm])[:, None]
