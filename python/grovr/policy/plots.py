"""What a rule's depth, stability and caps are worth, drawn from plain dicts."""

from typing import TYPE_CHECKING

import numpy as np

from grovr.core.files import Json
from grovr.display.phrases import confidence, decimals
from grovr.display.plotting import (
    BLUE,
    GREY,
    INK,
    ORANGE,
    SKY,
    as_percent,
    axes,
    draw_interval,
    label,
    label_rows,
    legend_below,
    zero_line,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_VARIABLES = 8


def plot_depths(depths: Json, ax: "Axes | None" = None) -> "Axes":
    """Each depth's judged gain. Older studies also have the cross-validated gain that chose."""
    ax, trees = axes(ax, (5.5, 2.4)), depths["trees"]
    for row, tree in enumerate(trees):
        held_out, validated = ("Held out, 95% interval", "Cross-validated") if not row else ("", "")
        if tree["gain"]["estimate"] is not None:
            draw_interval(ax, row - 0.1, tree["gain"], label=held_out)
        if tree.get("cv_gain") is not None:
            ax.plot(tree["cv_gain"], row + 0.2, "D", color=ORANGE, markersize=5, label=validated)
    names = [f"Depth {t['depth']}" + "\n(chosen)" * (t["depth"] == depths["chosen"]) for t in trees]
    label_rows(ax, names)
    zero_line(ax)
    ax.set_xlabel("Gain per person over treating no one")
    legend_below(ax)
    return ax


def plot_stability(stability: Json, ax: "Axes | None" = None) -> "Axes":
    """How often refits on other splits use each variable, and at what thresholds."""
    ax, variables = axes(ax, (5.5, 3.4)), stability["variables"][:MOST_VARIABLES]
    rows = range(len(variables))
    ax.barh(rows, [v["root"] for v in variables], 0.6, color=BLUE, label="First split", zorder=2)
    ax.barh(rows, [v["used"] for v in variables], 0.6, color=SKY, label="Later split")
    for row, variable in enumerate(variables):
        if spread := variable["thresholds"]:
            low, high = spread["p05"], spread["p95"]
            ends = (round(x, decimals(high - low)) if high > low else x for x in (low, high))
            shown = dict.fromkeys(f"{x:.9g}" for x in ends)
            inside = variable["used"] > 0.55
            ax.annotate(
                f"at {' to '.join(shown)}",
                (variable["used"], row),
                (-4 if inside else 4, 0),
                textcoords="offset points",
                ha="right" if inside else "left",
                va="center",
                size="small",
                color=INK,
                bbox={"boxstyle": "round,pad=0.12", "fc": "white", "ec": "none"},
            )
    label_rows(ax, [label(v["feature"], 20, 2) for v in variables])
    as_percent(ax.xaxis)
    ax.set(xlim=(0, 1), xlabel=f"Share of {stability['refits']:,} refits")
    if variables:
        legend_below(ax)
    else:
        ax.text(0.5, 0, "No refit made a split", ha="center", va="center")
    return ax


def distinct_points(frontier: Json) -> list[Json]:
    """The frontier without the caps that only repeat a tighter cap's rule, or the given one."""
    *capped, own = frontier["points"]
    first = {point["rule"]: point for point in capped[::-1] if point["rule"] != own["rule"]}
    return [*sorted(first.values(), key=lambda point: point["cap"]), own]


def plot_frontier(frontier: Json, ax: "Axes | None" = None) -> "Axes":
    """Each capped rule's held-out gain, against the share or gap that it has on those rows."""
    ax, budget = axes(ax), frontier["kind"] == "budget"
    money = frontier.get("unit") == "money"
    across = "spend" if money else "share_treated" if budget else "gap"
    for own, name, colour, marker in (
        (False, "Best rule under a cap", BLUE, "o"),
        (True, "This rule", ORANGE, "D"),
    ):
        if points := [
            point for point in distinct_points(frontier) if (point["cap"] is None) == own
        ]:
            x = np.array([point[across] for point in points], float)
            y, low, high = (
                np.array([point["gain"][key] for point in points], float)
                for key in ("estimate", "ci_low", "ci_high")
            )
            ax.vlines(x, low, high, color=colour, linewidth=1.2)
            ax.plot(x, y, marker, color=colour, markersize=5.5, label=name)
    ax.axhline(0, color=GREY, linewidth=0.8, zorder=1)
    right = max(ax.get_xlim()[1], 0.05)
    ax.set_xlim(-0.03 * right, right)
    ax.locator_params(nbins=5)
    if not money:
        as_percent(ax.xaxis)
    spent = "Spending for each person" if money else "Share treated"
    between = f"Gap in share treated by {label(frontier['attribute'], 45, 1)}"
    ax.set(xlabel=spent if budget else between, ylabel="Gain over treating no one")
    legend_below(ax)
    return ax


def plot_evaluation(evaluation: Json, ax: "Axes | None" = None) -> "Axes":
    """Each allocation's gain over no one, and the part of it that comes from whom it picks."""
    policies = evaluation["policies"]
    ax = axes(ax, (6.4, 1.6 + 0.55 * len(policies)))
    for row, figures in enumerate(policies.values()):
        for shift, over, name, colour in (
            (-0.13, "treat_none", "Over treating no one", BLUE),
            (0.13, "random", "Over the same share at random", ORANGE),
        ):
            draw_interval(ax, row + shift, figures["gain"][over], colour, label=name * (not row))
    label_rows(ax, [label(name, 24, 2) for name in policies])
    zero_line(ax)
    ax.set_xlabel(f"Gain per person, with {confidence(evaluation['level'])} intervals")
    legend_below(ax)
    return ax
