"""Scores with effects that are known."""

import numpy as np
import pandas as pd


def scores(effect, n=2000, seed=0, noise=1.0):
    """`effect` gives one treatment's effects, or a dict of several arms'."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(n, 3)).round(2), columns=["a", "b", "c"])
    control, effects = rng.normal(size=n), effect(X)
    effects = effects if isinstance(effects, dict) else {"treated": effects}
    arms = {arm: control + e + rng.normal(0, noise, n) for arm, e in effects.items()}
    return X, pd.DataFrame({"control": control, **arms})


def one_question(X):
    return np.where(X.a > 0, 1.0, -1.0)


def two_questions(X):
    return np.where((X.a > 0) & (X.b > 0), 1.5, -1.0)
