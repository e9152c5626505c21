"""The figures that only a whole study has, drawn from its results dict."""

from typing import TYPE_CHECKING

import numpy as np

from grovr.core.files import Json
from grovr.data.encoding import moment
from grovr.display.phrases import confidence, number, parts, rough
from grovr.display.plotting import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    VERMILION,
    as_percent,
    axes,
    draw_interval,
    label,
    label_rows,
    legend_below,
    tint,
    zero_line,
)
from grovr.ranking.plots import plot_qini, plot_toc
from grovr.report.findings import BASELINES, helps

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKS = {
    1: (BLUE, "o", "Improves"),
    -1: (VERMILION, "s", "Worsens"),
    0: (GREY, "D", "Not established"),
}


def effect_labels(results: Json) -> list[str]:
    return [
        label(name, 26, 2)
        + "\n(lower is better)" * outcome["lower_is_better"]
        + "\n(poor overlap)" * outcome["overlap"]["poor"]
        for name, outcome in results["outcomes"].items()
    ]


def effects_height(results: Json) -> float:
    labels = effect_labels(results)
    return 0.3 + len(labels) * (0.28 + 0.12 * max((x.count("\n") for x in labels), default=0))


def _interval_key(ax: "Axes", level: float) -> None:
    ax.plot([], [], color=INK, linewidth=2.4, label="95% interval")
    if confidence(level) != "95%":
        ax.plot([], [], color=INK, linewidth=1, label=f"{confidence(level)} interval")


def plot_effects(results: Json, ax: "Axes | None" = None) -> "Axes":
    """The forest plot: each average effect in standard deviations, with both intervals.

    Beside it stand the effect in its own units, and the E-values of the estimate and of the
    adjusted limit nearest zero.
    """
    ax = axes(ax, (8, 1.3 + effects_height(results)))

    def write(cells: list[str], height: float, coordinates: str, weight: str = "normal") -> None:
        for offset, cell in zip((62, 116, 170), cells, strict=True):
            ax.annotate(
                cell,
                (1, height),
                (offset, 0),
                xycoords=("axes fraction", coordinates),
                textcoords="offset points",
                ha="right",
                va="center" if coordinates == "data" else "bottom",
                size=9,
                weight=weight,
            )

    shown = set()
    for row, outcome in enumerate(results["outcomes"].values()):
        kind = 0 if outcome["overlap"]["poor"] else helps(outcome)
        colour, marker, name = MARKS[kind]
        key = "" if kind in shown else name
        draw_interval(ax, row, outcome["ate_sd"], colour, marker=marker, label=key)
        shown.add(kind)
        if row % 2 and len(results["outcomes"]) > 6:
            ax.axhspan(row - 0.5, row + 0.5, color=tint(GREY, 0.07), linewidth=0, zorder=0)
        evalues = (number(outcome["evalue"][key], 2) for key in ("point", "limit"))
        write([parts(outcome["ate"])[0], *evalues], row, "data")
    write(["In own\nunits", "E-value", "E-value\nof limit"], 1, "axes fraction", "bold")
    label_rows(ax, effect_labels(results))
    zero_line(ax)
    ax.set_xlabel("Average effect, in standard deviations")
    _interval_key(ax, results["adjusted_level"])
    legend_below(ax, 4 if len(shown) < 3 else 3)
    return ax


def plot_gains(policy: Json, ax: "Axes | None" = None, *, level: float = 0.95) -> "Axes":
    """A rule's held-out gain over each untargeted alternative. `level` is the adjusted one."""
    ax, names = axes(ax, (5.5, 2.6)), []
    for row, (baseline, name) in enumerate(BASELINES.items()):
        feasible = baseline in policy["baselines"]
        draw_interval(ax, row, policy["gain"][baseline], BLUE if feasible else GREY)
        names.append(label(f"Over {name}", 20) + "\n(over budget)" * (not feasible))
    label_rows(ax, names)
    zero_line(ax)
    ax.set_xlabel("Gain per person")
    _interval_key(ax, level)
    legend_below(ax)
    return ax


def plot_overlap(overlap: Json, ax: "Axes | None" = None) -> "Axes":
    """Each arm's distribution of the chance of treatment."""
    ax, histogram = axes(ax), overlap["histogram"]
    for arm, colour, fill in (("treated", BLUE, True), ("control", ORANGE, False)):
        counts = np.array(histogram[arm], float)
        ax.stairs(
            counts / (counts.sum() or 1),
            histogram["edges"],
            color=tint(colour, 0.55) if fill else colour,
            fill=fill,
            linewidth=0 if fill else 1.6,
            label=arm.capitalize(),
        )
    as_percent(ax.xaxis)
    as_percent(ax.yaxis)
    ax.set(xlim=(0, 1), xlabel="Chance of treatment", ylabel="Share of the arm")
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


def plot_partition(panel: Json, ax: "Axes | None" = None, *, reach: float = 0) -> "Axes":
    """The rule's regions, with cells of rows coloured by their estimated net benefit.

    Panels given one `reach`, the benefit with the deepest colour, share their scale.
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
    named = set()
    for region in sorted(panel["regions"], key=lambda region: -region["action"]):
        treats = bool(region["action"])
        fill = tint(BLUE, 0.22) if treats else tint(GREY, 0.07)
        style: Json = {"color": fill, "lw": 0.5}
        name = "" if treats in named else "Treat" if treats else "Do not treat"
        named.add(treats)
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
