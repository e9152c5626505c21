"""Rows with known group effects, and a rule whose first split carries ethnicity."""

import numpy as np
import pandas as pd

from grovr import PolicyTree
from grovr.data.encoding import Encoding
from grovr.rules.nodes import Leaf, Split


def population(rows=2000, seed=1):
    rng = np.random.default_rng(seed)
    ethnicity = rng.choice(["A", "B", "C"], rows, p=[0.6, 0.25, 0.15])
    X = pd.DataFrame(
        {"deprivation": rng.normal(size=rows) + (ethnicity == "B"), "noise": rng.normal(size=rows)}
    )
    groups = pd.DataFrame({"ethnicity": ethnicity, "sex": rng.choice(["f", "m"], rows)})
    control = 5 - (ethnicity == "B") + rng.normal(size=rows)
    Gamma = pd.DataFrame({"control": control, "treated": control + 1 + rng.normal(size=rows)})
    return X, Gamma, groups


def deprivation_rule(X):
    root = Split(0, 0.5, True, Leaf(0), Split(1, -1.0, False, Leaf(0), Leaf(1)))
    return PolicyTree(root, Encoding.fit(X), ("control", "treated"))
