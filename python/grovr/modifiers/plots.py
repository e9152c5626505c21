"""Figures of a NEXIS result, each drawn from its `to_dict()`."""

import math
from typing import TYPE_CHECKING, Any

from grovr.core.files import Json
from grovr.display.plotting import (
    BLUE,
    GREY,
    ORANGE,
    VERMILION,
    axes,
    draw_interval,
    label_rows,
    literal,
    zero_line,
)

if TYPE_CHECKING:
    from matplotlib.axes import Axes

COLOURS = {"certified": BLUE, "candidate": ORANGE, "not selected": "#B5B5B5"}


def _lines(ax: "Axes | None", labels: list[str], title: str, height: float) -> "Axes":
    """Axes with a labelled line for each item, from the top down."""
    ax = axes(ax, (7.2, 1.9 + height * max(len(labels), 1)))
    ax.set_title(title, loc="left")
    label_rows(ax, [literal(label, 36) for label in labels])
    if not labels:
        ax.set_xticks([])
        ax.text(0.5, 0.5, "None found", ha="center", va="center", transform=ax.transAxes)
    return ax


def _legend(ax: "Axes") -> None:
    handles, labels = ax.get_legend_handles_labels()
    if entries := dict(zip(labels, handles, strict=True)):
        place: dict[str, Any] = {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        ax.legend(entries.values(), entries.keys(), frameon=False, fontsize="small", **place)


def _evidence_axis(ax: "Axes") -> None:
    ax.set_xlabel("Evidence, −log₁₀ p")
    ax.set_xlim(left=0)
    if ax.get_xlim()[1] > 40:
        ax.set_xscale("symlog", linthresh=10)
        ax.xaxis.set_major_formatter("{x:g}")
    _legend(ax)


def plot_effects(result: Json, ax: "Axes | None" = None) -> "Axes":
    """The effect inside and outside each selected modifier's subgroup, with 95% intervals."""
    groups = [(found, side) for found in result["modifiers"] for side in ("inside", "outside")]
    labels = [
        f"{found.get('title') or found['name']}: {found[side]['condition']} "
        + ("(too few to show)" if found[side]["n"] is None else f"(n = {found[side]['n']:,})")
        for found, side in groups
    ]
    ax = _lines(ax, labels, "Subgroup effects, estimated after selection", 0.4)
    for line, (modifier, side) in enumerate(groups):
        colour, inside = COLOURS[modifier["status"]], side == "inside"
        label, fill = (modifier["status"], colour) if inside else (None, "white")
        draw_interval(ax, line, modifier[side], colour, markerfacecolor=fill, label=label)
        if inside and line:
            ax.axhline(line - 0.5, color=GREY, linewidth=0.3)
    if groups:
        zero_line(ax)
        ax.set_xlabel("Average effect, with 95% interval")
        _legend(ax)
    return ax


def plot_path(result: Json, ax: "Axes | None" = None) -> "Axes":
    """Each step's evidence beside its gate, and each modifier's weakest evidence."""
    steps = result["path"]
    labels = [f"{step['step']}. {step['action']} {step['name']}" for step in steps]
    ax = _lines(ax, labels, "Search path", 0.4)
    selected = {modifier["name"]: modifier for modifier in result["modifiers"]}
    last_steps = {step["name"]: step for step in steps}
    for line, step in enumerate(steps):
        modifier = selected.get(step["name"]) if last_steps[step["name"]] is step else None
        status = modifier["status"] if modifier else "not selected"
        ax.barh(line, -step["log10_p"], 0.6, color=COLOURS[status], label=status)
        ax.vlines(-math.log10(step["level"]), line - 0.42, line + 0.42, VERMILION, label="gate")
        if modifier:
            weakest = -modifier["certification"]["log10_p"]
            ax.plot(
                weakest, line, "D", color="black", markerfacecolor="white", label="at its weakest"
            )
    if steps:
        _evidence_axis(ax)
    return ax


def plot_screening(result: Json, ax: "Axes | None" = None) -> "Axes":
    """The candidates that look strongest alone, coloured by what NEXIS made of them."""
    screening = result["screening"]
    strongest = sorted(screening["strongest"], key=lambda found: found["log10_p"])
    title = f"Marginal screening beside NEXIS, which certifies {len(result['certified'])}"
    ax = _lines(ax, [found["name"] for found in strongest], title, 0.22)
    statuses = {modifier["name"]: modifier["status"] for modifier in result["modifiers"]}
    for line, found in enumerate(strongest):
        status = statuses.get(found["name"], "not selected")
        ax.barh(line, -found["log10_p"], 0.7, color=COLOURS[status], label=status)
    baselines = {"uncorrected": ":", "fdr": "--", "bonferroni": "-"}
    for name, style in baselines.items() if strongest else []:
        label = f"{'FDR' if name == 'fdr' else name.title()} selects {screening['counts'][name]:,}"
        ax.axvline(-math.log10(screening["levels"][name]), color=VERMILION, ls=style, label=label)
    if strongest:
        _evidence_axis(ax)
    return ax
