"""Forests from plain arrays, without R. They keep no trees unless `keep` is set."""

from typing import TypedDict, Unpack

from grovr.core.arrays import Floats, Ints
from grovr.forests.native.fitting import Grown, fit
from grovr.forests.native.growing import Growing
from grovr.forests.native.kinds import Sample
from grovr.forests.native.ranked import Ranked


class Wanted(TypedDict, total=False):
    new: Floats | Ranked | None
    variance: bool
    keep: bool


def regression(
    X: Floats | Ranked,
    y: Floats,
    growing: Growing,
    *,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    **wanted: Unpack[Wanted],
) -> Grown:
    """grf's `regression_forest`."""
    return fit(*Sample(X, growing, weights, clusters).regression(y), **wanted)


def causal(
    X: Floats | Ranked,
    y: Floats,
    w: Floats,
    y_hat: Floats | float,
    w_hat: Floats | float,
    growing: Growing,
    *,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    **wanted: Unpack[Wanted],
) -> Grown:
    """grf's `causal_forest`, given its nuisances."""
    sample = Sample(X, growing, weights, clusters)
    return fit(*sample.instrumental(y - y_hat, w - w_hat, None), **wanted)


def instrumental(
    X: Floats | Ranked,
    y: Floats,
    w: Floats,
    z: Floats,
    y_hat: Floats | float,
    w_hat: Floats | float,
    z_hat: Floats | float,
    growing: Growing,
    *,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    **wanted: Unpack[Wanted],
) -> Grown:
    """grf's `instrumental_forest`, given its nuisances."""
    sample = Sample(X, growing, weights, clusters)
    return fit(*sample.instrumental(y - y_hat, w - w_hat, z - z_hat), **wanted)


def probability(
    X: Floats | Ranked,
    y: Ints,
    classes: int,
    growing: Growing,
    *,
    weights: Floats | None = None,
    clusters: Ints | None = None,
    **wanted: Unpack[Wanted],
) -> Grown:
    """grf's `probability_forest`. `y` numbers the classes from 0."""
    return fit(
        *Sample(X, growing, weights, clusters).probability(y.astype(float), classes), **wanted
    )
