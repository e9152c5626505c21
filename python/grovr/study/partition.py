"""A rule's regions with the people in them, as cells too large to show any one person."""

from itertools import pairwise, product

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import in_tens
from grovr.display.phrases import decimals
from grovr.rules.nodes import Node, Split, assign, leaves_of, route, splits_of
from grovr.rules.tree import PolicyTree
from grovr.rules.wording import describe_branch

MOST_BINS = 16


def partition(tree: PolicyTree, matrix: Floats, benefit: Floats, weights: Floats) -> list[Json]:
    """A panel for the root's variable against each other variable of a tree of depth 1 or 2."""
    root = tree.root
    if not isinstance(root, Split):
        return []
    others = list(dict.fromkeys(s.feature for s in splits_of(root) if s.feature != root.feature))
    if len(others) < 2:
        views = [("everyone", np.full(len(matrix), True), [root.feature, *others])]
    else:
        left, features = root.goes_left(matrix[:, root.feature]), tree.encoding.features
        views = [
            (describe_branch(root, side, features), left == side, [root.feature, other])
            for side, other in zip((True, False), others, strict=True)
        ]
    panels = []
    for condition, rows, shown in views:
        drawn = rows & ~np.isnan(matrix[:, shown]).any(axis=1)
        panel = _panel(tree, shown, matrix[drawn], benefit[drawn], weights[drawn])
        if panel:
            hidden = in_tens(int(rows.sum()) - sum(cell["n"] for cell in panel["cells"]))
            # Exact counts, taken from a leaf's, would count a cell that is not shown.
            panel["cells"] = [cell | {"n": in_tens(cell["n"])} for cell in panel["cells"]]
            panels.append({"condition": condition, **panel, "left_out": hidden})
    return panels


def _panel(
    tree: PolicyTree, shown: list[int], matrix: Floats, benefit: Floats, weights: Floats
) -> Json | None:
    if len(matrix) < FEWEST_PUBLISHED:
        return None
    names = ["x", "y"][: len(shown)]
    bins = int(np.clip((len(matrix) / (3 * FEWEST_PUBLISHED)) ** (1 / len(shown)), 2, MOST_BINS))
    values = pd.DataFrame(matrix[:, shown], columns=names).assign(benefit=benefit)
    keys = [_bin(matrix[:, feature], _thresholds(tree.root, feature), bins) for feature in shown]
    grouped = values.mul(weights, axis=0).assign(weight=weights).groupby(keys)
    sums = grouped.sum()
    cells = sums[values.columns].div(sums["weight"], axis=0).assign(n=grouped.size())
    # Exact means could be taken from the baseline table's, which would leave those not shown.
    cuts = {name: _cuts(tree, f, matrix[:, f]) for name, f in zip(names, shown, strict=True)}
    for name, spread in values.std().items():
        cells[name] = _rounded(cells[name], decimals(spread), cuts.get(str(name), []))
    cells["action"] = pd.Series(assign(tree.root, matrix)).groupby(keys).first()
    cells = cells[cells["n"] >= FEWEST_PUBLISHED]
    if cells.empty:
        return None
    spans = [_spans(cuts[name], cells[name], values[name]) for name in names]
    leaves = [leaf for leaf, _ in leaves_of(tree.root)]
    regions = []
    for box in product(*spans):
        probe = matrix[:1].copy()
        probe[0, shown] = [(low + high) / 2 for low, high in box]
        (x0, x1), (y0, y1) = (*box, (None, None))[:2]
        leaf = leaves[route(tree.root, probe)[0]]
        given = {"action": leaf.action, "chance": leaf.chance, "otherwise": leaf.otherwise}
        regions.append({"x0": x0, "x1": x1, "y0": y0, "y1": y1, **given})
    axes = {"y": None} | {
        name: _axis(tree, f, matrix[:, f]) for name, f in zip(names, shown, strict=True)
    }
    records = [{"y": None} | cell for cell in cells.to_dict("records")]
    return {**axes, "regions": regions, "cells": records}


def _thresholds(root: Node, feature: int) -> list[float]:
    return sorted({split.threshold for split in splits_of(root) if split.feature == feature})


def _bin(values: Floats, thresholds: list[float], bins: int) -> Ints:
    """Bins of about equal size that also end at each threshold."""
    edges = np.unique(values)
    if len(edges) > bins:
        edges = np.quantile(values, np.linspace(0, 1, bins + 1)[1:], method="lower")
    return np.searchsorted(np.union1d(edges, thresholds), values)


def _cuts(tree: PolicyTree, feature: int, values: Floats) -> list[float]:
    """Where to draw the thresholds. On whole numbers, halfway to the next keeps points clear."""
    return [
        float(threshold if (values % 1).any() else np.floor(threshold) + 0.5)
        for threshold in _thresholds(tree.root, feature)
        if values.min() <= threshold < values.max()
    ]


def _rounded(means: pd.Series, digits: int, cuts: list[float]) -> pd.Series:
    """Each mean stays on its own side of every cut."""
    rounded, gap = means.round(digits), 10.0**-digits / 2
    for cut in cuts:
        rounded = rounded.clip(lower=cut + gap).where(means > cut, rounded.clip(upper=cut - gap))
    return rounded


def _spans(cuts: list[float], centres: pd.Series, values: pd.Series) -> list[tuple[float, float]]:
    """The stretches of an axis between its cuts."""
    shift = 0.0 if (values % 1).any() else 0.5
    low, high = min([centres.min(), *cuts]), max([centres.max(), *cuts])
    margin = max(0.06 * (high - low), shift) or 0.5
    return list(pairwise([low - margin, *cuts, high + margin]))


def _axis(tree: PolicyTree, position: int, values: Floats) -> Json:
    feature = tree.encoding.features[position]
    column = feature.column
    labels = ("false", "true") if column.kind == "boolean" else column.levels
    if feature.level is not None and len(labels) > 2:
        labels = ("other", feature.level)
    common = {i: x for i, x in enumerate(labels) if (values == i).sum() >= FEWEST_PUBLISHED}
    ticks = common if column.kind not in ("number", "date") else None
    return {"name": column.name, "kind": column.kind, "ticks": ticks}
