"""The formatted tables of a rule's audit."""

from collections.abc import Iterator

from grovr.core.files import Json
from grovr.display.phrases import confidence, interval, number, percent
from grovr.display.table import Table
from grovr.report.view import OutcomeView

GAPS = {
    "gap_none": "No treatment",
    "gap_current": "Under {current}",
    "gap_rule": "This rule",
    "gap_change": "Change from none",
    "gap_change_current": "Change from {current}",
}
NOTE = "A star marks a group in doubt, and a dash a figure that is withheld or does not apply."


def _group(attribute: Json, group: Json) -> str:
    reference = " (reference)" * (group["group"] == attribute["reference"])
    return f"{group['group']}{' *' * bool(group['flags'])}{reference}"


def _treatment(outcome: OutcomeView, attributes: list[Json], *, named: bool) -> Table:
    audit, study = outcome["fairness"], outcome.study
    figures = {"benefit": "Benefit if all treated", "gain": "Gain", "forgone": "Gain forgone"}
    if "gain_over_current" in audit["overall"]:
        figures["gain_over_current"] = f"Gain over {study.current}"
    if named:
        del figures["benefit"]
    rows = [
        [
            f"{attribute['name']}: " * named + _group(attribute, group),
            number(group["n"], 0),
            interval(group["share_treated"], scale=100),
            interval(group.get("share_gap"), scale=100),
            *[interval(group.get("share_ratio"), null=1)] * (not named),
            *(interval(group.get(key)) for key in figures),
        ]
        for attribute in attributes
        for group in attribute["groups"]
    ]
    header = [
        "Group",
        "Rows",
        "Treated, %",
        "Gap, points",
        *["Ratio"] * (not named),
        *figures.values(),
    ]
    note = (
        f"Shares are of people{study.weighting}. Intervals hold across an attribute's groups at "
        f"once, at {confidence(audit['level'])}. {NOTE}"
    )
    return Table("Treatment and gains by group", header, rows, note)


def fairness(outcome: OutcomeView) -> Table | None:
    if not outcome["fairness"]:
        return None
    single = [a for a in outcome["fairness"]["attributes"] if len(a["columns"]) == 1]
    return _treatment(outcome, single, named=True)


def every_figure(outcome: OutcomeView, attribute: Json) -> Iterator[Table]:
    yield _treatment(outcome, [attribute], named=False)
    groups = attribute["groups"]
    compared = [group for group in groups if "gap_change" in group]
    if keys := [key for key in GAPS if compared and key in compared[0]]:
        header = ["Group", *(GAPS[key].format(current=outcome.study.current) for key in keys)]
        rows = [[_group(attribute, g), *(interval(g.get(key)) for key in keys)] for g in compared]
        yield Table(f"Gaps in {outcome.label} from '{attribute['reference']}'", header, rows)
    if not attribute["splits"]:
        return
    leaves = attribute["leaves"]
    header = [
        "Group",
        "All rows",
        *(f"Leaf {x['leaf']}{', treated' * x['treated']}" for x in leaves),
    ]
    rows = [
        [
            _group(attribute, g),
            percent(g["share"]),
            *(percent(x["shares"].get(g["group"])) for x in leaves),
        ]
        for g in groups
    ]
    yield Table("Who is in each leaf, from left to right", header, rows)
    rows = [
        [
            split["condition"] + (f", where {split['among']}" if split["among"] else ""),
            f"{split['group']} less {split['reference']}",
            interval(split["gap"], scale=100),
            number(split["strength"], 2),
        ]
        for split in attribute["splits"]
    ]
    header = ["Split", "Clearest contrast", "Gap, points", "Cramér's V"]
    yield Table("How each split sorts the groups", header, rows, text=2)
