"""A forest's effects: how they are spread, and how they follow a covariate."""

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate
from grovr.data.column import Column
from grovr.display.plotting import (
    GREY,
    INK,
    SKY,
    axes,
    label,
    label_rows,
    legend_below,
    literal,
    zero_line,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GROUPS, FEW_VALUES, MOST_LEVELS = 5, 8, 25
FEWEST_AVERAGED, MOST_DOTS = 20, 3000
EFFECT, AVERAGE = "Estimated effect", "Doubly robust average, with 95% interval"


def plot_spread(effects: Floats, weights: Floats, average: Estimate, ax: "Axes | None") -> "Axes":
    ax = axes(ax)
    ax.hist(effects, 40, weights=weights / weights.mean(), color=SKY, label="Out-of-bag estimates")
    ax.axvspan(*average.conf_int(), color=INK, alpha=0.12, linewidth=0)
    ax.axvline(average.estimate, color=INK, label=AVERAGE)
    zero_line(ax)
    ax.set(xlabel=EFFECT, ylabel="Rows" if not np.ptp(weights) else "Rows, weighted")
    ax.set_title("Spread of the estimated effects", loc="left")
    legend_below(ax)
    return ax


def plot_against(
    effects: Floats,
    column: Column,
    encoded: Floats,
    average_of: Callable[[Bools], Estimate],
    ax: "Axes | None",
) -> "Axes":
    """`encoded` holds the column's features. A category's levels run down the page."""
    values, names = _positions(column, encoded)
    known = np.isfinite(values)
    if not known.any():
        raise InputError(f"{column.name!r} has no values to plot the effects against.")
    groups = values.copy()
    if not names and len(np.unique(values[known])) > FEW_VALUES:
        groups[known] = pd.qcut(values[known], GROUPS, labels=False, duplicates="drop")
    figures = []
    for group in np.unique(groups[known]):
        if (rows := groups == group).sum() >= FEWEST_AVERAGED:
            try:
                average = average_of(rows)
            except InputError:  # The group lacks an arm, or is a single cluster.
                continue
            figures.append([np.median(values[rows]), average.estimate, *average.conf_int()])
    rng = np.random.default_rng(0)
    shown = rng.permutation(np.flatnonzero(known))[:MOST_DOTS]
    middles, estimates, lows, highs = np.reshape(figures, (-1, 4)).T
    errors = np.array([estimates - lows, highs - estimates])
    ax = axes(ax, (6.4, max(4, 1.6 + 0.4 * len(names))))
    dots = {"s": 9, "color": SKY, "alpha": 0.4, "linewidths": 0, "label": "Out-of-bag estimates"}
    bars = {"fmt": "o", "color": INK, "markeredgecolor": "white", "label": AVERAGE}
    title = column.caption
    if names:
        ax.scatter(effects[shown], values[shown] + rng.uniform(-0.25, 0.25, len(shown)), **dots)  # type: ignore[arg-type]
        ax.errorbar(estimates, middles, xerr=errors, **bars)  # type: ignore[arg-type]
        label_rows(ax, [label(name, 24, 2) for name in names])
        zero_line(ax)
        ax.set_xlabel(EFFECT)
    else:
        ax.scatter(values[shown], effects[shown], **dots)  # type: ignore[arg-type]
        ax.errorbar(middles, estimates, yerr=errors, **bars)  # type: ignore[arg-type]
        ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
        if column.kind == "date":  # matplotlib also counts days from 1970.
            ax.xaxis_date()
        missing = f" ({(~known).sum():,} rows without a value are not shown)"
        ax.set(xlabel=literal(title + missing * (not known.all()), 70), ylabel=EFFECT)
    ax.set_title(f"Effect by {label(title, 50, 1)}", loc="left")
    legend_below(ax)
    return ax


def _positions(column: Column, encoded: Floats) -> tuple[Floats, list[str]]:
    """Each row's number; or its level's position, with the levels' names."""
    values, names = encoded[:, 0].copy(), list(column.levels)
    if len(names) > MOST_LEVELS:
        raise InputError(
            f"{column.name!r} has {len(names):,} levels, and the plot has room for {MOST_LEVELS}. "
            "Pool some, and pass the pooled column as by."
        )
    if column.kind == "category" and len(names) != 2:
        values = np.where((encoded == 1).any(axis=1), encoded.argmax(axis=1), np.nan)
    if names and np.isnan(values).any():
        values, names = np.nan_to_num(values, nan=len(names)), [*names, "(missing)"]
    return values, names
