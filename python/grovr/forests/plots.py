"""The importance and overlap plots."""

from collections.abc import Hashable, Mapping
from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats
from grovr.display.plotting import BLUE, GREY, PALETTE, axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_importance(importance: pd.Series, top: int, ax: "Axes | None") -> "Axes":
    shown = importance.nlargest(top)[::-1]
    ax = axes(ax, (6.4, 1.2 + 0.3 * len(shown)))
    ax.barh(range(len(shown)), shown, color=BLUE)
    ax.set_yticks(range(len(shown)), [literal(name, 40) for name in shown.index])
    ax.set_xlabel("Share of splits, weighted towards the root")
    left_out = f" (top {top} of {len(importance)})" if top < len(importance) else ""
    ax.set_title(f"Variable importance{left_out}", loc="left")
    ax.margins(y=0.01)
    return ax


def plot_overlap(propensities: Mapping[Hashable, Floats], label: str, ax: "Axes | None") -> "Axes":
    ax = axes(ax)
    edges = np.linspace(0, 1, 51)
    steps = []
    for values, colour in zip(propensities.values(), cycle(PALETTE), strict=False):
        counts = np.histogram(values, edges)[0]
        ax.stairs(counts, edges, color=colour, fill=True, alpha=0.25)
        steps.append(ax.stairs(counts, edges, color=colour))
    # Past these lines grf warns of poor overlap.
    for limit in (0.05, 0.95):
        ax.axvline(limit, color=GREY, linestyle=":", linewidth=1)
    ax.legend(steps, map(literal, propensities), edgecolor="none", framealpha=1)
    ax.set(xlim=(0, 1), xlabel=label, ylabel="Rows")
    ax.set_title("Overlap", loc="left")
    return ax
