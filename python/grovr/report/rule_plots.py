"""The figures of a rule that only a whole study has."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from grovr.core.files import Json
from grovr.data.encoding import moment
from grovr.display.phrases import rough
from grovr.display.plotting import (
    BLUE,
    GREY,
    VERMILION,
    arm_colour,
    as_percent,
    axes,
    draw_interval,
    interval_key,
    label,
    label_rows,
    legend_below,
    tint,
    zero_line,
)
from grovr.ranking.plots import plot_qini, plot_toc
from grovr.report.decision import comparisons
from grovr.report.view import ACTIONS

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_gains(policy: Json, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
    """A rule's judged gain over each alternative. Those that it must beat are blue.

    `level` is the adjusted one, for a policy that does not hold its own.
    """
    ax, found = axes(ax, (5.5, 2.6)), comparisons(policy)
    for row, each in enumerate(found):
        draw_interval(ax, row, each.gain, BLUE if each.required else GREY)
    label_rows(ax, [label(f"Over {each.name}", 22) for each in found])
    zero_line(ax)
    ax.set_xlabel("Gain per person")
    interval_key(ax, policy.get("level", level))
    legend_below(ax)
    return ax


def plot_ranking_benefit(toc: Json, ax: "Axes | None" = None) -> "Axes":
    """A study's TOC curve, which has one ranking and needs no key."""
    ax = plot_toc(toc, ax)
    if legend := ax.get_legend():
        legend.remove()
    ax.set_ylabel("Benefit above the average")
    return ax


def plot_ranking_gain(qini: Json, ax: "Axes | None" = None) -> "Axes":
    """A study's Qini curve, in which spend is the share treated."""
    ax = plot_qini(qini, ax, label="By the ranking")
    as_percent(ax.xaxis)
    ax.set(xlabel="Share treated, highest priority first", ylabel="Gain over treating no one")
    legend_below(ax)
    return ax


def plot_partition(
    panel: Json, ax: "Axes | None" = None, *, reach: float = 0, actions: Sequence[object] = ()
) -> "Axes":
    """The rule's regions, with cells of rows coloured by their estimated net benefit.

    Panels given one `reach`, the benefit with the deepest colour, share their scale. `actions`
    names the arms.
    """
    from matplotlib.colors import LinearSegmentedColormap
    from matplotlib.patches import Rectangle

    ax, cells, flat = axes(ax), panel["cells"], panel["y"] is None
    x, benefit, n = (
        np.array([cell[key] for cell in cells], float) for key in ("x", "benefit", "n")
    )
    y = benefit if flat else np.array([cell["y"] for cell in cells], float)
    shades = LinearSegmentedColormap.from_list("benefit", [VERMILION, "white", BLUE])
    reach = np.abs(benefit).max(initial=reach) or 1
    area = 12 + 60 * n / n.max(initial=1)
    ax.scatter(x, y, area, shades(0.5 + benefit / reach / 2), edgecolors=GREY, lw=0.5, zorder=3)
    named, most = set(), max(region["action"] for region in panel["regions"])
    actions = actions or (ACTIONS if most < 2 else [f"Arm {arm}" for arm in range(most + 1)])
    for region in sorted(panel["regions"], key=lambda region: -region["action"]):
        action, chance = region["action"], region.get("chance", 1)
        if not chance:
            action, chance = region["otherwise"], 1
        fill = tint(arm_colour(action), 0.07 + 0.15 * (action > 0) * (1 + (chance == 1)) / 2)
        style: Json = {"color": fill, "lw": 0.5}
        words = label(actions[action], 24, 1) + ", by lottery" * (chance < 1)
        name = "" if words in named else words
        named.add(words)
        if flat:
            ax.axvspan(region["x0"], region["x1"], label=name, **style)
        else:
            size = region["x1"] - region["x0"], region["y1"] - region["y0"]
            ax.add_patch(Rectangle((region["x0"], region["y0"]), *size, label=name, **style))
    for side, axis in (("x", ax.xaxis), ("y", ax.yaxis))[: 1 if flat else 2]:
        edges = [region[f"{side}{end}"] for region in panel["regions"] for end in (0, 1)]
        ax.set(**{f"{side}lim": (min(edges), max(edges))})
        axis.set_label_text(label(panel[side]["name"], 36, 2))
        if ticks := panel[side]["ticks"]:
            kept = list(ticks.items())[:: 1 + (len(ticks) - 1) // 5]
            room = 44 // max(len(kept), 3)
            axis.set_ticks([float(at) for at, _ in kept], [label(x, room, 2) for _, x in kept])
        elif panel[side]["kind"] == "date":
            days = np.linspace(min(edges), max(edges), 7)[1::2]
            axis.set_ticks(days, [str(moment(day).date()) for day in days])
        else:
            ax.locator_params(side, nbins=5, integer=True, min_n_ticks=3)  # type: ignore[arg-type]
    if flat:
        ax.axhline(0, color=GREY, linewidth=0.8)
        ax.set_ylabel("Estimated net benefit")
    elif cells:
        for value in (benefit.max(), benefit.min()):
            shade, name = shades(0.5 + value / reach / 2), f"Net benefit {rough(value)}"
            ax.plot([], [], "o", color=shade, mec=GREY, mew=0.5, label=name)
    legend_below(ax)
    return ax
