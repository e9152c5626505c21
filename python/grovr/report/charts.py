"""Which figures a study has."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.display.phrases import direction, listing
from grovr.display.plotting import axes, label
from grovr.fairness.plots import group_rows, plot_groups
from grovr.modifiers.plots import plot_effects as plot_modifiers
from grovr.policy import plots as policy_plots
from grovr.report import effect_plots, rule_plots
from grovr.report.decision import comparisons
from grovr.report.drawing import MARGIN, Chart, Draw
from grovr.report.representation import maps
from grovr.report.view import OutcomeView, StudyView
from grovr.rules.plots import plot_tree, tree_size

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def study_charts(study: StudyView) -> dict[str, Chart]:
    charts = []
    if study.outcomes:
        draw, height = partial(effect_plots.draw_effects, study), effect_plots.effects_height(study)
        charts.append(Chart("effects", "Average effect of treatment", draw, height, 8))
        charts += [Chart(stem, title, show, 2.8) for stem, title, show in maps(study.results)]
    if rows := effect_plots.balance_rows(study):
        draw = partial(effect_plots.draw_balance, study)
        charts.append(Chart("balance", "How alike the arms are", draw, 0.2 + 0.19 * len(rows), 5))
    return {chart.stem: chart for chart in charts}


def _in_units(outcome: OutcomeView, side: str, draw: Draw) -> Draw:
    """The same drawing, with the outcome's unit on its "x" or "y" axis."""

    def labelled(ax: "Axes") -> None:
        draw(ax=ax)
        axis = ax.xaxis if side == "x" else ax.yaxis
        # The legend is already placed, under one line.
        gap = " " if side == "x" else "\n"
        axis.set_label_text(f"{axis.get_label_text()},{gap}{label(outcome.unit, 26, 1)}")

    return labelled if outcome.unit else draw


def _effect_charts(outcome: OutcomeView) -> Iterator[Chart]:
    study = outcome.study
    draw = partial(effect_plots.draw_effects, study, only=outcome)
    yield Chart(
        "effect", "average effect", draw, effect_plots.effects_height(study, outcome), 8, True
    )
    if (overlap := outcome["overlap"])["min"] < overlap["max"]:
        first = next(o for o in study.outcomes if o["overlap"]["histogram"] == overlap["histogram"])
        draw = partial(effect_plots.plot_overlap, overlap)
        yield Chart("overlap", "overlap", draw, 1.5, spare=first is not outcome)
    if outcome.saved.get("curves"):
        yield Chart("curves", "survival by arm", partial(effect_plots.draw_curves, outcome), 2.4)
    if outcome["subgroups"]:
        height = 0.22 * len(effect_plots.subgroup_rows(outcome))
        yield Chart(
            "subgroups", "subgroups", partial(effect_plots.draw_subgroups, outcome), height, 8
        )


def _rule_charts(outcome: OutcomeView, policy: Json) -> Iterator[Chart]:
    """The rule and its worth."""
    width, height = tree_size(outcome.tree)
    title = "the rule" if outcome.verdict == "target" else "a rule that is not recommended"
    title += f" (benefits in {outcome.unit})" * bool(outcome.unit)
    draw: Draw = partial(plot_tree, outcome.tree, leaves=policy["leaves"])
    yield Chart("tree", title, draw, height, width + 2 * MARGIN, spare=not outcome.tree.depth)
    draw = _in_units(outcome, "x", partial(rule_plots.plot_gains, policy))
    height = 0.5 * len(comparisons(policy))
    yield Chart("gains", "judged gain", draw, height, spare=not outcome.tree.depth)


