"""Small simulated trials, and the quick settings that the study's tests share."""

import numpy as np
import pandas as pd

import grovr

QUICK = {"num_trees": 100, "refits": 20, "progress": False}
COLUMNS = {"treatment": "w", "outcomes": ["targeted"], "covariates": ["x1", "x2", "region"]}


def trial(n=800, seed=0):
    """`targeted` gains 2 where x1 > 0 and loses 1 elsewhere; `constant` gains 1; `null` nothing."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "id": [f"person-{i:05}" for i in range(n)],
            "x1": rng.normal(size=n).round(3),
            "x2": rng.normal(size=n).round(3),
            "region": rng.choice(["north", "south", "east"], n),
            "site": rng.integers(0, n // 8, n),
            "weight": rng.uniform(0.5, 2, n).round(2),
            "w": rng.integers(0, 2, n),
        }
    )
    frame["group"] = np.where(frame.x1 + rng.normal(size=n) > 0, "a", "b")
    effects = {"targeted": np.where(frame.x1 > 0, 2, -1), "constant": 1, "null": 0}
    for name, effect in effects.items():
        frame[name] = (frame.x2 + frame.w * effect + rng.normal(0, 0.7, n)).round(3)
    return frame


def run(frame, **options):
    return grovr.run_study(frame, **(COLUMNS | QUICK | options))


def arguments(path, out, outcomes="targeted"):
    named = ["--treatment", "w", "--outcomes", outcomes, "--covariates", "x*,region"]
    return ["study", str(path), *named, "--num-trees", "100", "--refits", "20", "--out", str(out)]


def rich_trial(n=1500, seed=0):
    """Columns for every design. Arm `call` helps where x1 > 0, and `visit` elsewhere."""
    frame, rng = trial(n, seed), np.random.default_rng([seed, 1])
    frame["arm"] = rng.choice(["none", "call", "visit"], n)
    gains = (frame.arm == "call") * np.sign(frame.x1) - (frame.arm == "visit") * np.sign(frame.x1)
    frame["score"] = frame.x2 + 1.5 * gains + 0.4 * (frame.arm != "none") + rng.normal(0, 0.7, n)
    life, leaves = rng.exponential(4 + 4 * frame.w), rng.uniform(2, 14, n)
    frame["days"], frame["died"] = np.minimum(life, leaves).round(2), (life <= leaves) * 1
    frame["took"] = frame.w * (rng.random(n) < 0.6)
    frame["earned"] = 2 * frame.took + frame.x2 + rng.normal(size=n)
    frame["earlier"] = frame.x2 + rng.normal(0, 0.3, n)
    frame["well"] = (rng.random(n) < 0.3 + 0.2 * frame.w) * 1
    frame["followed"] = frame.targeted.mask(rng.random(n) < np.where(frame.x1 > 0, 0.5, 0.05))
    frame["y0"] = frame.x2 + 2 * (1 - frame.w) * (frame.constant - frame.x2)
    frame["y1"] = frame.x2 + 2 * frame.w * (frame.constant - frame.x2)
    return frame.assign(guess=frame.x1 + rng.normal(size=n), today=(frame.x2 > 0.5) * 1)


DESIGNS = {
    "arms": {
        "treatment": "arm",
        "control": "none",
        "outcomes": ["score", "null"],
        "propensity": "equal",
        "price": {"call": 2, "visit": 6},
        "budget": 2,
        "protected": ["group"],
        "subgroups": ["region"],
    },
    "money": {
        "outcomes": ["targeted", "constant", "well"],
        "propensity": 0.5,
        "price": 100,
        "worth": {"targeted": 400, "well": 2000, "overall": 300},
        "max_share": 0.3,
        "population": 20_000,
        "overall": {"targeted": 2, "constant": 1},
        "current": "today",
        "protected": ["group"],
        "units": {"money": "£", "targeted": "points"},
        "labels": {"targeted": "Wellbeing", "x1": "Need"},
    },
    "dropout": {"outcomes": ["followed"], "cluster": "site", "weight": "weight"},
    "censored": {"outcomes": ["days", "well"], "event": {"days": "died"}, "horizon": 6},
    "take_up": {"outcomes": ["earned"], "received": "took", "propensity": 0.5, "price": 10},
    "change": {"outcomes": ["constant"], "before": {"constant": "earlier"}, "strata": "region"},
    "own": {
        "outcomes": ["constant", "targeted"],
        "scores": {"constant": ["y1", "y0"]},
        "predicted": {"targeted": "guess"},
        "propensity": 0.5,
    },
    "split": {"test_share": 0.5, "nuisance": "grf", "complete_cases": True, "modifiers": "nexis"},
}
