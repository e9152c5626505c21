"""The native engine against live grf. There is no tolerance anywhere."""

import pytest

from forests.native_cases import random_case
from grovr.forests.engine import NativeTrees
from grovr_bridge import call, hold

NATIVE = [
    "regression_forest",
    "causal_forest",
    "instrumental_forest",
]


def differing_fields(ours, theirs):
    assert call("base::names", ours) == (names := call("base::names", theirs))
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
    return arguments, data["new"]


def compare(kind, seed):
    arguments, new = arguments_for(kind, seed)
    trees = NativeTrees()
    ours, theirs = trees.grow(kind, None, False, **arguments), hold(f"grf::{kind}", **arguments)
    assert differing_fields(trees.whole(ours), theirs) == [], (kind, seed)
    variance = kind != "survival_forest" and arguments.get("ci_group_size") != 1
    for rows in ({}, {"newdata": new}):
        options = rows | {"num_threads": 1} | ({"estimate_variance": True} if variance else {})
        found = trees.hold(f"predict.{kind}", trees.with_errors(ours), **options)
        expected = hold(f"grf::predict.{kind}", theirs, **options)
        assert differing_fields(found, expected) == [], (kind, seed, list(rows))
    counts = trees.hold("split_frequencies", ours, 6), hold("grf::split_frequencies", theirs, 6)
    assert call("base::identical", *counts)[0], (kind, seed)


@pytest.mark.parametrize("kind", NATIVE)
def test_every_node_leaf_and_prediction_is_grfs_on_random_awkward_cases(kind):
    first = 1000 * NATIVE.index(kind)
    for seed in range(first, first + 50):
        compare(kind, seed)
