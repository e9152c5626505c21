"""The formatted tables of who was studied and of the average effects."""

from collections.abc import Iterator

from grovr.core.files import Json
from grovr.data.encoding import moment
from grovr.display.phrases import (
    ABSENT,
    apart,
    arm_name,
    capital,
    confidence,
    decimals,
    interval,
    known,
    number,
    p_value,
    parts,
    precision,
)
from grovr.display.table import Table
from grovr.report.checks import NOTABLE
from grovr.report.view import OutcomeView, StudyView, trusted

WITHHELD = f"A dash ({ABSENT}) is a figure that does not exist, or would rest on too few people."


def _compared(study: StudyView) -> Iterator[tuple[OutcomeView, str, Json]]:
    for outcome in study.outcomes:
        for name, arm in outcome["by_arm"].items():
            yield outcome, name, arm


def _described(mean: float | None, sd: float | None, kind: str) -> str:
    if mean is None or not known(mean):
        return ABSENT
    if kind == "share":
        return f"{apart(100 * mean, 1, 0, 100)}%"
    if kind == "date":
        return str(moment(mean).date())
    if not known(sd):
        return number(mean)
    places = decimals(sd and sd / 3)
    return f"{number(mean, places)} ({number(sd, places)})"


def baseline(study: StudyView) -> Table | None:
    if not study.results["baseline"]:
        return None
    largest: dict[tuple[str, str, str], float] = {}
    for row in study.results["balance"]:
        for when in filter(lambda when: known(row[when]), ("before", "after")):
            key = row["covariate"], row["level"], when
            largest[key] = max(largest.get(key, 0), row[when], key=abs)
    rows = [
        [
            study.trait(row),
            *(_described(**row["arms"][arm], kind=row["kind"]) for arm in study.arms),
            *(
                number(largest.get((row["covariate"], row["level"], when)), 2)
                for when in ("before", "after")
            ),
        ]
        for row in study.results["baseline"]
    ]
    arms = (f"{study.arm(arm)} (n = {study.data['arm_rows'][arm]:,})" for arm in study.arms)
    which = (
        "the largest of any arm from the control" if study.several_arms else "treated less control"
    )
    note = (
        f"Mean (SD), or share{study.weighting}. Differences are in standard deviations, {which}, "
        f"before and after weighting by the chance of treatment; under {NOTABLE} is usually "
        "thought small. Rare levels are pooled, and a covariate is left out if it would describe "
        "under ten people in an arm."
    )
    header = ["Covariate", *arms, "Difference before", "Difference after"]
    return Table("Baseline characteristics by arm", header, rows, note)


def effects(study: StudyView) -> Table | None:
    level, arms = confidence(study.level), list(_compared(study))
    if not arms:
        return None
    alpha = 1 - study.level
    rows = []
    for outcome, name, arm in arms:
        marks = ["lower is better"] * outcome["lower_is_better"] + ["not reliable"] * (
            not trusted(arm)
        )
        cells = {
            "Outcome": outcome.caption + f" ({', '.join(marks)})" * bool(marks),
            "Arm": name if study.several_arms else "",
            f"Effect ({level} interval)": interval(arm["ate"], "adjusted"),
            "95% interval": parts(arm["ate"])[1] if level != "95%" else "",
            "p": p_value(arm["p_value"], alpha),
            "Risk ratio": interval(arm["risk_ratio"], "adjusted", null=1),
            "In SDs": parts(arm["ate_sd"])[0],
            "Control mean": outcome.mean(
                study.arms[0], precision(outcome["by_arm"][study.arms[1]]["ate"])
            ),
            "Rows": f"{outcome['covers']['n']:,}",
        }
        rows.append(cells)
    control = arm_name(study.arms[0]) if study.several_arms else "no treatment"
    note = f"Doubly robust effects against {control}. Rows are those that the effect covers."
    if level != "95%":
        note += (
            f" Findings rest on the {level} intervals, which allow for {study.comparisons} "
            f"comparisons. The p-values do not: the line for them is {alpha:.3g}."
        )
    return Table.of_records("Average effects", rows, note, 1 + study.several_arms)


def confounding(study: StudyView) -> Table | None:
    rows = [
        [
            outcome.label + f", {arm_name(name)}" * study.several_arms,
            strongest.get("covariate", ABSENT),
            *(apart(x, 2, 1) for x in (strongest.get("evalue"), found["point"], found["limit"])),
        ]
        for outcome, name, arm in _compared(study)
        if (found := arm["evalue"])["needed"]
        for strongest in [found["strongest_confounder"] or {}]
    ]
    header = [
        "Outcome",
        "Strongest measured confounder",
        "Its strength",
        "E-value",
        "E-value of the limit",
    ]
    note = (
        "An E-value is how strongly, as a risk ratio, a hidden confounder would have to be tied to "
        "both treatment and outcome to explain the effect away. That of the limit would bring the "
        f"{confidence(study.level)} interval to zero."
    )
    title = "Sensitivity to hidden confounding"
    if all(row[1] == ABSENT for row in rows):
        rows, header = [[row[0], *row[3:]] for row in rows], [header[0], *header[3:]]
        return Table(title, header, rows, note) if rows else None
    note += (
        " A measured confounder's strength is the E-value of the shift that leaving it out would "
        "cause. The strongest is the one with the largest shift."
    )
    return Table(title, header, rows, note, 2)


