"""TOC and Qini curves, drawn from the plain dicts that a study stores."""

from itertools import cycle
from typing import TYPE_CHECKING

import numpy as np

from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.display.plotting import GREY, PALETTE, axes, literal

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_toc(rate: Json, ax: "Axes | None" = None) -> "Axes":
    """Each rule's TOC curve with its pointwise 95% band, from `Rate.to_dict()`."""
    from matplotlib.ticker import PercentFormatter

    ax = axes(ax)
    ax.axhline(0, color=GREY, linewidth=0.8)
    # A third entry is the difference between the two rules, which their curves already show.
    for rule in rate["rules"][:2]:
        area = rule["rate"]
        label = f"{literal(rule['name'], 40)}: {rate['target']} {area['estimate']:.3g}"
        if area["std_err"] is not None:
            label += f" (SE {area['std_err']:.2g})"
        _curve(ax, rule["q"], rule["estimate"], rule["std_err"], label)
    ax.xaxis.set_major_formatter(PercentFormatter(1))
    ax.set(
        xlim=(0, 1),
        xlabel="Share treated, highest priority first",
        ylabel="Their mean effect less everyone's",
    )
    _legend(ax)
    return ax


def plot_qini(
    qini: Json, ax: "Axes | None" = None, *, label: str = "Targeted", baselines: bool = True
) -> "Axes":
    """A Qini curve with its pointwise 95% band, from `Qini.to_dict()`.

    With `baselines`, a dashed line for each arm shows the gain from giving it at random.
    """
    ax = axes(ax)
    spend, gain, std_err = qini["spend"], qini["gain"], qini["std_err"]
    right = spend[-1]
    if qini["complete"]:
        # No one else is expected to benefit, so a larger budget goes unspent.
        right = max(right, *(arm["spend"] for arm in qini["arms"]))
        spend, gain, std_err = [*spend, right], [*gain, gain[-1]], [*std_err, std_err[-1]]
    _curve(ax, spend, gain, std_err, literal(label, 40))
    for arm, dashes in zip(qini["arms"] if baselines else [], cycle(["--", ":", "-."])):
        name = f"{literal(arm['name'], 30)} at" if len(qini["arms"]) > 1 else "At"
        end = min(right, arm["spend"])
        line = [0, end], [0, arm["gain"] * end / arm["spend"]]
        ax.plot(*line, dashes, color=GREY, linewidth=1.1, gid="baseline", label=f"{name} random")
    ax.margins(x=0)
    ax.set(xlabel="Spend", ylabel="Gain over no treatment")
    _legend(ax)
    return ax


def _curve(
    ax: "Axes", x: list[float], y: list[float], std_err: list[float | None], label: str
) -> None:
    drawn = sum(line.get_gid() == "curve" for line in ax.lines)
    colour = PALETTE[drawn % len(PALETTE)]
    margin = Estimate(0, 1).critical_value() * np.array(std_err, dtype=float)
    ax.fill_between(x, np.array(y) - margin, np.array(y) + margin, color=colour, alpha=0.18, lw=0)
    ax.plot(x, y, color=colour, gid="curve", label=label)


def _legend(ax: "Axes") -> None:
    # Listed outright, or a name that starts with an underscore would be left out.
    lines = [line for line in ax.lines if line.get_gid()]
    ax.legend(lines, [str(line.get_label()) for line in lines], frameon=False, fontsize="small")
