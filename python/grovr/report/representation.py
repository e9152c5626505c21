"""The words and maps of results["representation"]."""

import math
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from grovr.core.files import Json
from grovr.display.phrases import count
from grovr.display.plotting import GREY, axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def findings(results: Json) -> list[Json]:
    """What the searches on all rows selected, each with its printed words."""
    part, labels = results["representation"], results.get("labels", {})
    found = part.get("findings")
    if found is None:  # A study in format 1.
        searches = [(name, search) for name, search in part["discovery"].items() if search]
        found = [{"outcome": name} | m for name, search in searches for m in search["modifiers"]]
    several = len(results["data"].get("arms", ())) > 2
    return [
        finding
        | {
            "effect_on": labels.get(finding["outcome"], finding["outcome"])
            + (f", {finding['arm']}" if several else ""),
            "title": _as_noun(labels.get(finding["name"], finding["name"])),
            "again": _again(finding.get("comes_back"), part.get("seeds", 0)),
        }
        for finding in found
    ]


def _as_noun(title: str) -> str:
    return re.sub('^mentions (?=")', "the mention of ", title.removeprefix("score on "))


def _again(times: int | None, seeds: int) -> str | None:
    return None if times is None else f"{times} of {count(seeds, 'other seed')}"


def describe(results: Json) -> str:
    """What NEXIS certified for each outcome, and whether other dictionaries find it too."""
    certified = [finding for finding in findings(results) if finding["status"] == "certified"]
    lines = [
        f"{found['effect_on']}: NEXIS certifies {found['title']}."
        + f" It comes back with {found['again']}." * bool(found["again"])
        + " Do not rely on it." * (found.get("comes_back") == 0)
        for found in certified
    ]
    if certified and results["spec"].get("test_share"):
        lines.append("That search is of all rows. A rule rests on one of the training rows alone.")
    return "\n".join(lines) or "NEXIS certifies no modifier."


def maps(results: Json) -> Iterator[tuple[str, str, Callable[..., object]]]:
    """Each map's file stem, title and drawing function."""
    sites = (results.get("representation") or {}).get("map")
    if sites and sites["sites"]:
        for number, layer in enumerate([None, *sites["layers"]]):
            yield f"map-{number}", layer or "Sites", partial(plot_sites, sites, layer=layer)


def plot_sites(sites: Json, *, layer: str | None = None, ax: "Axes | None" = None) -> "Axes":
    """Points or grid cells, shaded by a layer's share or else by the number of sites."""
    from matplotlib import colormaps
    from matplotlib.collections import Collection, PolyCollection
    from matplotlib.ticker import MaxNLocator, PercentFormatter

    ax = axes(ax)
    places, size = np.column_stack([sites["longitude"], sites["latitude"]]), sites["cell_degrees"]
    values = np.array(sites["layers"][layer] if layer else sites["sites"], dtype=float)
    marks: Collection
    if size is None:
        order = np.argsort(np.nan_to_num(values))  # Active sites are drawn on top.
        marks, values = ax.scatter(places[order, 0], places[order, 1], 16), values[order]
    else:
        corners = size / 2 * np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
        marks = ax.add_collection(PolyCollection(places[:, None] + corners))
    marks.set(array=values, clim=(0, 1 if layer else values.max()), edgecolor=GREY, linewidth=0.4)
    marks.set_cmap(colormaps["YlGnBu"].with_extremes(bad="#cccccc"))
    ax.autoscale_view()
    # A degree of longitude shrinks away from the equator.
    ax.set_aspect(1 / max(math.cos(math.radians(places[:, 1].mean())), 0.1), "datalim")
    ax.locator_params(nbins=5)
    # The ticks move once the margins are set, so their labels must keep one width.
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_formatter("{x:.2f}")
    ax.set(xlabel="Longitude", ylabel="Latitude")
    if layer or size is not None:
        ticks = {"format": PercentFormatter(1)} if layer else {"ticks": MaxNLocator(integer=True)}
        ax.figure.colorbar(marks, cax=ax.inset_axes((1.03, 0, 0.04, 1)), **ticks)
    return ax
