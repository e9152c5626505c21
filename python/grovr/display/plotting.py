"""The palette, axes and marks that every figure is made of."""

import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.display.phrases import Figure, confidence, known

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis

# Okabe and Ito's colours, which stay distinct under colour blindness.
BLUE, ORANGE, GREEN, VERMILION = "#0072B2", "#E69F00", "#009E73", "#D55E00"
SKY, PURPLE, YELLOW, GREY = "#56B4E9", "#CC79A7", "#F0E442", "#6B6B6B"
INK, PALE = "#1d242b", "#c4c9ce"
PALETTE = (BLUE, ORANGE, GREEN, VERMILION, SKY, PURPLE, YELLOW, GREY)


def axes(ax: "Axes | None", size: tuple[float, float] = (6.4, 4.0)) -> "Axes":
    """The caller's axes, or new ones, without the top and right frame."""
    if ax is None:
        from matplotlib import pyplot

        _, ax = pyplot.subplots(figsize=size, layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def literal(text: object, width: int | None = None) -> str:
    """A user's text as a label: wrapped, and never read as mathematics."""
    label = str(text) if width is None else textwrap.fill(str(text), width)
    return label.replace("$", r"\$")


def label(text: object, width: int, lines: int = 3) -> str:
    """A user's text in at most so many lines. A longer one keeps its start and its end."""
    words, room = str(text), (width - 2) * lines
    if len(words) > room:
        words = f"{words[: room - room // 3]}…{words[1 - room // 3 :]}"
    # A legend would leave out a label that starts with an underscore.
    return "\u200b" * words.startswith("_") + literal(words, width)


def tint(colour: str, strength: float) -> tuple[float, float, float]:
    red, green, blue = (1 - strength * (1 - byte / 255) for byte in bytes.fromhex(colour[1:]))
    return red, green, blue


def arm_colour(position: int) -> str:
    """Grey for the control, and a colour for each other arm."""
    return PALETTE[(position - 1) % (len(PALETTE) - 1)] if position else GREY


def label_rows(ax: "Axes", labels: Sequence[str]) -> None:
    """Name rows 0, 1, … from the top."""
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(max(len(labels), 1) - 0.5, -0.5)
    ax.tick_params(axis="y", length=0)
    ax.spines["left"].set_visible(False)
    ax.locator_params(axis="x", nbins=5)


def draw_interval(
    ax: "Axes", row: float, figure: Figure, colour: str = BLUE, **marker: Any
) -> None:
    """A point with its interval, and more thinly its adjusted interval if it has one."""
    for kind, width in (("adjusted", 1.0), ("ci", 2.4)):
        limits = [figure.get(f"{kind}_{end}") for end in ("low", "high")]
        if all(map(known, limits)):
            ax.plot(np.array(limits), [row, row], color=colour, lw=width, solid_capstyle="butt")
    style: dict[str, Any] = {"marker": "o", "markersize": 6, "linestyle": ""} | marker
    ax.plot(np.array([figure["estimate"]], float), [row], color=colour, **style)


def interval_key(ax: "Axes", level: float) -> None:
    """Entries for the legend, for the two lines that `draw_interval` draws."""
    ax.plot([], [], color=INK, linewidth=2.4, label="95% interval")
    if confidence(level) != "95%":
        ax.plot([], [], color=INK, linewidth=1, label=f"{confidence(level)} interval")


def as_percent(axis: "Axis") -> None:
    from matplotlib.ticker import MaxNLocator

    axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
    axis.set_major_formatter(lambda share, _: confidence(share))


def zero_line(ax: "Axes") -> None:
    ax.axvline(0, color=GREY, linewidth=0.8, zorder=1)


def legend_below(ax: "Axes", columns: int = 2) -> None:
    from matplotlib.transforms import offset_copy

    drop = 32 + 12 * ax.get_xlabel().count("\n")
    under_label = offset_copy(ax.transAxes, ax.get_figure(), y=-drop, units="points")  # type: ignore[arg-type]
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=under_label,
        ncols=columns,
        frameon=False,
        fontsize="small",
        borderaxespad=0,
        handletextpad=0.6,
        columnspacing=1.2,
    )
