import json
import math

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import grovr
from grovr import rank_average_treatment_effect as rate_of
from grovr import rank_average_treatment_effect_fit as rate_from
from grovr.data.inputs import Rows
from grovr.data.scores import as_scores
from grovr.ranking.plots import plot_toc

rng = np.random.default_rng(1)
X = pd.DataFrame(rng.normal(size=(400, 2)), rng.permutation(400), ["a", "b"])
W = rng.integers(2, size=400)
Y = W * X.a + rng.normal(size=400)
SAMPLING = {"sample_weights": rng.uniform(1, 2, 400), "clusters": np.arange(400) // 5}


@pytest.fixture(scope="module")
def forest():
    return grovr.causal_forest(X, Y, W, w_hat=0.5, num_trees=100, seed=1, **SAMPLING)


def test_autoc_and_toc_follow_their_definitions():
    ordered = Y[X.a.sort_values(ascending=False).index].to_numpy()
    toc = ordered.cumsum() / np.arange(1, 401) - ordered.mean()
    found = rate_from(Y, X.a[::-1], R=0)
    assert found.headline.estimate == pytest.approx(toc.mean())
    np.testing.assert_allclose(found.toc["estimate"], toc[39::40], atol=1e-12)
    assert math.isnan(found.headline.std_err)


def test_a_forests_rate_carries_its_weights_and_clusters(forest):
    expected = rate_from(forest.get_scores(), X, R=20, seed=5, **SAMPLING).to_frame()
    assert list(expected.index) == ["a", "b", "a - b"]
    pd.testing.assert_frame_equal(rate_of(forest, X[::-1], R=20, seed=5).to_frame(), expected)


def test_priorities_may_cover_the_subset_alone(forest):
    chosen = X.b > 0
    whole, part = (rate_of(forest, p, subset=chosen, R=20) for p in (X.a, X.a[chosen][::-1]))
    assert part.estimates == whole.estimates


def test_the_recorded_seed_repeats_the_bootstrap():
    first = rate_from(Y, X.a, R=20)
    assert rate_from(Y, X.a, R=20, seed=first.seed).headline == first.headline
    assert rate_from(Y, X.a, R=20, seed=first.seed ^ 1).headline != first.headline


def test_ordered_categories_rank_by_their_order_not_their_spelling():
    bands = pd.cut(X.a, [-9, -1, 1, 9], labels=["low", "medium", "high"])
    assert rate_from(Y, bands, seed=1).headline == rate_from(Y, bands.cat.codes, seed=1).headline


def test_rows_of_zero_weight_change_nothing():
    weighted = rate_from(Y, X.a, sample_weights=np.arange(400) >= 50, seed=1).headline
    dropped = rate_from(Y[50:], X.a[50:], seed=1).headline
    assert weighted.to_dict() == pytest.approx(dropped.to_dict())


def test_stored_curve_is_thin_and_enough_to_draw():
    found = rate_from(Y, X, q=np.cumsum([0.001] * 1000), R=5)
    stored = json.loads(json.dumps(found.to_dict(), allow_nan=False))
    curve = stored["rules"][1]
    assert (len(curve["q"]), curve["q"][-1]) == (101, 1)
    drawn = plot_toc(stored, Figure().subplots()).lines[-1]
    assert list(drawn.get_ydata()) == curve["estimate"]
    assert drawn.get_label().startswith("b: AUTOC")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"priorities": X.assign(c=1)}, "3 columns"),
        ({"priorities": np.where(W, "low", "high")}, "must hold numbers"),
        ({"priorities": X.a.mask(X.a > 1)}, "finite"),
        ({"priorities": X.a.set_axis(range(1, 401))}, "index"),
        ({"q": [0.2, 0.5]}, "end at 1"),
        ({"target": "auc"}, "AUTOC"),
        ({"clusters": W}, "2 clusters"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, cause):
    with pytest.raises(grovr.InputError, match=cause):
        rate_from(**{"DR_scores": Y, "priorities": X.a} | change)


def test_a_forest_without_a_binary_treatment_is_refused():
    with pytest.raises(grovr.InputError, match="binary"):
        rate_of(grovr.causal_forest(X, Y, X.b, num_trees=50), X.a)
    with pytest.raises(grovr.InputTypeError, match="causal"):
        rate_of(grovr.regression_forest(X, Y, num_trees=50), X.a)


def test_priorities_for_a_subset_follow_its_order(forest):
    chosen = np.random.default_rng(2).permutation(400)[:250]
    expected = rate_of(forest, X.a, subset=np.sort(chosen), R=0).headline.estimate
    for subset in (chosen, X.index[chosen]):
        for priorities in (X.a.to_numpy()[chosen], X.a.iloc[np.sort(chosen)], X.a):
            assert rate_of(forest, priorities, subset=subset, R=0).headline.estimate == expected


def test_scores_under_each_arm_give_the_rate_of_their_difference(forest):
    expected = rate_of(forest, X.a, R=20, seed=5).headline.to_dict()
    table = forest.double_robust_scores().iloc[:, ::-1].rename(columns=str.title)
    by_table = rate_from(table, X.a, R=20, seed=5, **SAMPLING)
    by_scores = rate_from(as_scores(Rows.of(table), table, **SAMPLING), X.a, R=20, seed=5)
    for found in (by_table, by_scores):
        assert found.headline.to_dict() == pytest.approx(expected)


def test_a_forest_does_not_judge_its_own_predictions(forest):
    own, chosen = forest.predict()["predictions"], X.b > 0
    for priorities in (forest.predict(), -own.rank(), X[["a"]].assign(own=own), forest.predict(X)):
        with pytest.raises(grovr.InputError, match="own prediction"):
            rate_of(forest, priorities)
    with pytest.raises(grovr.InputError, match="own prediction"):
        rate_of(forest, own[chosen][::-1], subset=chosen)
    other = grovr.causal_forest(X[~chosen], Y[~chosen], W[~chosen], num_trees=100, seed=2)
    assert rate_of(forest, other.predict(X[chosen]), subset=chosen).headline.conf_int()[0] > 0
