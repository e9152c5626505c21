"""Random small forests with awkward data and options, for comparing the engines."""

from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr_bridge import hold

type Named = dict[str, Any]


def random_column(rng: np.random.Generator, rows: int) -> Floats:
    match rng.integers(9):
        case 0:
            column = (rng.random(rows) < rng.random()).astype(float)
        case 1:
            column = rng.integers(0, rng.integers(2, 20), rows).astype(float)
        case 2:
            column = rng.normal(size=rows).round(1)
        case 3:
            column = np.full(rows, rng.choice([0.0, 3.5, np.nan]))
        case 4:
            column = np.where(rng.random(rows) < 0.6, 0, rng.exponential(size=rows))
        case 5:
            column = rng.normal(size=rows)
            column[rng.random(rows) < 0.1] = np.inf
            column[rng.random(rows) < 0.1] = -np.inf
        case _:
            column = rng.normal(size=rows)
    return column


def random_case(seed: int, most_rows: int) -> tuple[Named, Named]:
    """The data, as X, Y, W, Z and new rows, and the options under their Python names."""
    rng = np.random.default_rng(seed)
    rows, width = int(rng.integers(60, most_rows)), int(rng.choice([1, 2, 3, 5, 9, 12, 20, 45]))
    X = np.column_stack([random_column(rng, rows + 30) for _ in range(width)])
    if width > 2 and rng.random() < 0.3:
        X[:, 2] = X[:, 0] * rng.choice([1, -1])
    if rng.random() < 0.4:
        X[rng.random(X.shape) < rng.choice([0, 0.1, 0.6], width)] = np.nan
    X, new = X[:rows], X[rows:]
    signal = np.nan_to_num(X[:, 0], posinf=2, neginf=-2)
    Z = (rng.random(rows) < rng.choice([0.2, 0.5])).astype(float)
    W = np.where(rng.random(rows) < 0.8, Z, 1 - Z)
    if rng.random() < 0.25:
        W = Z + rng.normal(size=rows)
    Y = signal * (1 + W) + rng.normal(size=rows)
    outcomes = [
        Y,
        Y,
        Y > 0,
        Y > 1.5,
        Y.round(),
        0.1 * (Y > 0),
        Y + 1e7,
        Y * 1e-9,
        np.exp(Y.clip(-9, 9)),
    ]
    Y = outcomes[rng.integers(len(outcomes))].astype(float)

    options: Named = {
        "num_trees": int(rng.integers(24, 50)),
        "seed": int(rng.choice([seed, 2**32 - 5])),
    }
    choices: Named = {
        "mtry": [1, 2, 4, 10, 11, 30],
        "min_node_size": [1, 2, 3, 10],
        "honesty": [False],
        "honesty_fraction": [0.3, 0.7],
        "honesty_prune_leaves": [False],
        "alpha": [0, 0.01, 0.2],
        "imbalance_penalty": [0.01, 1.5],
        "ci_group_size": [1, 3, 4],
        "sample_fraction": [0.3, 0.45],
    }
    for name, values in choices.items():
        if rng.random() < 0.3:
            options[name] = values[rng.integers(len(values))]
    if options.get("ci_group_size") == 1 and rng.random() < 0.5:
        options["sample_fraction"] = 0.7
    if rng.random() < 0.35:
        options["clusters"] = rng.integers(0, rng.choice([25, rows // 2, 3 * rows]), rows)
        options["equalize_cluster_weights"] = bool(rng.random() < 0.4)
    if rng.random() < 0.4 and not options.get("equalize_cluster_weights"):
        weights = [rng.integers(0, 3, rows), rng.random(rows), rng.lognormal(0, 4, rows)]
        options["sample_weights"] = weights[rng.integers(3)] * (rng.random(rows) > 0.05) * 1.0
    return {"X": X, "Y": Y, "W": W, "Z": Z, "new": new}, options


def arguments_for(kind: str, seed: int, most_rows: int) -> tuple[Named, Floats]:
    """grf's own arguments, which no check of ours has seen, and new rows."""
    data, options = random_case(seed, most_rows)
    arguments = {"X": data["X"], "Y": data["Y"], **options, "num_threads": 1}
    if kind in ("causal_forest", "instrumental_forest"):
        arguments |= {"W": data["W"], "y_hat": 0.1, "w_hat": 0.4, "stabilize_splits": seed % 5 > 0}
    if kind == "instrumental_forest":
        arguments |= {"Z": data["Z"], "z_hat": 0.5, "reduced_form_weight": 0.3 * (seed % 2)}
    if kind == "probability_forest":
        bands = pd.qcut(data["Y"], 2 + seed % 5, labels=False, duplicates="drop")
        codes = pd.factorize(np.nan_to_num(bands, nan=-1) + data["Z"])[0]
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
