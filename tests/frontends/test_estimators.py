import pickle

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import grovr

rng = np.random.default_rng(1)
X = pd.DataFrame(rng.normal(size=(300, 2)), rng.permutation(300), ["a", "b"])
W = pd.Series(rng.integers(2, size=300), X.index)
Y = X.b + W * X.a + rng.normal(size=300) / 2
REWARDS = pd.DataFrame({"wait": 0, "call": np.sign(X.a * X.b) + rng.normal(size=300) / 2})
SMALL = {"num_trees": 50, "min_node_size": 8}


@pytest.mark.parametrize(
    ("estimator", "data"),
    [
        (grovr.RegressionForestEstimator(**SMALL, random_state=3), (Y,)),
        (grovr.CausalForestEstimator(**SMALL, stabilize_splits=False, random_state=3), (Y, W)),
        (grovr.PolicyTreeEstimator(depth=1, min_node_size=8), (REWARDS,)),
    ],
)
def test_clones_start_unfitted_and_refit_and_pickle_to_the_same_answers(estimator, data):
    expected = estimator.fit(X, *data).predict(X)
    assert list(estimator.feature_names_in_) == ["a", "b"]
    copy = clone(estimator)
    assert copy.get_params() == estimator.get_params()
    with pytest.raises(NotFittedError):
        copy.predict(X)
    np.testing.assert_array_equal(copy.fit(X, *data).predict(X[["b", "a"]]), expected)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(estimator)).predict(X), expected)


@pytest.mark.parametrize("routed", [False, True])
def test_a_causal_forest_in_a_pipeline_is_the_functions_forest(routed):
    weights, scaled = np.linspace(1, 2, 300), StandardScaler().fit_transform(X)
    forest = grovr.causal_forest(scaled, Y, W, sample_weights=weights, seed=3, **SMALL)
    with sklearn.config_context(enable_metadata_routing=routed):
        scaler, last = StandardScaler(), grovr.CausalForestEstimator(**SMALL, random_state=3)
        given = {"forest__treatment": W, "forest__sample_weight": weights}
        if routed:
            scaler.set_fit_request(sample_weight=False)
            last.set_fit_request(treatment=True, sample_weight=True)
            given = {"treatment": W, "sample_weight": weights}
        pipeline = Pipeline([("scale", scaler), ("forest", last)]).fit(X, Y, **given)
        np.testing.assert_array_equal(pipeline.predict(X), forest.predict(scaled)["predictions"])


def test_a_regression_forest_cross_validates_on_text_and_missing_values():
    messy = X.assign(a=X.a.mask(X.a > 1), side=np.where(W, "left", "right"))
    assert cross_val_score(grovr.RegressionForestEstimator(**SMALL), messy, Y, cv=3).min() > 0.4


def test_grid_search_chooses_the_depth_that_the_rewards_need():
    steps = [("same", FunctionTransformer()), ("tree", grovr.PolicyTreeEstimator())]
    search = GridSearchCV(Pipeline(steps), {"tree__depth": [1, 2]}, cv=3).fit(X, REWARDS)
    assert search.best_params_ == {"tree__depth": 2}


def test_score_matches_rewards_to_actions_by_name():
    fitted = grovr.PolicyTreeEstimator().fit(X, REWARDS)
    assert fitted.score(X, REWARDS[["call", "wait"]]) == pytest.approx(fitted.tree_.reward)
    with pytest.raises(grovr.InputError, match="actions"):
        fitted.score(X, REWARDS.rename(columns={"call": "visit"}))


def trial(slope, n=1200):
    draw = np.random.default_rng(2)
    data = pd.DataFrame(draw.normal(size=(n, 2)), columns=["a", "b"])
    data["w"] = (draw.random(n) < 1 / (1 + np.exp(-data.b))) * 1
    data["y"] = 2 * data.b + data.w * (1 + slope * np.sign(data.a)) + draw.normal(size=n)
    data["arm"] = draw.choice(["none", "call", "visit"], n)
    data["gain"] = np.sign(data.a) * data.arm.map({"none": 0, "call": 2, "visit": -2})
    return data.assign(gain=data.gain + draw.normal(size=n))


