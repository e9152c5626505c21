"""The report: one page that needs no other file, beside its figures and tables."""

import base64
import re
from functools import cache
from pathlib import Path

import jinja2

from grovr.core.files import Json, PathLike, plain, write_atomically
from grovr.display import phrases
from grovr.fairness import wording as audit_wording
from grovr.io.write import write_table
from grovr.policy.plots import distinct_points
from grovr.report import charts, findings, methods
from grovr.report.tables import frontiers, tables

PAGE = "report.html"
PIXELS_PER_POINT = 1.45
FILTERS = ("confidence", "count", "instruction", "listing", "number", "parts", "percent", "points")


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grovr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(phrases, name) for name in FILTERS}
    environment.globals |= {
        "findings": findings,
        "methods": methods,
        "audit_wording": audit_wording,
        "frontiers": frontiers,
        "distinct_points": distinct_points,
    }
    return environment.get_template(PAGE)


def _image(chart: charts.Chart, folder: PathLike) -> Json:
    """The SVG as an image, in which a browser runs no script and fetches nothing."""
    svg = chart.path(folder, "svg").read_bytes()
    width, height = (float(size) for size in re.findall(rb'([\d.]+)pt"', svg)[:2])
    return {
        "source": f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}",
        "title": chart.title,
        "width": round(width * PIXELS_PER_POINT),
        "height": round(height * PIXELS_PER_POINT),
    }


def write_report(results: Json, folder: PathLike) -> Path:
    """Write report.html, figures/ and tables/ in `folder`, and return the page's path."""
    results = plain(results)

    def images(planned: dict[str, charts.Chart]) -> Json:
        for chart in planned.values():
            charts.save_chart(chart, folder)
        return {key: _image(chart, folder) for key, chart in planned.items()}

    sections = [
        {
            "name": name,
            "id": f"outcome-{charts.outcome_id(results, name)}",
            "outcome": outcome,
            "images": images(charts.outcome_charts(results, name)),
        }
        for name, outcome in results["outcomes"].items()
    ]
    page = _template().render(
        results=results, sections=sections, images=images(charts.study_charts(results))
    )
    for name, table in tables(results).items():
        write_table(table, Path(folder) / "tables" / f"{name}.csv")
    with write_atomically(Path(folder) / PAGE) as partial:
        partial.write_text(page, encoding="utf-8")
    return Path(folder) / PAGE
