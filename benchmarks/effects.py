"""Bias, coverage and false findings of a study's average effects, on designs with a known truth.

Usage: python benchmarks/effects.py RUNS [DESIGN ...] [--grf]

With --grf, plain grf on complete cases is fitted to the same draws. Forests have 100 trees.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit, softmax

from grovr.core.estimate import Estimate
from grovr.data.encoding import Encoding
from grovr.effects.censored import Censored
from grovr.effects.change import Change
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Design, Fit
from grovr.effects.measured import Measured
from grovr.effects.own import OwnScores
from grovr.effects.subgroups import subgroups
from grovr.effects.takeup import TakeUp, compliers

type Rng = np.random.Generator
ROWS = 3000


@dataclass
class Draw:
    """`truth` is each arm's effect, or the compliers', and `by_group` that in each of `groups`."""

    X: Any
    W: np.ndarray
    design: Design
    truth: list[float]
    chances: list[float] | None = None
    given: dict[str, Any] = field(default_factory=dict)
    groups: np.ndarray | None = None
    by_group: np.ndarray | None = None

    def cohort(self) -> Cohort:
        encoding, arms = Encoding.fit(self.X), tuple(map(str, range(len(self.truth) + 1)))
        return Cohort(
            encoding=encoding,
            covariates=encoding.transform(self.X),
            treatment=self.W.astype(np.intp),
            arms=arms,
            propensities=self.chances and np.tile(self.chances, (len(self.W), 1)),
            **self.given,
        )


def confounded(rng: Rng, X: Any, chance: np.ndarray, mean: np.ndarray) -> Draw:
    return Draw(X, rng.random(ROWS) < chance, Measured(mean + rng.normal(size=ROWS)), [0])


def linear(rng: Rng) -> Draw:
    X = rng.normal(size=(ROWS, 12))
    health = X.sum(axis=1) / 12**0.5
    return confounded(rng, X, expit(0.8 * health), 1.5 * health)


def rare_indicators(rng: Rng) -> Draw:
    X = np.column_stack([rng.random((ROWS, 12)) < 0.03, rng.normal(size=ROWS)])
    count = X[:, :12].sum(axis=1)
    return confounded(rng, X, expit(-0.4 + 1.2 * count), 1.5 * count)


def sites(count: int, rng: Rng) -> Draw:
    site = rng.integers(0, count, ROWS)
    X = pd.DataFrame({"site": pd.Categorical(site), "age": rng.normal(size=ROWS)})
    rich = rng.normal(size=count)[site]
    return confounded(rng, X, expit(0.8 * rich), rich)


def steps(rng: Rng) -> Draw:
    X = rng.normal(size=(ROWS, 6))
    both, either = (X[:, 0] > 0) & (X[:, 1] > 0), X[:, 2] * X[:, 3] > 0
    return confounded(rng, X, 0.25 + 0.3 * both + 0.25 * either, 2.0 * both + either)


def strata(rng: Rng) -> Draw:
    """Thirty sites treat from 25% to 75%, and those that treat more fare better."""
    site, share = np.arange(ROWS) // 100, np.linspace(0.25, 0.75, 30)
    W = np.concatenate([rng.permutation(100) < 100 * each for each in share])
    X = rng.normal(size=(ROWS, 3))
    Y = 4 * share[site] + X[:, 0] + rng.normal(size=ROWS)
    return Draw(X, W, Measured(Y), [0], given={"strata": site})


def pairs(rng: Rng) -> Draw:
    pair, X = np.arange(400) // 2, rng.normal(size=(400, 3))
    W = (np.arange(400) + rng.integers(0, 2, 200)[pair]) % 2
    Y = 2 * rng.normal(size=200)[pair] + 0.3 * W + X[:, 0] + rng.normal(size=400)
    return Draw(X, W, Measured(Y), [0.3], given={"strata": pair})


def drop_out(by_arm: bool, rng: Rng) -> Draw:
    X, W = rng.normal(size=(ROWS, 4)), rng.integers(0, 2, ROWS)
    lonely = X[:, 0] > 0
    Y = X[:, 0] + W * (0.2 + lonely) + rng.normal(size=ROWS)
    leaving = expit(-1 + X[:, 0] * (2 * W - 1) + 0.5 * W) if by_arm else 0.05 + 0.55 * lonely
    Y[rng.random(ROWS) < leaving] = np.nan
    return Draw(X, W, Measured(Y), [0.7], [0.5, 0.5])


def rare(share: float, spend: bool, lift: float, rng: Rng) -> Draw:
    X, W = rng.normal(size=(ROWS, 2)), rng.random(ROWS) < share
    rate, size = (0.02, np.exp(0.5)) if spend else (0.01, 1)
    Y = (rng.random(ROWS) < rate * (1 + lift * W)) * (rng.lognormal(size=ROWS) if spend else 1.0)
    return Draw(X, W, Measured(Y), [rate * lift * size], [1 - share, share])


def clusters(count: int, share: float, rng: Rng) -> Draw:
    """Whole clusters of lognormal sizes are randomised."""
    cluster = np.repeat(np.arange(count), np.ceil(30 * rng.lognormal(size=count)).astype(int))
    W = (rng.permutation(count) < share * count)[cluster]
    X = rng.normal(size=(len(W), 2))
    Y = X[:, 0] + 0.5 * rng.normal(size=count)[cluster] + rng.normal(size=len(W))
    return Draw(X, W, Measured(Y), [0], [1 - share, share], {"clusters": cluster})


def three_arms(declared: bool, rng: Rng) -> Draw:
    X = rng.normal(size=(1500, 4))
    chances = softmax(np.outer(X[:, 0] + X[:, 1], [0, 0.4, -0.4]) * (not declared), axis=1)
    W = (rng.random((1500, 1)) > chances.cumsum(axis=1)).sum(axis=1)
    Y = X[:, 0] + X[:, 1] + (W == 1) * (0.5 + X[:, 0]) + (W == 2) * X[:, 2] + rng.normal(size=1500)
    return Draw(X, W, Measured(Y), [0.5, 0], [1 / 3] * 3 if declared else None)


def censored(target: str, rng: Rng) -> Draw:
    """The frail die sooner, and leave the control arm sooner."""
    X, W = rng.normal(size=(1500, 3)), rng.integers(0, 2, 1500)

    def rate(frailty: np.ndarray, treated: Any) -> np.ndarray:
        return 0.2 * np.exp(0.7 * frailty - 0.5 * treated)

    life = rng.exponential(1 / rate(X[:, 0], W))
    leaves = rng.exponential(1 / (0.12 * np.exp(0.7 * X[:, 0] * (1 - W))))
    nodes, weights = np.polynomial.hermite_e.hermegauss(40)
    rates = rate(nodes, np.array([[0], [1]]))
    means = np.exp(-4 * rates) if target == "survival_chance" else -np.expm1(-4 * rates) / rates
    design = Censored(np.minimum(life, leaves), 1.0 * (life <= leaves), 4, target)
    return Draw(X, W, design, list(np.diff(means @ weights) / weights.sum()), [0.5, 0.5])


def take_up(share: float, rng: Rng) -> Draw:
    """A tenth take the treatment anyway, and they fare better for other reasons."""
    X, W, keen = rng.normal(size=(1500, 3)), rng.integers(0, 2, 1500), rng.random(1500)
    received = 1.0 * (keen < 0.1 + share * W)
    Y = X[:, 0] + 2.0 * (keen < 0.1) + received + rng.normal(size=1500)
    return Draw(X, W, TakeUp(Measured(Y), received), [1], [0.5, 0.5])


def before_after(rng: Rng) -> Draw:
    """An unmeasured trait confounds the level, and a measured one the trend."""
    X, trait = rng.normal(size=(1500, 3)), rng.normal(size=1500)
    W = rng.random(1500) < expit(0.7 * trait + 0.5 * X[:, 0])
    before, after = 2 * trait + rng.normal(size=(2, 1500))
    return Draw(X, W, Change(after + X[:, 0] + 0.4 * W, before), [0.4])


def own_scores(rng: Rng) -> Draw:
    X, W = rng.normal(size=(1500, 3)), rng.integers(0, 2, 1500)
    Y = W * (0.3 + X[:, 0]) + rng.normal(size=1500)
    return Draw(X, W, OwnScores((4 * W - 2) * Y), [0.3], [0.5, 0.5])


def unequal_subgroups(rng: Rng) -> Draw:
    """The groups differ in size, in their chance of treatment, and in level and effect."""
    shares, effects = np.array([0.5, 0.3, 0.15, 0.05]), np.array([0, 0.3, 0.6, -0.3])
    group, age = rng.choice(4, 1500, p=shares), rng.normal(size=1500)
    W = rng.random(1500) < expit(0.5 * age + 0.3 * group - 0.3)
    Y = age + 0.5 * group + W * effects[group] + rng.normal(size=1500)
    X = pd.DataFrame({"group": pd.Categorical(group), "age": age})
    return Draw(X, W, Measured(Y), [shares @ effects], groups=group, by_group=effects)


DESIGNS: dict[str, Callable[[Rng], Draw]] = {
    "linear": linear,
    "rare-indicators": rare_indicators,
    "60-sites": partial(sites, 60),
    "200-sites": partial(sites, 200),
    "steps": steps,
    "strata": strata,
    "pairs": pairs,
    "drop-out": partial(drop_out, False),
    "drop-out-by-arm": partial(drop_out, True),
    "rare-event": partial(rare, 0.1, False, 0),
    "rare-spend": partial(rare, 0.1, True, 0),
    "rare-event-even": partial(rare, 0.5, False, 1),
    "rare-spend-even": partial(rare, 0.5, True, 1),
    "30-clusters": partial(clusters, 30, 0.5),
    "30-clusters-uneven": partial(clusters, 30, 0.2),
    "12-clusters": partial(clusters, 12, 0.5),
    "three-arms": partial(three_arms, True),
    "three-arms-confounded": partial(three_arms, False),
    "restricted-mean": partial(censored, "restricted_mean"),
    "survival-chance": partial(censored, "survival_chance"),
    "compliers": partial(take_up, 0.5),
    "weak-take-up": partial(take_up, 0.03),
    "before-after": before_after,
    "own-scores": own_scores,
    "subgroups": unequal_subgroups,
}


def in_groups(fit: Fit, draw: Draw) -> dict[str, float]:
    """The coverage of each group's effect, and of its difference from everyone else's."""
    if draw.groups is None:
        return {}
    found = subgroups(fit, pd.DataFrame({"group": pd.Categorical(draw.groups)}))["group"]
    covers: dict[str, list[bool]] = {"groups": [], "differences": []}
    for group, true in enumerate(draw.by_group):
        others = draw.by_group[draw.groups[draw.groups != group]].mean()
        for part, value in (("groups", true), ("differences", true - others)):
            figures = found[part][str(group)]
            covers[part].append(figures["ci_low"] <= value <= figures["ci_high"])
    return {f"{part} cover": np.mean(each) for part, each in covers.items()}


def judged(fit: Fit, draw: Draw, rng: Rng) -> list[dict[str, float]]:
    """Each arm's figures, beside the normal interval's, with a subgroup test that should fail."""
    groups = pd.DataFrame({"group": pd.Categorical(rng.integers(0, 5, len(fit.scores)))})
    differs, found = subgroups(fit, groups)["group"]["p_value"], []
    for arm, true in enumerate(draw.truth, 1):
        effect = fit.scores.sample.estimate(fit.scores.effect(arm))
        figures = compliers(fit, arm, 0.95)["compliers"] or effect.to_dict()
        normal = Estimate(figures["estimate"], figures["std_err"])
        found.append(
            {
                "error": figures["estimate"] - true,
                "std_err": figures["std_err"],
                "covers": figures["ci_low"] <= true <= figures["ci_high"],
                "normal covers": not normal.shifted(-true).excludes_zero(),
                "finds": effect.excludes_zero(),
                "normal finds": Estimate(effect.estimate, effect.std_err).excludes_zero(),
                "failed": fit.comparisons[arm - 1].failed,
                "poor overlap": fit.comparisons[arm - 1].overlap["poor"],
                "groups differ": differs is not None and differs < 0.05,
            }
            | in_groups(fit, draw)
        )
    return found


def simulate(name: str, runs: int, fitting: Fitting) -> str:
    start, found = time.process_time(), []
    for seed in range(runs):
        draw = DESIGNS[name](rng := np.random.default_rng(seed))
        fit = draw.design.fit(draw.cohort(), replace(fitting, seed=1 + 1000 * seed))
        found += judged(fit, draw, rng)
    table = pd.DataFrame(found)
    sizes = (
        f"bias {table.error.mean():.4f}, SD {table.error.std():.4f}, SE {table.std_err.mean():.4f}"
    )
    shares = ", ".join(f"{key} {table[key].mean():.1%}" for key in table.columns[2:])
    seconds = (time.process_time() - start) / runs
    return f"{name} ({fitting.nuisance}, {runs} runs of {seconds:.2f} s): {sizes}, {shares}"


if __name__ == "__main__":
    count, *names = (word for word in sys.argv[1:] if word != "--grf")
    default = Fitting(num_trees=100, threads=1)
    for design_name in names or DESIGNS:
        print(simulate(design_name, int(count), default), flush=True)
        if "--grf" in sys.argv:
            plain = replace(default, nuisance="grf", complete_cases=True)
            print(simulate(design_name, int(count), plain), flush=True)
