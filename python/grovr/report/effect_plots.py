"""The figures of the average effects, and of whether the arms can be compared."""

from typing import TYPE_CHECKING

import numpy as np

from grovr.core.files import Json
from grovr.display.phrases import apart, interval, known, parts, with_unit
from grovr.display.plotting import (
    BLUE,
    GREY,
    INK,
    ORANGE,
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
from grovr.report.checks import NOTABLE
from grovr.report.view import POINTS, OutcomeView, StudyView, trusted

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKS = {
    1: (BLUE, "o", "Improves"),
    -1: (VERMILION, "s", "Worsens"),
    0: (GREY, "D", "Not established"),
}
MOST_BALANCED = 20


def _beside(ax: "Axes", row: float | None, cells: dict[int, str]) -> None:
    """Write cells that end so many points right of the axes. Without a row they are headings."""
    for offset, cell in cells.items():
        ax.annotate(
            cell,
            (1, 1 if row is None else row),
            (offset, 0),
            xycoords=("axes fraction", "axes fraction" if row is None else "data"),
            textcoords="offset points",
            ha="right",
            va="bottom" if row is None else "center",
            size=9,
            weight="bold" if row is None else "normal",
        )


def _effect_rows(study: StudyView, only: OutcomeView | None) -> list[tuple[str, OutcomeView, Json]]:
    return [
        (
            label(
                outcome.label + f": {study.arm(name)}" * study.several_arms,
                32,
                2 + study.several_arms,
            )
            + "\n(lower is better)" * outcome["lower_is_better"]
            + "\n(poor overlap)" * arm["overlap"]["poor"]
            + "\n(adjustment failed)" * arm["adjustment"]["failed"],
            outcome,
            arm,
        )
        for outcome in ([only] if only else study.outcomes)
        for name, arm in outcome["by_arm"].items()
    ]


def effects_height(study: StudyView, only: OutcomeView | None = None) -> float:
    lines = [name.count("\n") for name, *_ in _effect_rows(study, only)]
    return 0.3 + len(lines) * (0.28 + 0.13 * max(lines, default=0))


def draw_effects(
    study: StudyView, ax: "Axes | None" = None, only: OutcomeView | None = None
) -> "Axes":
    ax, rows = axes(ax, (8, 1.3 + effects_height(study, only))), _effect_rows(study, only)
    shown, offsets = set(), (72, 126, 180) if study.needs_evalues else (72,)
    for row, (_, outcome, arm) in enumerate(rows):
        kind = outcome.helps(arm["ate"]) * trusted(arm)
        colour, marker, name = MARKS[kind]
        draw_interval(
            ax, row, arm["ate_sd"], colour, marker=marker, label=name * (kind not in shown)
        )
        shown.add(kind)
        if row % 2 and len(rows) > 6:
            ax.axhspan(row - 0.5, row + 0.5, color=tint(GREY, 0.07), linewidth=0, zorder=0)
        unit = "points" if outcome.unit == POINTS else outcome.unit
        own = with_unit(parts(arm["ate"])[0], unit if len(unit or "") <= 6 else None)
        evalues = (apart(arm["evalue"][key], 2, 1) for key in ("point", "limit"))
        _beside(ax, row, dict(zip(offsets, (label(own, 30, 1), *evalues), strict=False)))
    _beside(
        ax,
        None,
        dict(zip(offsets, ("In own\nunits", "E-value", "E-value\nof limit"), strict=False)),
    )
    label_rows(ax, [name for name, *_ in rows])
    zero_line(ax)
    ax.set_xlabel("Average effect, in standard deviations")
    interval_key(ax, study.level)
    legend_below(ax, 4 if len(shown) < 3 else 3)
    return ax


def plot_effects(results: Json, ax: "Axes | None" = None) -> "Axes":
    """The forest plot: each average effect in standard deviations, with both intervals.

    Beside it stands the effect in its own units. Unless the study is a declared trial, so do the
    E-values of the estimate and of the adjusted limit nearest zero.
    """
    return draw_effects(StudyView(results), ax)


def subgroup_rows(outcome: OutcomeView) -> list[tuple[str, str | None, Json | None]]:
    """Each row's words, arm and effect. A column's name has neither."""
    study, rows = outcome.study, list[tuple[str, str | None, Json | None]]()
    for column, found in outcome["subgroups"].items():
        for name, arm in found["by_arm"].items():
            rows.append(
                (study.label(column) + f": {study.arm(name)}" * study.several_arms, None, None)
            )
            rows += [(group, name, effect) for group, effect in arm["groups"].items()]
    return rows


def draw_subgroups(outcome: OutcomeView, ax: "Axes | None" = None) -> "Axes":
    """A forest plot of the groups' effects, each beside a mark at its arm's average effect."""
    rows = subgroup_rows(outcome)
    ax = axes(ax, (8, 1.3 + 0.26 * len(rows)))
    label_rows(ax, [label(name, 36, 1) for name, *_ in rows])
    averages = []
    for row, ((_, arm, effect), tick) in enumerate(zip(rows, ax.get_yticklabels(), strict=False)):
        if arm is None or effect is None:
            tick.set_fontweight("bold")
            continue
        draw_interval(ax, row, effect, arm_colour(outcome.study.arms.index(arm)))
        _beside(ax, row, {150: interval(effect), 195: f"{effect['n']:,}"})
        averages.append((outcome["by_arm"][arm]["ate"]["estimate"], row - 0.5, row + 0.5))
    average, top, bottom = np.reshape(averages, (-1, 3)).T
    ax.vlines(average, top, bottom, INK, "dashed", label="Average effect", lw=1, zorder=1)
    _beside(ax, None, {150: "Effect (95% interval)", 195: "Rows"})
    zero_line(ax)
    ax.set_xlabel(label(f"Effect on {outcome.caption}", 50, 2))
    legend_below(ax)
    return ax


def balance_rows(study: StudyView) -> list[tuple[str, float, float]]:
    """The covariates that differ most, each with its largest difference before and after."""
    worst: dict[str, tuple[float, float]] = {}
    for row in study.results["balance"]:
        if known(row["before"]) and known(row["after"]):
            before, after = worst.get(name := study.trait(row), (0.0, 0.0))
            worst[name] = max(before, abs(row["before"])), max(after, abs(row["after"]))
    kept = sorted(worst, key=lambda name: -max(worst[name]))[:MOST_BALANCED]
    return sorted(((name, *worst[name]) for name in kept), key=lambda row: -row[1])


def draw_balance(study: StudyView, ax: "Axes | None" = None) -> "Axes":
    names, before, after = zip(*balance_rows(study), strict=True)
    ax, rows = axes(ax, (6, 1.2 + 0.22 * len(names))), range(len(names))
    ax.hlines(rows, before, after, color=tint(GREY, 0.4), linewidth=1)
    ax.plot(before, rows, "o", color=ORANGE, mfc="white", markersize=8, label="Before weighting")
    ax.plot(after, rows, "o", color=BLUE, markersize=4.5, label="After")
    ax.axvline(NOTABLE, color=GREY, linestyle="dashed", linewidth=0.8, zorder=1)
    label_rows(ax, [label(name, 30, 1) for name in names])
    ax.set_xlim(-0.03 * (right := 1.08 * max(*before, *after, NOTABLE)), right)
    ax.set_xlabel("Difference between arms, in SDs")
    legend_below(ax)
    return ax


def draw_curves(outcome: OutcomeView, ax: "Axes | None" = None) -> "Axes":
    """Each arm's adjusted share without the event, with its pointwise 95% band."""
    ax, study, curves = axes(ax), outcome.study, outcome["curves"]
    for position, (arm, curve) in enumerate(curves["arms"].items()):
        colour, name = arm_colour(position), label(study.arm(arm), 24, 1)
        if len(curves["arms"]) <= 4:
            ax.fill_between(
                curves["times"], curve["low"], curve["high"], color=colour, alpha=0.13, lw=0
            )
        ax.plot(curves["times"], curve["survival"], color=colour, label=name)
    as_percent(ax.yaxis)
    ax.locator_params("x", nbins=5)
    ax.set(xlim=(0, curves["times"][-1]), ylabel="Share without the event")
    ax.set_xlabel(label(study.caption(outcome.name), 50, 2))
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
