"""One small trial with everything that some forest needs, and a fit of each kind."""

from functools import cache

import numpy as np
import pandas as pd

import grovr

N = 300
_rng = np.random.default_rng(7)
INDEX = pd.Index([f"p{i}" for i in _rng.permutation(N)], name="person")
FULL = pd.DataFrame(_rng.random((N, 4)), INDEX, list("abcd"))
X = FULL.mask(_rng.random((N, 4)) < 0.05)
Z = _rng.integers(0, 2, N)
W = np.where(_rng.random(N) < 0.85, Z, 1 - Z)
Y = 2 * FULL["a"].to_numpy() * W + FULL["b"].to_numpy() + _rng.normal(0, 0.5, N)
Y2 = pd.DataFrame({"first": Y, "second": W + _rng.normal(size=N)}, INDEX)
ARM = _rng.integers(0, 3, N)
DOSE = _rng.normal(size=N)
TIME = _rng.exponential(1 + W).round(1)
EVENT = (_rng.random(N) < 0.8).astype(int)
WEIGHTS = _rng.uniform(0.2, 3, N)
CLUSTERS = _rng.integers(0, 40, N)

SMALL = {"num_trees": 60, "seed": 11}
DESIGN = {"sample_weights": WEIGHTS, "clusters": CLUSTERS}
FITS = {
    "causal_forest": ((X, Y, W), DESIGN),
    "multi_arm_causal_forest": ((X, Y2, ARM), DESIGN),
    "causal_survival_forest": ((X, TIME, W, EVENT), {"horizon": 1.5, **DESIGN}),
    "instrumental_forest": ((X, Y, W, Z), DESIGN),
    "lm_forest": ((X, Y2, np.c_[W, DOSE]), {"gradient_weights": [1, 0.5], **DESIGN}),
    "regression_forest": ((X, Y), DESIGN),
    "multi_regression_forest": ((X, Y2), DESIGN),
    "ll_regression_forest": (
        (FULL, Y),
        {"enable_ll_split": True, "ll_split_variables": ["b", "d"], "ll_split_cutoff": 0},
    ),
    "boosted_regression_forest": ((X, Y), {"boost_steps": 2, **DESIGN}),
    "probability_forest": ((X, ARM), DESIGN),
    "quantile_forest": ((X, Y), {"clusters": CLUSTERS, "equalize_cluster_weights": True}),
    "survival_forest": ((X, TIME, EVENT), DESIGN),
}


def fit(kind, **changes):
    data, options = FITS[kind]
    return getattr(grovr, kind)(*data, **SMALL | options | changes)


fitted = cache(fit)


def causal(X=X, Y=Y, W=W, **options):
    return grovr.causal_forest(X, Y, W, **SMALL | options)
