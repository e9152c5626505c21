"""The bias plot."""

from typing import TYPE_CHECKING

import numpy as np

from grovr.display.plotting import BLUE, ORANGE, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_bias(
    point: float, limit: float | None, *, xmax: float | None = None, ax: "Axes | None" = None
) -> "Axes":
    """The curve x·y / (x + y − 1) = bias through each E-value. Confounders above it suffice."""
    ax = axes(ax, (5.2, 4.8))
    xmax = 1 + 3 * max(point - 1, 0.1) if xmax is None else xmax
    for evalue, name, colour in ((point, "Estimate", BLUE), (limit, "Confidence limit", ORANGE)):
        if evalue is None:
            continue
        bias = evalue**2 / (2 * evalue - 1)
        # The curve is symmetric, so its steep half is the mirror image of its flat half.
        x = np.linspace(evalue, max(xmax, evalue), 200)
        y = bias + bias * (bias - 1) / (x - bias) if bias > 1 else np.ones_like(x)
        curve = np.r_[y[::-1], x], np.r_[x[::-1], y]
        ax.plot(*curve, color=colour, label=f"{name}: E-value {evalue:.2f}")
        ax.plot(evalue, evalue, "o", color=colour, clip_on=evalue > xmax)
    ax.set(
        xlim=(1, xmax),
        ylim=(1, xmax),
        xlabel="Risk ratio between treatment and confounder",
        ylabel="Risk ratio between confounder and outcome",
    )
    ax.legend(frameon=False, loc="upper right", title="Explained away above the curve")
    return ax
