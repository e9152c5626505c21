"""The report: one page that needs no other file, beside its figures and tables."""

import base64
import re
from functools import cache
from pathlib import Path

import jinja2

from grovr.core.files import Json, PathLike, plain, write_atomically
from grovr.display import phrases
from grovr.display.table import WRITERS, save_tables
from grovr.fairness import wording as audit_wording
from grovr.io.write import write_table
from grovr.report import (
    advice,
    audit_tables,
    charts,
    checks,
    decision,
    effect_tables,
    equity,
    evidence,
    findings,
    methods,
    money_tables,
    representation,
    rule_tables,
)
from grovr.report.drawing import Chart, save_chart
from grovr.report.exports import flat_tables
from grovr.report.paper import paper_tables
from grovr.report.view import StudyView

PAGE = "report.html"
PIXELS_PER_POINT = 1.45
FILTERS = ("arm_name", "confidence", "count", "listing", "number", "parts", "percent", "points")
WORDS = (advice, checks, decision, equity, evidence, findings, methods, representation)
TABLES = (audit_tables, effect_tables, money_tables, rule_tables)


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("grovr.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        lstrip_blocks=True,
    )
    environment.filters |= {name: getattr(phrases, name) for name in FILTERS}
    environment.globals |= {module.__name__.rpartition(".")[2]: module for module in WORDS + TABLES}
    environment.globals["audit_wording"] = audit_wording
    return environment.get_template(PAGE)


def _image(chart: Chart, folder: PathLike) -> Json:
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
    study = StudyView(plain(results))

    def images(planned: dict[str, Chart]) -> Json:
        drawn = {key: chart for key, chart in planned.items() if not chart.spare}
        for chart in drawn.values():
            save_chart(chart, folder)
        return {key: _image(chart, folder) for key, chart in drawn.items()}

    tables = paper_tables(study)
    page = _template().render(
        study=study,
        results=study.results,
        tables=tables,
        images=images(charts.study_charts(study)),
        images_of={outcome: images(charts.outcome_charts(outcome)) for outcome in study.decided},
    )
    for name, table in flat_tables(study).items():
        write_table(table, Path(folder) / "tables" / f"{name}.csv")
    for ending in WRITERS:
        save_tables(tables, Path(folder) / "tables" / f"tables{ending}")
    with write_atomically(Path(folder) / PAGE) as partial:
        partial.write_text(page, encoding="utf-8")
    return Path(folder) / PAGE
