"""A figure's SVG and PNG files, in the report's own style."""

import io
import re
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.core.files import PathLike, write_atomically
from grovr.display.plotting import INK, label

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI, MARGIN = 150, 0.08
STYLE: dict[str, Any] = {
    "font.size": 9.5,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": "#8a9199",
    "axes.titley": 1.0,
    "axes.formatter.useoffset": False,
    "xtick.color": "#8a9199",
    "ytick.color": "#8a9199",
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "text.hinting": "none",  # Hinting is slow, and makes the PNG and the SVG measure differently.
    "svg.fonttype": "none",
    "svg.hashsalt": "grovr",  # The same results give the same bytes.
}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_styling = threading.Lock()

type Draw = Callable[..., Any]  # Called with ax=.


@dataclass(frozen=True)
class Chart:
    """A figure to be drawn. `width` is the whole figure's and `height` the axes', in inches.

    A `spare` figure is drawn only when it is asked for by name.
    """

    stem: str
    title: str
    draw: Draw
    height: float = 2.1
    width: float = 4.5
    spare: bool = False

    def path(self, folder: PathLike, kind: str) -> Path:
        return Path(folder) / "figures" / f"{self.stem}.{kind}"


def _lay_out(chart: Chart) -> "Figure":
    """Draw the chart, measure its labels once, and give them the margins that they need."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure = Figure((chart.width, chart.height), dpi=DPI)
    FigureCanvasAgg(figure)
    ax = figure.add_axes((0, 0, 1, 1))
    chart.draw(ax=ax)
    title = label(chart.title, int(10 * chart.width), 2)
    title_height = 0.12 + 0.19 * len(title.splitlines())
    outer, inner = ax.get_tightbbox(for_layout_only=True) or ax.bbox, ax.bbox
    left, bottom, right, top = MARGIN + abs(np.subtract(outer.extents, inner.extents)) / DPI
    across = max(chart.width - left - right, 2)
    width, height = left + across + right, bottom + chart.height + top + title_height
    figure.set_size_inches(width, height)
    ax.set_position((left / width, bottom / height, across / width, chart.height / height))
    figure.text(MARGIN / width, 1 - MARGIN / height, title, va="top", weight="bold", size=10)
    return figure


def save_chart(chart: Chart, folder: PathLike) -> None:
    import matplotlib.style

    # The page and the SVG hold text as text, so only a PNG can lack a script's letters.
    # catch_warnings would disturb other threads; this filter matches only this module's calls.
    missing_letters = "Glyph .* missing|Matplotlib currently does not support"
    warnings.filterwarnings("ignore", missing_letters, module=re.escape(__name__))
    # Matplotlib's settings are global. They are put back, and the user's do not reach the report.
    with _styling, matplotlib.style.context(["default", STYLE]):
        figure, svg = _lay_out(chart), io.StringIO()
        with write_atomically(chart.path(folder, "png")) as png:
            figure.savefig(png, pil_kwargs={"compress_level": 3})
        figure.savefig(svg, format="svg", metadata=dict.fromkeys(["Date", "Creator", "Type"]))
    with write_atomically(chart.path(folder, "svg")) as file:
        file.write_text(NOT_XML.sub(" ", svg.getvalue()), encoding="utf-8")
