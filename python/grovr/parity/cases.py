"""The Python side of each parity check. Its twin of the same name is in scripts/parity.R."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from grovr import (
    Estimate,
    PolicyTree,
    Rate,
    boosted_regression_forest,
    causal_forest,
    causal_survival_forest,
    evalue,
    hybrid_policy_tree,
    instrumental_forest,
    ll_regression_forest,
    lm_forest,
    maq,
    merge_forests,
    multi_arm_causal_forest,
    multi_regression_forest,
    policy_tree,
    probability_forest,
    quantile_forest,
    rank_average_treatment_effect,
    rank_average_treatment_effect_fit,
    regression_forest,
    survival_forest,
)
from grovr.core.arrays import Floats
from grovr.data import generate_causal_data, generate_causal_survival_data

ROWS, SEED = 300, 7


def simulate_inputs() -> dict[str, Floats]:
    """A small confounded study with weights, clusters, a category and missing values."""
    rng = np.random.default_rng(SEED)
    x1, x2, x3, gappy, noise = rng.normal(size=(5, ROWS))
    Z = rng.random(ROWS) < 0.5
    W = rng.random(ROWS) < 0.2 + 0.5 * Z + 0.1 * np.tanh(x2)
    columns = {
        **{"x1": x1, "x2": x2, "x3": x3, "gappy": np.where(gappy > 1, np.nan, gappy)},
        "region": rng.integers(3, size=ROWS),
        "Y": x2 + W * (1 + x1) + noise,
        "Y2": x1 * x3 + rng.normal(size=ROWS),
        "W": W,
        "Z": Z,
        "dose": rng.normal(size=ROWS),
        "arm": rng.integers(3, size=ROWS),
        "time": 0.05 + rng.exponential(np.exp(W * np.tanh(x1))),
        "event": rng.random(ROWS) < 0.8,
        "weights": rng.uniform(0.5, 2, ROWS),
        "clusters": rng.integers(60, size=ROWS),
    }
    return {name: np.asarray(values, dtype=np.float64) for name, values in columns.items()}


class Inputs:
    """The same numbers as an analyst holds them: with labels, text and rows in another order."""

    def __init__(self, columns: dict[str, Floats]) -> None:
        table = pd.DataFrame(columns, index=[f"person {i}" for i in range(ROWS)])
        table["region"] = table["region"].map({0: "east", 1: "north", 2: "west"})
        table["arm"] = table["arm"].map({0: "a", 1: "b", 2: "c"})
        table["clusters"] = table["clusters"].map("school {:02.0f}".format)
        self.X = table[["x1", "x2", "x3", "gappy", "region"]]
        self.complete = table[["x1", "x2", "x3"]]
        self.new = self.X.iloc[::7, ::-1]
        self._reversed = table.iloc[::-1]
        self.rewards = self["Y", "Y2", "dose"]
        self.survey: dict[str, Any] = {
            "sample_weights": self["weights"],
            "clusters": self["clusters"],
        }

    def __getitem__(self, names: str | tuple[str, ...]) -> Any:
        return self._reversed[names if isinstance(names, str) else list(names)]

    def grow(self, forest: Callable[..., Any], *data: Any, **options: Any) -> Any:
        return forest(*data, num_trees=100, seed=SEED, progress=False, **options)

    def surveyed(self, forest: Callable[..., Any], *names: Any, **options: Any) -> Any:
        return self.grow(forest, self.X, *(self[name] for name in names), **self.survey, **options)

    def predictions(self, forest: Any, **options: Any) -> list[Any]:
        return [forest.predict()["predictions"], forest.predict(self.new, **options)]

    def with_variance(self, forest: Any) -> list[Any]:
        return self.predictions(forest, estimate_variance=True)

    @cached_property
    def causal(self) -> Any:
        return self.surveyed(causal_forest, "Y", "W")

    @cached_property
    def multi_arm(self) -> Any:
        return self.surveyed(multi_arm_causal_forest, "Y", "arm")

    @cached_property
    def instrumental(self) -> Any:
        return self.surveyed(instrumental_forest, "Y", "W", "Z")

    @cached_property
    def survival(self) -> Any:
        return self.surveyed(causal_survival_forest, "time", "W", "event", horizon=1)


def _local_linear(d: Inputs) -> list[Any]:
    options = {"clusters": d["clusters"], "enable_ll_split": True, "ll_split_cutoff": 0}
    options["ll_split_variables"] = ["x2", "x3"]  # R reaches these by naming the columns before.
    return d.with_variance(d.grow(ll_regression_forest, d.complete, d["Y"], **options))


def _tuning(d: Inputs) -> list[Any]:
    tuned = ["mtry", "min_node_size"]
    options = {"tune_parameters": tuned, "tune_num_reps": 20, "tune_num_draws": 100}
    forest = d.grow(regression_forest, d.X, d["Y"], **options)
    return [[forest.parameters[name] for name in tuned], *d.predictions(forest)]


def _equalized(d: Inputs) -> list[Any]:
    options = {"clusters": d["clusters"], "equalize_cluster_weights": True}
    return [d.grow(causal_forest, d.X, d["Y"], d["W"], **options).average_treatment_effect()]


def _average_effects(d: Inputs) -> list[Any]:
    arms = ("treated", "control")
    plain = d.grow(causal_forest, d.complete, d["Y"], d["W"])
    continuous = d.grow(causal_forest, d.X, d["Y"], d["dose"])
    return [
        *(d.causal.average_treatment_effect(target_sample=t) for t in ("all", "overlap")),
        # With clusters, R's standard errors for these two are too small.
        [d.causal.average_treatment_effect(target_sample=t).estimate for t in arms],
        *(plain.average_treatment_effect(target_sample=t) for t in arms),
        d.causal.average_treatment_effect(subset=d["x1"] > 0),
        plain.average_treatment_effect(method="TMLE"),
        continuous.average_treatment_effect(num_trees_for_weights=50),
        d.instrumental.average_treatment_effect(num_trees_for_weights=50),
        d.survival.average_treatment_effect(),
        d.multi_arm.average_treatment_effect()[["estimate", "std_err"]],
    ]


def _tree(d: Inputs) -> list[Any]:
    tree = d.causal.get_tree(2)
    return [tree.drawn_samples, tree.get_leaf_node(d.X)]


def _merged(d: Inputs) -> list[Any]:
    parts = [regression_forest(d.X, d["Y"], num_trees=50, seed=s) for s in (1000, 2000)]
    return d.predictions(merge_forests(parts))


def _generated(_: Inputs) -> list[Any]:
    causal = generate_causal_data(50, 5, dgp="nw1", seed=SEED)
    timed = generate_causal_survival_data(50, 5, n_mc=100, seed=SEED)
    return [causal.X, causal.Y, causal.W, causal.tau, timed.X, timed.Y, timed.D, timed.cate]


def _rate(rate: Rate) -> list[Any]:
    return [table[["estimate", "std_err"]] for table in (rate.to_frame(), rate.toc)]


def _rate_from_scores(d: Inputs) -> list[Any]:
    options = {"target": "QINI", "q": [0.25, 0.5, 0.75, 1], "R": 50, "seed": SEED, **d.survey}
    return _rate(rank_average_treatment_effect_fit(d["Y"][::-1], d["x1"].round(), **options))


def _qini(d: Inputs) -> list[Any]:
    data = d.X[["x1", "x2"]], d[("time",)].assign(other=2), d["Y", "Y2"]
    targeted = maq(*data, R=50, **d.survey)
    baseline = maq(d.X["x3"], 1, d["Y"], R=50, target_with_covariates=False, **d.survey)
    return [
        *(targeted.to_frame(), targeted.average_gain(0.3), targeted.predict(0.3)),
        targeted.difference_gain(baseline, 0.3),
        targeted.integrated_difference(baseline, 0.3),
        maq(*data, budget=0.5, R=50, **d.survey).scale(10).average_gain(3),
    ]


def _actions(d: Inputs, search: Callable[..., PolicyTree], **options: Any) -> list[Any]:
    tree = search(d.complete, d.rewards, engine="r", **options)
    return [tree.predict(d.X).map(tree.actions.index)]


def _native_search(d: Inputs) -> list[Any]:
    options = {"min_node_size": 5, "sample_weights": d["weights"], "engine": "native"}
    trees = [policy_tree(d.X, d.rewards, depth=depth, **options) for depth in (1, 2)]
    few = d.complete[::7]
    trees.append(policy_tree(few, d.rewards.loc[few.index], depth=3, engine="native"))
    return [tree.reward for tree in trees]


def _evalues(_: Inputs) -> list[Any]:
    return [
        evalue.rr(0.8, 0.71, 0.91, true=1.1),
        evalue.or_(3.9, 1.8, 8.7, rare=False),
        evalue.hr(0.56, 0.46, 0.69, rare=False),
        evalue.md(-0.5, 0.1, true=-0.1),
        evalue.ols(3, 0.5, sd=10, delta=2),
        evalue.rd(60, 40, 30, 70, true=0.05),
    ]


CASES: dict[str, Callable[[Inputs], list[Any]]] = {
    "causal_forest": lambda d: d.with_variance(d.causal),
    "multi_arm_causal_forest": lambda d: d.with_variance(d.multi_arm),
    "causal_survival_forest": lambda d: d.with_variance(d.survival),
    "instrumental_forest": lambda d: d.with_variance(d.instrumental),
    "lm_forest": lambda d: d.with_variance(d.surveyed(lm_forest, "Y", ("W", "dose"))),
    "regression_forest": lambda d: d.with_variance(d.surveyed(regression_forest, "Y")),
    "multi_regression_forest": lambda d: d.predictions(
        d.surveyed(multi_regression_forest, ("Y", "Y2"))
    ),
    "ll_regression_forest": _local_linear,
    "boosted_regression_forest": lambda d: d.predictions(
        d.surveyed(boosted_regression_forest, "Y", boost_steps=2)
    ),
    "probability_forest": lambda d: d.with_variance(d.surveyed(probability_forest, "arm")),
    "quantile_forest": lambda d: d.predictions(
        d.grow(quantile_forest, d.X, d["Y"], clusters=d["clusters"])
    ),
    "survival_forest": lambda d: d.predictions(
        d.surveyed(survival_forest, "time", "event"), failure_times=[0.5, 1]
    ),
    "tuning": _tuning,
    "equalized_clusters": _equalized,
    "average_treatment_effect": _average_effects,
    "best_linear_projection": lambda d: [d.causal.best_linear_projection(d.complete).iloc[:, :4]],
    "test_calibration": lambda d: [d.causal.test_calibration().iloc[:, :4]],
    "get_scores": lambda d: [
        *(forest.get_scores() for forest in (d.causal, d.multi_arm, d.survival)),
        d.instrumental.get_scores(num_trees_for_weights=50),
    ],
    "double_robust_scores": lambda d: [
        *(f.double_robust_scores() for f in (d.causal, d.multi_arm)),
        *(f.double_robust_scores()["treated"] for f in (d.survival, d.instrumental)),
    ],
    "native_scores": lambda d: [d.causal.double_robust_scores(engine="native")],
    "conditional_means": lambda d: [f.conditional_means() for f in (d.causal, d.multi_arm)],
    "get_forest_weights": lambda d: [d.causal.get_forest_weights(d.new).toarray()],
    "get_tree": _tree,
    "variable_importance": lambda d: [d.causal.variable_importance(), d.causal.split_frequencies()],
    "merge_forests": _merged,
    "data_generators": _generated,
    "rank_average_treatment_effect": lambda d: _rate(
        rank_average_treatment_effect(d.causal, d["x1", "x2"], R=50, subset=d["x3"] > -1)
    ),
    "rank_average_treatment_effect_fit": _rate_from_scores,
    "maq": _qini,
    "policy_tree": lambda d: _actions(d, policy_tree, min_node_size=5, sample_weights=d["weights"]),
    "hybrid_policy_tree": lambda d: _actions(d, hybrid_policy_tree),
    "native_search": _native_search,
    "evalues": _evalues,
    "native_evalue": lambda d: [
        evalue.rr(ratio, ratio / 1.25, ratio * 1.25, engine="native") for ratio in d["time"][::-1]
    ],
}


def numbers(parts: list[Any]) -> Floats:
    """A check's results as one vector, each table column by column, as R's `c()` gives."""
    vectors = []
    for part in parts:
        if isinstance(part, Estimate):
            part = [part.estimate, part.std_err]
        elif isinstance(part, evalue.EValue):
            part = [part.point, part.limit]
        vectors.append(np.asarray(part, dtype=np.float64).ravel("F"))
    return np.concatenate(vectors)