def test_the_score_is_one_less_the_r_loss_over_that_of_a_constant_effect():
    fitted = grovr.CausalForestEstimator(**SMALL, random_state=1).fit(X, Y, W)
    y, w = Y - X.b, W - 0.5
    losses = [((y - w * effect) ** 2).sum() for effect in (fitted.predict(X), w @ y / (w @ w))]
    found = fitted.score(X, Y[::-1], W[::-1], y_hat=X.b, w_hat=0.5)
    assert found == pytest.approx(1 - losses[0] / losses[1])


@pytest.mark.parametrize(("slope", "best"), [(1.5, 5), (0, 400)])
def test_grid_search_lets_the_forest_split_only_where_effects_vary(slope, best):
    data, forest = trial(slope), grovr.CausalForestEstimator(num_trees=50, random_state=1)
    search = GridSearchCV(forest, {"min_node_size": [5, 400]}, cv=3)
    assert search.fit(data[["a", "b"]], data[["y", "w"]]).best_params_ == {"min_node_size": best}


def test_the_treatment_reaches_the_score_in_y_or_by_routing():
    forest = grovr.CausalForestEstimator(**SMALL, random_state=1)
    expected = cross_val_score(forest, X, pd.concat([Y, W], axis=1), cv=2)
    assert expected.min() > 0.1
    np.testing.assert_array_equal(cross_val_score(forest, X, np.c_[Y, W], cv=2), expected)
    with sklearn.config_context(enable_metadata_routing=True):
        routed = cross_val_score(forest, X, Y, params={"treatment": W}, cv=2)
    np.testing.assert_array_equal(routed, expected)
    with pytest.raises(grovr.InputError, match="enable_metadata_routing"):
        forest.fit(X, Y, W).score(X, Y)


def test_several_arms_are_fitted_predicted_and_scored_by_name():
    data = trial(0)
    seen, new = data[:800], data[800:]
    fitted = grovr.CausalForestEstimator(**SMALL, control="None", random_state=1)
    fitted.fit(seen[["a", "b"]], seen[["gain", "arm"]])
    assert fitted.arms_ == ("none", "call", "visit")
    np.testing.assert_allclose(fitted.predict(new[new.a > 0.5]).mean(axis=0), [2, -2], atol=0.5)
    chances = {"visit": 1 / 3, "none": 1 / 3, "call": 1 / 3}
    for w_hat in (None, chances, [1 / 3] * 3):
        assert fitted.score(new, new.gain, new.arm.str.upper(), w_hat=w_hat) > 0.6
    assert fitted.score(new, new.gain, new.arm.replace({"call": "visit", "visit": "call"})) < 0
    with pytest.raises(grovr.InputError, match="control="):
        grovr.CausalForestEstimator().fit(data[["a"]], data.gain, data.arm)


def test_a_capped_tree_knows_its_control_by_name():
    fitted = grovr.PolicyTreeEstimator(max_share=0.2, control="wait").fit(X, REWARDS.iloc[:, ::-1])
    assert 0 < (fitted.predict(X) == "call").mean() <= 0.2


class Alternating(grovr.CausalForestEstimator):
    """scikit-learn's checks know of no treatment, so here every other row has it."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, y, np.arange(len(self._checked(X, y))) % 2, sample_weight, w_hat=0.5)

    def score(self, X, y):
        return super().score(X, y, np.arange(len(self._new(X))) % 2)


class OneReward(grovr.PolicyTreeEstimator):
    """Their y is one column, so here it is the reward of treating."""

    def fit(self, X, y, sample_weight=None):
        return super().fit(X, None if y is None else self.rewards(y), sample_weight)

    def score(self, X, y):
        return super().score(X, self.rewards(y))

    def rewards(self, y):
        return np.c_[np.ones(len(y := np.asarray(y))), y]


# Trees draw rows, and min_node_size counts them.
NOT_FOR_FORESTS = {"check_sample_weight_equivalence_on_dense_data": "A weight is no repeated row."}


@parametrize_with_checks(
    [grovr.RegressionForestEstimator(num_trees=50), Alternating(num_trees=50), OneReward(depth=1)],
    expected_failed_checks=lambda estimator: {} if hasattr(estimator, "depth") else NOT_FOR_FORESTS,
)
def test_scikit_learns_own_checks_pass(estimator, check):
    check(estimator)
