"""How often each design's scores lead to the verdict `target`, when they should and should not.

Usage: python benchmarks/effects_rules.py PLANTED_RUNS NULL_RUNS [DESIGN ...]

A planted rule helps two thirds by 0.35 SDs of the noise, and harms the rest by 0.25. In the nulls
no rule beats the best single arm. Forests have 100 trees.
"""

import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from scipy.special import expit, softmax

import grovr
from effects import Draw, Rng
from grovr.effects.censored import Censored
from grovr.effects.change import Change
from grovr.effects.cohort import Fitting
from grovr.effects.measured import Measured
from grovr.effects.own import OwnScores
from grovr.effects.takeup import TakeUp

PLANTED_ROWS, NULL_ROWS, COLUMNS = 6000, 2000, 6
EVEN = [0.5, 0.5]
NULLS = (lambda x: 0 * x, lambda x: 0.2 + 0 * x, lambda x: 0.5 * (x > 0))


def planted(x: np.ndarray) -> np.ndarray:
    return np.where(x > -0.45, 0.35, -0.25)


def confounded(rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    health = X.sum(axis=1) / COLUMNS**0.5
    W = rng.random(len(X)) < expit(0.8 * health)
    return Draw(X, W, Measured(1.5 * health + W * effect + rng.normal(size=len(X))), [0])


def drop_out(rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    W = rng.integers(0, 2, len(X))
    Y = X[:, 1] + W * effect + rng.normal(size=len(X))
    Y[rng.random(len(X)) < expit(-1.5 + X[:, 1] * (2 * W - 1))] = np.nan
    return Draw(X, W, Measured(Y), [0], EVEN)


def three_arms(rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    """The second treatment does just what the first does not."""
    chances = softmax(np.outer(X[:, 1], [0, 0.3, -0.3]), axis=1)
    W = (rng.random((len(X), 1)) > chances.cumsum(axis=1)).sum(axis=1)
    Y = X[:, 1] + effect * ((W == 1) * 1.0 - (W == 2)) + rng.normal(size=len(X))
    return Draw(X, W, Measured(Y), [0, 0])


def censored(target: str, rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    """The noise of a log time has an SD of 1.28. The frail leave the control arm sooner."""
    W = rng.integers(0, 2, len(X))
    life = rng.exponential(5 * np.exp(1.28 * W * effect - 0.7 * X[:, 1]))
    leaves = rng.exponential(1 / (0.08 * np.exp(0.5 * X[:, 1] * (1 - W))))
    design = Censored(np.minimum(life, leaves), 1.0 * (life <= leaves), 4, target)
    return Draw(X, W, design, [0], EVEN)


def take_up(share: float, rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    """Of those who are offered the treatment, `share` take it because of the offer."""
    W, keen = rng.integers(0, 2, len(X)), rng.random(len(X))
    received = 1.0 * (keen < 0.1 + share * W)
    Y = X[:, 1] + (keen < 0.1) + received * effect / 0.6 + rng.normal(size=len(X))
    return Draw(X, W, TakeUp(Measured(Y), received), [0], EVEN)


def before_after(rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    trait = rng.normal(size=len(X))
    W = rng.random(len(X)) < expit(0.7 * trait + 0.5 * X[:, 1])
    before, after = 2 * trait + rng.normal(0, 0.5**0.5, (2, len(X)))
    return Draw(X, W, Change(after + X[:, 1] + W * effect, before), [0])


def own_scores(rng: Rng, X: np.ndarray, effect: np.ndarray) -> Draw:
    W = rng.integers(0, 2, len(X))
    return Draw(X, W, OwnScores((4 * W - 2) * (W * effect + rng.normal(size=len(X)))), [0], EVEN)


DESIGNS: dict[str, Callable[[Rng, np.ndarray, np.ndarray], Draw]] = {
    "confounded": confounded,
    "drop-out-by-arm": drop_out,
    "three-arms": three_arms,
    "restricted-mean": partial(censored, "restricted_mean"),
    "survival-chance": partial(censored, "survival_chance"),
    "compliers": partial(take_up, 0.6),
    "weak-take-up": partial(take_up, 0.03),
    "before-after": before_after,
    "own-scores": own_scores,
}


def targets(name: str, rows: int, effect: Callable, seed: int) -> tuple[bool, bool]:
    """Whether the verdict is `target`, and whether that rule also sorts nine in ten rightly."""
    rng = np.random.default_rng([rows, seed])
    X = rng.normal(size=(rows, COLUMNS))
    draw, fitting = DESIGNS[name](rng, X, effect(X[:, 0])), Fitting(num_trees=100, threads=1)
    fit = draw.design.fit(draw.cohort(), replace(fitting, seed=1 + 1000 * seed))
    if fit.no_rule:
        return False, False
    policy = grovr.learn_policy(X, fit.scores, outcome_sd=fit.sd, seed=seed, threads=1)
    right = np.where(effect(X[:, 0]) > 0, policy.chances[:, 1], 1 - policy.chances[:, 1]).mean()
    return policy.verdict == "target", policy.verdict == "target" and right >= 0.9


if __name__ == "__main__":
    planted_runs, null_runs = map(int, sys.argv[1:3])
    print("| Design | Planted: `target` | … and 90% rightly sorted | False `target` | Seconds |")
    print("|---" * 5 + "|")
    for design in sys.argv[3:] or DESIGNS:
        start, runs = time.process_time(), range(0 if design == "weak-take-up" else planted_runs)
        found = [targets(design, PLANTED_ROWS, planted, seed) for seed in runs]
        false = [targets(design, NULL_ROWS, NULLS[seed % 3], seed)[0] for seed in range(null_runs)]
        cells = [[each[0] for each in found], [each[1] for each in found], false]
        counts = " | ".join(f"{sum(cell)} of {len(cell)}" for cell in cells)
        print(f"| {design} | {counts} | {time.process_time() - start:.0f} |", flush=True)
