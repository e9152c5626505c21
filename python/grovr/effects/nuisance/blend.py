"""Several learners' out-of-sample predictions, weighted by how well they predict."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import nnls
from scipy.special import logit

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError
from grovr.core.ridge import ridge, standardised
from grovr.core.splits import draw_folds
from grovr.effects.nuisance.boosting import boost
from grovr.effects.nuisance.splines import splines

FOLDS, RIDGE_FOLDS, MOST_STRETCH = 5, 10, 0.2


@dataclass(frozen=True)
class Task:
    """A `target` to predict from `covariates` and `arm`. Rows without weight are only predicted."""

    covariates: Floats
    arm: Ints
    target: Floats
    weights: Floats
    clusters: Ints


@dataclass(frozen=True)
class Blend:
    """Each row's prediction under each arm, and each learner's share in it."""

    predictions: Floats
    shares: dict[str, float]


def blend(
    task: Task, rng: np.random.Generator, forest: Floats | None = None, regressor: Any = None
) -> Blend:
    """Blend ridge, splines and boosting with a `forest`'s predictions and a user's `regressor`.

    No learner predicts a row from its own cluster. A target of two values is fitted in log odds.
    """
    used, arm = task.weights > 0, task.arm
    values, arms = task.target[used], int(arm.max()) + 1
    if (span := np.ptp(values)) == 0:
        return Blend(np.full((len(arm), arms), values[0]), {})
    chance = len(np.unique(values)) == 2
    origin, unit = (values.min(), span) if chance else (values.mean(), values.std())
    target = np.where(used, (task.target - origin) / unit, 0)
    weights, columns = task.weights / task.weights[used].mean(), standardised(task.covariates)
    folds = _folds(task, FOLDS, rng)
    clustered = np.bincount(task.clusters).max() > 1
    linear = (columns, arm, target, weights, _folds(task, RIDGE_FOLDS, rng) if clustered else None)
    found = {"ridge": ridge(*linear, chance=chance)}
    if columns.size:
        found["splines"] = splines(columns, arm, target, weights, folds, chance, rng)
        found["boosting"] = boost(columns, arm, target, weights, folds, chance, rng)
    if forest is not None:
        found["forest"] = (forest - origin) / unit
    if regressor is not None:
        found["regressor"] = (_cross_fit(regressor, columns, task, folds, rng) - origin) / unit
    found = {name: each.clip(0, 1) if chance else each for name, each in found.items()}
    mixed, shares = _mix(list(found.values()), arm, target, weights)
    # A mixture cannot add one learner's curve to another's many small effects; a last ridge can.
    offset = logit(mixed.clip(1e-5, 1 - 1e-5)) if chance else mixed
    mixed, _ = _mix([mixed, ridge(*linear, chance=chance, offset=offset)], arm, target, weights)
    mixed = mixed if chance else _stretched(mixed, arm, target, weights)
    return Blend(origin + unit * mixed, dict(zip(found, shares.tolist(), strict=True)))


def _folds(task: Task, count: int, rng: np.random.Generator) -> Ints:
    """Clusters with a target are dealt evenly, so that no fold holds them all."""
    fold, used = np.arange(task.clusters.max() + 1), task.clusters[task.weights > 0]
    dealt = draw_folds(used, count, rng)
    fold %= dealt.max() + 1
    fold[used] = dealt
    return fold[task.clusters]


def _mix(found: list[Floats], arm: Ints, target: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """The mixture of least squared error, and its shares, which are positive and add to 1."""
    own = np.column_stack([each[np.arange(len(arm)), arm] for each in found])
    errors = (own - target[:, None]) * np.sqrt(weights)[:, None]
    errors = np.linalg.qr(errors / (np.linalg.norm(errors, axis=0).min() + 1e-9), mode="r")
    shares, _ = nnls(np.vstack([errors, np.ones(len(found))]), np.eye(len(errors) + 1)[-1])
    shares /= shares.sum()
    return np.tensordot(shares, found, axes=1), shares


def _stretched(mixed: Floats, arm: Ints, target: Floats, weights: Floats) -> Floats:
    """Learners shrink towards the mean, and what they take off a confounder stays confounded."""
    centred = mixed - np.average(mixed, axis=0, weights=weights)
    own = np.arange(len(arm)), arm
    pull, spread = weights @ (centred[own] * (target - mixed[own])), weights @ centred[own] ** 2
    stretch = min(float(pull / spread), MOST_STRETCH) if pull > 0 else 0.0
    return np.asarray(mixed + stretch * centred)


def _cross_fit(
    regressor: Any, columns: Floats, task: Task, folds: Ints, rng: np.random.Generator
) -> Floats:
    from sklearn.base import clone
    from sklearn.utils.validation import has_fit_parameter

    indicators = np.eye(task.arm.max() + 1)[:, 1:]
    X = np.column_stack([columns, indicators[task.arm]])
    regressor = clone(regressor)
    unseeded = [
        k for k, v in regressor.get_params().items() if k.endswith("random_state") and v is None
    ]
    regressor.set_params(**dict.fromkeys(unseeded, int(rng.integers(2**30))))
    weighs = has_fit_parameter(regressor, "sample_weight")
    predicted = np.empty((len(X), len(indicators)))
    for fold in range(folds.max() + 1):
        train, held_out = (folds != fold) & (task.weights > 0), X[folds == fold]
        weights = {"sample_weight": task.weights[train] / task.weights[train].mean()}
        fitted = clone(regressor).fit(X[train], task.target[train], **weights if weighs else {})
        for code, indicator in enumerate(indicators):
            held_out[:, columns.shape[1] :] = indicator
            predicted[folds == fold, code] = np.ravel(fitted.predict(held_out))
    if not np.isfinite(predicted).all():
        raise InputError("The regressor in nuisance= predicts missing or infinite values.")
    return predicted
