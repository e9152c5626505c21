"""Which figures a study has, and their SVG and PNG files."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from grovr.core.files import Json, PathLike, write_atomically
from grovr.display.plotting import INK, label
from grovr.fairness.plots import group_rows, plot_groups
from grovr.modifiers.plots import plot_effects as plot_subgroups
from grovr.policy import plots as rule_plots
from grovr.report import plots
from grovr.report.representation import maps
from grovr.report.tables import frontiers
from grovr.rules.plots import plot_tree, tree_size
from grovr.rules.tree import PolicyTree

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
    "svg.fonttype": "none",
    "svg.hashsalt": "grovr",  # The same results give the same bytes.
}
NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_styling = threading.Lock()


@dataclass(frozen=True)
class Chart:
    """A figure to be drawn. `width` is the whole figure's and `height` the axes', in inches."""

    stem: str
    title: str
    draw: Callable[..., object]  # Called with ax=.
    height: float = 2.1
    width: float = 4.5

    def path(self, folder: PathLike, kind: str) -> Path:
        return Path(folder) / "figures" / f"{self.stem}.{kind}"


def outcome_id(results: Json, name: str) -> str:
    """A name for files and links that is safe and unique whatever the outcome is called."""
    words = "-".join(re.findall("[a-z0-9]+", name.lower()))[:40].strip("-")
    return f"{results['spec']['outcomes'].index(name) + 1:02}-{words or 'outcome'}"


def study_charts(results: Json) -> dict[str, Chart]:
    if not results["outcomes"]:
        return {}
    draw, height = partial(plots.plot_effects, results), plots.effects_height(results)
    sites = {stem: Chart(stem, title, show, 2.8) for stem, title, show in maps(results)}
    return {"effects": Chart("effects", "Average effect of treatment", draw, height, 8), **sites}


def _outcome_charts(outcome: Json, level: float) -> Iterator[Chart]:
    overlap = outcome["overlap"]
    if overlap["min"] < overlap["max"]:
        yield Chart("overlap", "overlap", partial(plots.plot_overlap, overlap), 1.5)
    if (nexis := outcome["modifiers"]) and nexis["modifiers"]:
        height = 0.4 + 0.75 * len(nexis["modifiers"])
        yield Chart("modifiers", "effect modifiers", partial(plot_subgroups, nexis), height, 8)
    if not (policy := outcome["policy"]):
        return
    tree = replace(PolicyTree.from_dict(policy["tree"]), actions=("Do not treat", "Treat"))
    width, height = tree_size(tree)
    draw = partial(plot_tree, tree, leaves=policy["leaves"])
    yield Chart("tree", "the rule", draw, height, width + 2 * MARGIN)
    panels = outcome["partition"] or []
    reach = max((abs(cell["benefit"]) for panel in panels for cell in panel["cells"]), default=0)
    for position, panel in enumerate(panels, 1):
        where = f" where {panel['condition']}" * (panel["condition"] != "everyone")
        draw = partial(plots.plot_partition, panel, reach=reach)
        yield Chart(f"partition-{position}", f"who is treated{where}", draw)
    yield Chart("gains", "held-out gain", partial(plots.plot_gains, policy, level=level), 1.4)
    yield Chart("depths", "choice of depth", partial(rule_plots.plot_depths, policy["depths"]), 1.4)
    if variables := policy["stability"]["variables"][: rule_plots.MOST_VARIABLES]:
        draw = partial(rule_plots.plot_stability, policy["stability"])
        yield Chart("stability", "variables used in refits", draw, 0.3 + 0.32 * len(variables))
    ranking = outcome["ranking"] or {}
    if ranking.get("toc"):
        yield Chart(
            "toc", "benefit down the ranking", partial(plots.plot_ranking_benefit, ranking["toc"])
        )
    if ranking.get("qini"):
        yield Chart("qini", "Qini curve", partial(plots.plot_ranking_gain, ranking["qini"]))
    if (audit := outcome["fairness"]) and (rows := group_rows(audit)):
        height = len(rows) * (0.34 if max(len(name) for name, _ in rows) > 20 else 0.24)
        for figure, title in (("share_treated", "treatment by group"), ("gain", "gain by group")):
            draw = partial(plot_groups, audit, figure=figure)
            yield Chart(f"groups-{figure.replace('_', '-')}", title, draw, height)
    for position, frontier in enumerate(frontiers(outcome)):
        if len(rule_plots.distinct_points(frontier)) > 1:
            budget = frontier["kind"] == "budget"
            title = "gain by budget" if budget else "cost of closing the gap"
            yield Chart(f"frontier-{position}", title, partial(rule_plots.plot_frontier, frontier))


def outcome_charts(results: Json, name: str) -> dict[str, Chart]:
    prefix = outcome_id(results, name)
    return {
        c.stem: replace(c, stem=f"{prefix}-{c.stem}", title=f"{name}: {c.title}")
        for c in _outcome_charts(results["outcomes"][name], results["adjusted_level"])
    }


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