def _detail_charts(outcome: OutcomeView, policy: Json) -> Iterator[Chart]:
    """What matters only if the rule is to be used."""
    panels = outcome["partition"] or []
    reach = max((abs(cell["benefit"]) for panel in panels for cell in panel["cells"]), default=0)
    # The colours are the forest's, which cannot vary with a column that it never saw.
    sides = (panel[side] for panel in outcome.saved["partition"] or () for side in "xy")
    unseen = any(side and side["name"] not in outcome.study.spec["covariates"] for side in sides)
    for position, panel in enumerate(panels, 1):
        where = f" where {panel['condition']}" * (panel["condition"] != "everyone")
        draw: Draw = partial(
            rule_plots.plot_partition, panel, reach=reach, actions=outcome.tree.actions
        )
        where += f" (benefits in {outcome.unit})" * bool(outcome.unit)
        yield Chart(f"partition-{position}", f"who is treated{where}", draw, spare=unseen)
    draw = _in_units(outcome, "x", partial(policy_plots.plot_depths, policy["depths"]))
    yield Chart("depths", "choice of depth", draw, 1.4, spare=True)
    if variables := policy["stability"]["variables"][: policy_plots.MOST_VARIABLES]:
        draw = partial(policy_plots.plot_stability, policy["stability"])
        yield Chart("stability", "variables used in refits", draw, 0.3 + 0.32 * len(variables))
    ranking = outcome["ranking"] or {}
    if ranking.get("toc"):
        draw = _in_units(outcome, "y", partial(rule_plots.plot_ranking_benefit, ranking["toc"]))
        yield Chart("toc", "benefit down the ranking", draw, spare=bool(ranking["qini"]))
    if ranking.get("qini"):
        draw = _in_units(outcome, "y", partial(rule_plots.plot_ranking_gain, ranking["qini"]))
        yield Chart("qini", "Qini curve", draw)
    if (audit := outcome["fairness"]) and (rows := group_rows(audit)):
        height = len(rows) * (0.34 if max(len(name) for name, _ in rows) > 20 else 0.24)
        for figure, title in (("share_treated", "treatment by group"), ("gain", "gain by group")):
            draw = partial(plot_groups, audit, figure=figure)
            draw = _in_units(outcome, "x", draw) if figure == "gain" else draw
            yield Chart(f"groups-{figure.replace('_', '-')}", title, draw, height)
    for position, frontier in enumerate(outcome.frontiers):
        if len(policy_plots.distinct_points(frontier)) > 1:
            budget = frontier["kind"] == "budget"
            title = "gain by budget" if budget else "cost of closing the gap"
            draw = _in_units(outcome, "y", partial(policy_plots.plot_frontier, frontier))
            spare = not budget and not _has_gap(audit, frontier["attribute"])
            yield Chart(f"frontier-{position}", title, draw, spare=spare)


def _has_gap(audit: Json | None, name: str) -> bool:
    attributes = [a for a in audit["attributes"] if a["name"] == name] if audit else []
    return any(direction(group.get("share_gap")) for a in attributes for group in a["groups"])


def outcome_charts(outcome: OutcomeView) -> dict[str, Chart]:
    charts = [] if outcome.is_overall else list(_effect_charts(outcome))
    for position, search in enumerate(outcome.searches.values()):
        if found := search["modifiers"]:
            stem = "modifiers" + f"-{position + 1}" * bool(position)
            draw = _in_units(outcome, "x", partial(plot_modifiers, search))
            charts.append(Chart(stem, "effect modifiers", draw, 0.4 + 0.75 * len(found), 8))
    if policy := outcome.policy:
        charts += _rule_charts(outcome, policy)
        unused = outcome.verdict != "target"
        charts += [replace(c, spare=c.spare or unused) for c in _detail_charts(outcome, policy)]
    column = outcome.study.label(outcome.name)
    every = outcome.study.made.get("every_figure", False)
    return {
        chart.stem: replace(
            chart,
            stem=f"{outcome.id}-{chart.stem}",
            title=f"{column if chart.stem == 'curves' else outcome.label}: {chart.title}",
            spare=chart.spare and not (every and chart.stem != "effect"),
        )
        for chart in charts
    }


def plot(
    results: Json, outcome: str | None = None, figure: str | None = None, ax: "Axes | None" = None
) -> "Axes":
    """One of a study's figures, by its name, in your own matplotlib style.

    By default it is the forest plot of all outcomes. For one `outcome` it is the rule, if that is
    recommended, and otherwise the average effect.
    """
    study = StudyView(plain(results))
    if outcome is None:
        charts, usual = study_charts(study), "effects"
    else:
        chosen = study.outcome(outcome)
        charts = outcome_charts(chosen)
        usual = "tree" if chosen.verdict == "target" or chosen.is_overall else "effect"
    if (chart := charts.get(figure or usual)) is None:
        hint = " Name an outcome for its own figures." * (outcome is None)
        whose = "The study" if outcome is None else f"Outcome {outcome!r}"
        others = listing(map(repr, charts)) or "none"
        raise InputError(f"{whose} has no figure {figure or usual!r}. It has {others}.{hint}")
    ax = axes(ax, (chart.width + 0.7, chart.height + 1.4))
    chart.draw(ax=ax)
    if outcome is not None:
        ax.set_title(label(chart.title, 60, 2), loc="left")
    return ax
