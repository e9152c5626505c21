"""The best tree for rewards that are already in a file."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.columns import find, select
from grovr.core.errors import InputError
from grovr.data.inputs import Rows
from grovr.display.progress import progress
from grovr.policy.fit import hybrid_policy_tree, policy_tree
from grovr.rules.tree import PolicyTree


def search_file(
    read: Callable[..., pd.DataFrame],
    covariates: Sequence[str],
    rewards: Sequence[str],
    weight: str | None,
    protected: Sequence[str] | None,
    **options: Any,
) -> tuple[PolicyTree, str]:
    """The rule, and its summary in words. `options` are those of the two searches."""
    options = {name: value for name, value in options.items() if value is not None}
    if "search_depth" in options and (protected or options.keys() & {"max_share", "max_gap"}):
        raise InputError("Caps need the exact search, to depth 2. Leave out search_depth.")
    frame = read(columns=[*covariates, *rewards, weight, *(protected or ())])
    X, Gamma = frame[select(frame, covariates)], frame[select(frame, rewards)]
    if both := [name for name in Gamma if name in X]:
        raise InputError(f"{both[0]!r} is both a reward and a covariate. Narrow --covariates.")
    weights = None if weight is None else Rows.of(X).weights(frame[find(frame, weight)])
    if protected:
        options["protected"] = frame[select(frame, protected)]
    with progress("Searching"):
        search = hybrid_policy_tree if "search_depth" in options else policy_tree
        rule = search(X, Gamma, sample_weights=weights, **options)
    given = rule.predict(X)
    shares = (f"{name} {np.average(given == name, weights=weights):.1%}" for name in rule.actions)
    lines = [repr(rule), "", f"Shares: {', '.join(shares)}"]
    lines.append(f"Mean reward on these {len(X):,} rows: {rule.reward:.6g}")
    if rule.bound is not None:
        lines.append(f"No tree within the caps exceeds {rule.bound:.6g}")
    return rule, "\n".join(lines)
