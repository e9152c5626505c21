"""The native engine against live grf. There is no tolerance anywhere."""

import numpy as np
import pandas as pd
import pytest

import grovr
from forests.native_cases import random_case
from grovr.forests.engine import NativeTrees
from grovr_bridge import call, hold

NATIVE = [
    "regression_forest",
    "causal_forest",
    "instrumental_forest",
    "probability_forest",
    "survival_forest",
    "causal_survival_forest",
]


def differing_fields(ours, theirs):
    names = call("base::names", theirs)
    assert call("base::names", ours) == names
    if call("base::identical", ours, theirs)[0]:
        return []
    fields = [[hold("base::getElement", one, name) for one in (ours, theirs)] for name in names]
    pairs = zip(names, fields, strict=True)
    return [name for name, pair in pairs if not call("base::identical", *pair)[0]] or ["attributes"]


def arguments_for(kind, seed):
    """grf's own arguments, so that no check of ours keeps an awkward case from being compared."""
    data, options = random_case(seed)
    arguments = {"X": data["X"], "Y": data["Y"], **options, "num_threads": 1}
    if kind in ("causal_forest", "instrumental_forest"):
        arguments |= {"W": data["W"], "y_hat": 0.1, "w_hat": 0.4, "stabilize_splits": seed % 5 > 0}
    if kind == "instrumental_forest":
        arguments |= {"Z": data["Z"], "z_hat": 0.5, "reduced_form_weight": 0.3 * (seed % 2)}
    if kind == "probability_forest":
        codes = pd.factorize(pd.qcut(data["Y"], 2 + seed % 5, duplicates="drop").codes + data["Z"])[
            0
        ]
        arguments["Y"] = hold("forests.R::as_factor", codes, list(map(str, range(codes.max() + 1))))
    if kind.endswith("survival_forest"):
        rng = np.random.default_rng(seed)
        times = rng.exponential(1 + (data["Y"] > data["Y"].mean())).round(rng.choice([0, 1, 9]))
        events = rng.random(len(times)) < rng.choice([0.3, 0.8, 1])
        arguments |= {"Y": times, "D": 1.0 * events, "fast_logrank": seed % 3 == 0}
    if kind == "survival_forest":
        arguments["prediction_type"] = ["Kaplan-Meier", "Nelson-Aalen"][seed % 2]
        arguments["ci_group_size"] = arguments["imbalance_penalty"] = None
    if kind == "causal_survival_forest":
        arguments |= {"W": data["W"], "horizon": 2.5, "stabilize_splits": seed % 5 > 0}
        arguments["target"] = ["RMST", "survival.probability"][seed % 2]
    return {name: value for name, value in arguments.items() if value is not None}, data["new"]


def compare(kind, seed):
    arguments, new = arguments_for(kind, seed)
    trees = NativeTrees()
    try:
        theirs = hold(f"grf::{kind}", **arguments)
    except grovr.RError:  # A causal survival forest's nuisances can be undefined.
        with pytest.raises((grovr.RError, grovr.InputError)):
            trees.grow(kind, None, False, **arguments)
        return False
    ours = trees.grow(kind, None, False, **arguments)
    assert differing_fields(trees.whole(ours), theirs) == [], (kind, seed)
    variance = kind != "survival_forest" and arguments.get("ci_group_size") != 1
    for rows in ({}, {"newdata": new}):
        options = rows | {"num_threads": 1} | ({"estimate_variance": True} if variance else {})
        found = trees.hold(f"predict.{kind}", trees.with_errors(ours), **options)
        expected = hold(f"grf::predict.{kind}", theirs, **options)
        assert differing_fields(found, expected) == [], (kind, seed, list(rows))
    counts = trees.hold("split_frequencies", ours, 6), hold("grf::split_frequencies", theirs, 6)
    assert call("base::identical", *counts)[0], (kind, seed)
    return True


@pytest.mark.filterwarnings("ignore:Estimated censoring")
@pytest.mark.parametrize("kind", NATIVE)
def test_every_node_leaf_and_prediction_is_grfs_on_random_awkward_cases(kind):
    first = 1000 * NATIVE.index(kind)
    count = 20 if kind == "causal_survival_forest" else 40
    assert sum(compare(kind, seed) for seed in range(first, first + count)) >= 0.75 * count