def compliers(study: StudyView) -> Table | None:
    rows = [
        [
            outcome.caption + f", {arm_name(name)}" * study.several_arms,
            interval(arm["complied"], scale=100),
            interval(arm["ate"], "adjusted"),
            "no limits" if arm["compliers"]["weak"] else interval(arm["compliers"], "adjusted"),
        ]
        for outcome, name, arm in _compared(study)
        if arm["compliers"]
    ]
    header = ["Outcome", "Compliers, %", "Effect of the offer", "Effect on compliers"]
    note = (
        "Compliers take the treatment if it is offered, and not otherwise. Effects have "
        f"{confidence(study.level)} intervals, and the share a 95% one. A rule allocates the offer."
    )
    return Table("Take-up", header, rows, note) if rows else None


def subgroups(outcome: OutcomeView) -> Table | None:
    study, rows = outcome.study, list[list[str]]()
    for column, found in (outcome["subgroups"] or {}).items():
        for position, (name, arm) in enumerate(found["by_arm"].items()):
            for place, (group, effect) in enumerate(arm["groups"].items()):
                first = not (place or position)
                rows.append(
                    [
                        study.label(column) * first,
                        *[name * (not place)] * study.several_arms,
                        group,
                        f"{effect['n']:,}",
                        interval(effect),
                        interval(arm["differences"].get(group), "adjusted"),
                        p_value(found["p_adjusted"], study.spec["alpha"]) * first,
                    ]
                )
    header = ["Subgroups of", *["Arm"] * study.several_arms, "Group", "Rows"]
    header += ["Effect (95% interval)", "Difference from the rest"]
    header.append("p for a difference" + " in any arm" * study.several_arms)
    note = (
        "Judge by the differences, not by whether one group's own interval holds zero. Their "
        "intervals allow for the number of groups, and the p-values also for the number of columns."
    )
    if not all(found["whole"] for found in (outcome["subgroups"] or {}).values()):
        note += (
            " Some rows are left out: groups too small to estimate, or a few people chosen at "
            "random, where the other tables less this one would otherwise describe under ten."
        )
    title = "Effects in prespecified subgroups"
    return Table(title, header, rows, note, 2 + study.several_arms) if rows else None


def if_lost(outcome: OutcomeView) -> Table | None:
    rows: list[list[str]] = []
    for name, arm in outcome["by_arm"].items():
        scenarios = arm["if_lost"]["scenarios"] if arm["if_lost"] else []
        rows += [[capital(arm_name(name))]] * (outcome.study.several_arms and bool(scenarios))
        rows += [
            [
                f"{abs(scenario['shift_sd']):g} SD {scenario['fared']}",
                *(interval(scenario[who], "adjusted") for who in ("arm", "control", "both")),
            ]
            for scenario in scenarios
        ]
    header = ["If those lost had fared", "In the treated arm", "In the control arm", "In both"]
    note = "Against similar people whose outcome is known. The data cannot say which is true."
    return (
        Table("The effect, if those lost fared differently", header, rows, note) if rows else None
    )


def lost(outcome: OutcomeView) -> Table | None:
    study = outcome.study
    kinds = {row["covariate"]: row["kind"] for row in study.results["baseline"] if not row["level"]}
    found = [row for row in outcome["lost"] or () if known(row["difference"])]
    rows = [
        [
            study.trait(row),
            *(_described(row[who], None, kind) for who in ("completers", "lost")),
            number(row["difference"], 2),
        ]
        for row in sorted(found, key=lambda row: -abs(row["difference"]))
        for kind in ["share" if row["level"] else kinds.get(row["covariate"], "number")]
    ]
    header = ["Covariate", "Completers", "Lost", "Difference, SDs"]
    note = "Means or shares, with the largest differences first."
    return Table("Completers against those lost", header, rows, note) if rows else None


def before_and_after(outcome: OutcomeView) -> Table | None:
    if not (means := outcome.saved.get("before_after")):
        return None
    rows = [
        [outcome.study.arm(arm), interval(found["before"]), interval(found["after"])]
        for arm, found in means.items()
    ]
    note = "Unadjusted means, with 95% intervals, of those measured both times."
    return Table("Before and after", ["Arm", "Before", "After"], rows, note)


def at_risk(outcome: OutcomeView) -> Table | None:
    if not (curves := outcome.saved.get("curves")):
        return None
    step = max(1, (len(curves["times"]) - 1) // 4)
    rows = [
        [
            outcome.study.arm(arm),
            f"{outcome['events'][arm]:,}",
            *(number(n, 0) for n in curve["at_risk"][::step]),
        ]
        for arm, curve in curves["arms"].items()
    ]
    header = ["Arm", "Events", *(f"At {time:,g}" for time in curves["times"][::step])]
    return Table(
        "Events by the horizon, and people still at risk, to the nearest ten", header, rows
    )


def modifiers(search: Json) -> Table:
    rows = [
        [
            found["title"],
            found["status"],
            found["inside"]["condition"],
            number(found["inside"]["n"], 0),
            interval(found["inside"]),
            interval(found["outside"]),
            p_value(found["certification"]["p_value"]),
        ]
        for found in search["modifiers"]
    ]
    header = [
        "Modifier",
        "Status",
        "Subgroup",
        "Rows",
        "Effect in it",
        "Effect outside it",
        "Weakest p",
    ]
    return Table("Effect modifiers", header, rows, text=3)
