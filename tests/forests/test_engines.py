"""The native engine against live grf. There is no tolerance anywhere."""

import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest

import grovr
from forests.samples import ARM, CLUSTERS, FULL, WEIGHTS, W, X, Y, causal, fit, fitted
from grovr.forests import native
from grovr.forests.native import fitting, forest, kinds
from grovr.parity.engines import NATIVE_KINDS, from_both_engines
from grovr_bridge import call


def identical(ours, theirs):
    return bool(call("base::identical", ours, theirs)[0])


@pytest.mark.parametrize("kind", NATIVE_KINDS)
def test_every_node_leaf_and_prediction_is_grfs_on_random_awkward_cases(kind):
    first, compared = 1000 * (1 + NATIVE_KINDS.index(kind)), 0
    for seed in range(first, first + 24):
        pairs = from_both_engines(kind, seed)
        assert [name for name, pair in pairs.items() if not identical(*pair)] == [], seed
        compared += bool(pairs)
    assert compared >= 18


@pytest.mark.parametrize(
    ("rows", "columns", "options"),
    [
        (12_000, 9, {}),
        (80_000, 3, {"honesty": False, "ci_group_size": 1, "sample_fraction": 0.9}),
    ],
)
def test_forests_too_large_for_one_block_or_for_short_keys_are_grfs(rows, columns, options):
    rng = np.random.default_rng(rows)
    table = rng.normal(size=(rows, columns))
    table[:, 1], table[::7, 2] = table[:, 1].round(4), np.nan
    w = rng.integers(0, 2, rows)
    data = table, w * table[:, 0] + rng.normal(size=rows), w, 0.0, 0.5
    ours, theirs = (
        grovr.causal_forest(*data, num_trees=2, seed=1, engine=engine, **options)
        for engine in ("native", "r")
    )
    assert identical(ours.native.whole(ours.handle), theirs.handle)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        ("instrumental_forest", {}),
        ("boosted_regression_forest", {}),
        ("multi_arm_causal_forest", {}),
        ("causal_forest", {"tune_parameters": "all", "tune_num_reps": 12, "tune_num_trees": 50}),
    ],
)
def test_nuisances_boosting_and_tuning_come_out_as_in_r(kind, options):
    ours, theirs = (fit(kind, engine=engine, **options) for engine in ("auto", "r"))
    assert ours.predict().equals(theirs.predict())
    assert ours.predict(X).equals(theirs.predict(X))
    assert ours.parameters == theirs.parameters


def test_parity_names_the_likely_cause_when_the_engines_differ_in_the_last_bit(monkeypatch):
    assert grovr.check_parity("native_regression_forest").passed
    regression = kinds.Sample.regression
    monkeypatch.setattr(kinds.Sample, "regression", lambda s, y: regression(s, y * (1 + 2**-52)))
    found = grovr.check_parity("native_regression_forest")
    assert not found.passed
    assert "fuses multiplications" in repr(found)


GROWING = native.Growing(seed=11, num_trees=60)
DESIGN = {"weights": WEIGHTS, "clusters": CLUSTERS}


def test_plain_arrays_give_the_front_ends_numbers():
    front, matrix = fitted("causal_forest"), X.to_numpy()
    means = [native.regression(matrix, v, GROWING.nuisance(), **DESIGN).predictions for v in (Y, W)]
    grown = native.causal(matrix, Y, W, *means, GROWING, new=matrix[:9], variance=True, **DESIGN)
    expected = front.predict(X[:9], estimate_variance=True)
    assert np.array_equal(np.c_[grown.new, grown.new_variances], expected)
    assert np.array_equal(grown.predictions, front.predict()["predictions"])
    assert grown.importance == pytest.approx(front.variable_importance().to_numpy(), abs=1e-15)
    chances = native.probability(matrix, ARM, 3, GROWING, **DESIGN).predictions
    assert np.array_equal(chances, fitted("probability_forest").predict()["predictions"])


def test_rows_taken_from_a_ranked_table_grow_the_forest_of_those_rows():
    matrix, rows = X.to_numpy(), W > 0
    ranked = native.Ranked.of(matrix)
    ours = native.regression(ranked.take(rows), Y[rows], GROWING, new=ranked.take(~rows))
    assert np.array_equal(
        ours.new, native.regression(matrix[rows], Y[rows], GROWING, new=matrix[~rows]).new
    )


def test_threads_and_executors_change_nothing_and_count_every_tree(monkeypatch):
    def grow(**how):
        counted = []
        growing = replace(GROWING, on_trees=counted.append, **how)
        grown = native.causal(X.to_numpy(), Y, W, 0, 0.5, growing, variance=True, **DESIGN)
        assert sum(counted) == 60
        return np.c_[grown.predictions, grown.variances]

    alone = grow(threads=1)
    for module in (fitting, forest):
        monkeypatch.setattr(module, "BRIEF", 0)
        monkeypatch.setattr(module, "BATCH", 700)
    with ThreadPoolExecutor(2) as pool:
        for how in ({"threads": 2}, {"threads": 7}, {"executor": pool}):
            assert np.array_equal(grow(**how), alone)


def test_a_dask_client_grows_the_same_forest():
    from distributed import Client

    with Client(
        n_workers=2, processes=False, protocol="inproc://", dashboard_address=None
    ) as client:
        assert causal(executor=client).predict().equals(causal().predict())


def test_ctrl_c_stops_a_long_fit_and_leaves_r_usable(monkeypatch):
    expected, grow, sent = causal().predict(), fitting.Grower.grow, []

    def interrupted(*arguments):
        if not sent:
            os.kill(os.getpid(), signal.SIGINT)
        sent.append(None)
        return grow(*arguments)

    before = set(threading.enumerate())
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(fitting.Grower, "grow", interrupted)
        causal(FULL, y_hat=0, w_hat=0.5, num_trees=200_000, num_threads=2, progress=False)
    for thread in set(threading.enumerate()) - before:
        thread.join(30)
    assert len(sent) < 24  # Of 240 batches.
    assert causal().predict().equals(expected)
