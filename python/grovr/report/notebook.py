"""A study as a notebook shows it."""

from html import escape

from grovr.core.files import Json, plain
from grovr.report import checks, effect_tables, findings, rule_tables
from grovr.report.advice import advice, overview
from grovr.report.view import StudyView


def notebook_html(results: Json) -> str:
    """The decisions, what must be read with them, and the average effects."""
    study = StudyView(plain(results))
    said = " ".join(filter(None, [findings.setting(study), overview(study)]))
    cautions = [f"{each.first.label}: {text}" for each in advice(study) for text in each.cautions]
    cautions += [f"{study.label(name)} failed: {why}" for name, why in results["failures"].items()]
    items = "".join(f"<li>{escape(text)}</li>" for text in cautions + checks.warnings_of(study))
    decisions, effects = (
        table._repr_html_() if table else ""
        for table in (rule_tables.decisions(study), effect_tables.effects(study))
    )
    return (
        f'<div class="tex2jax_ignore mathjax_ignore"><h4>{escape(study.title)}</h4>'
        f"<p>{escape(said)}</p>{decisions}<ul>{items}</ul>{effects}</div>"
    )
