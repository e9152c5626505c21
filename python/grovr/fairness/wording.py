"""The audit's answers in plain words, from its published figures alone."""

from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.display.phrases import (
    count,
    direction,
    instruction,
    interval,
    listing,
    number,
    percent,
    points,
    precision,
)
from grovr.fairness.figures import FEWEST_CLUSTERS, FEWEST_RELIABLE

QUESTIONS = {
    "gains": "Who gains and who loses?",
    "proxies": "Are groups affected through proxies?",
    "disparities": "Do disparities narrow or widen?",
    "contest": "Can it be understood and contested?",
}
CAUTION = (
    "The audit shows trade-offs and gives no pass mark. An interval that includes zero is not "
    "evidence that groups fare alike."
)
DOUBTS = {
    "small": f"fewer than {FEWEST_RELIABLE} effective rows, so intervals may be too narrow",
    "few_clusters": f"fewer than {FEWEST_CLUSTERS} effective clusters, so intervals are rough",
    "poor_overlap": "poor overlap: some were all but certain of their arm, so gains are unsure",
}
# Each baseline's outcome gap, and the change from it.
BASELINES = {
    "no treatment": ("gap_none", "gap_change"),
    "current practice": ("gap_current", "gap_change_current"),
}
MOST_NAMED = 3


def _name(group: Json) -> str:
    return f"'{group['group']}'"


def _gains(attribute: Json) -> list[str]:
    groups, said = attribute["groups"], []
    for figure, sign, opening in (
        ("gain", 1, "Against treating no one, the average member gains"),
        ("gain", -1, "Against treating no one, the average member has a loss:"),
        ("gain_over_current", -1, "Against current practice, the average member has a loss:"),
        ("forgone", 1, "Treating those passed over would add, for each member,"),
    ):
        found = [group for group in groups if direction(group.get(figure)) == sign]
        found.sort(key=lambda group: -abs(group[figure]["estimate"]))
        if found:
            named = (f"{interval(group[figure])} in {_name(group)}" for group in found)
            said.append(f"{opening} {listing(named, MOST_NAMED)}.")
    if not any(direction(group["gain"]) for group in groups):
        said.insert(0, "No group's gain over treating no one is clearly above or below zero.")
    return said


def _points(gap: Json) -> str:
    return interval(gap, scale=100, unit=" points")


def _shares(attribute: Json, reference: Json, others: list[Json]) -> list[str]:
    clear = [group for group in others if direction(group["share_gap"])]
    widest = max(clear or others, key=lambda group: abs(group["share_gap"]["estimate"]))
    treated = (
        f"{percent(widest['share_treated']['estimate'])} of {_name(widest)} are treated against "
        f"{percent(reference['share_treated']['estimate'])} of {_name(reference)}, a gap of "
        f"{_points(widest['share_gap'])}"
    )
    if not clear:
        return [f"No gap in treatment is established, nor ruled out. At the widest, {treated}."]
    also = listing((_name(group) for group in clear if group is not widest), MOST_NAMED)
    return [
        f"Treatment differs by {attribute['name']}: {treated}."
        + (f" There is also a clear gap for {also}." if also else "")
    ]


def describe_proxy(attribute: str, split: Json, *, surrogate: bool) -> str:
    variable, shares = split["variable"], split["shares"]
    if split["direct"]:
        verb = "The decisions follow" if surrogate else "The rule splits on"
        return f"{verb} {variable} itself, favouring those for whom {split['condition']}."
    opening = f"The decisions follow {variable}, which" if surrogate else f"The split on {variable}"
    among = f"where {split['among']}, " if split["among"] else ""
    return (
        f"{opening} carries {attribute}: {among}{split['condition']} for "
        f"{percent(shares[split['group']])} of '{split['group']}' against "
        f"{percent(shares[split['reference']])} of '{split['reference']}', a gap of "
        f"{_points(split['gap'])}."
    )


def _proxies(attribute: Json, *, surrogate: bool) -> list[str]:
    splits = attribute["splits"]
    named = [split for split in splits if split["proxy"] or split["direct"]]
    if splits and not named:
        variables = listing(dict.fromkeys(split["variable"] for split in splits))
        return [f"These rows do not clearly link {attribute['name']} to the splits on {variables}."]
    return [describe_proxy(attribute["name"], split, surrogate=surrogate) for split in named]


def _shift(group: Json, reference: Json, before: str, change: str, *, lower_is_better: bool) -> str:
    """What the allocation does to one outcome gap, against one baseline."""
    sign, start = direction(group[change]), direction(group[before])
    if not sign:
        return f"no clear change: {interval(group[change])}"
    verb = "widening" if start == sign else "move"
    if start == -sign:
        verb = "reversal" if direction(group["gap_rule"]) == sign else "narrowing"
    favoured = group if (sign > 0) != lower_is_better else reference
    return f"a {verb} in favour of {_name(favoured)}: {interval(group[change])}"


def _disparities(reference: Json, others: list[Json], *, lower_is_better: bool) -> list[str]:
    baselines = {name: keys for name, keys in BASELINES.items() if keys[0] in others[0]}
    ordered = sorted(others, key=lambda group: -abs(group["gap_change"]["estimate"]))
    moved = [g for g in ordered if any(direction(g[change]) for _, change in baselines.values())]
    said = [] if moved or len(others) == 1 else ["No gap clearly changes; this one moves most."]
    for group in moved[:MOST_NAMED] or ordered[:1]:
        gaps = {name: group[before] for name, (before, _) in baselines.items()}
        places = precision(group["gap_rule"])
        under = (
            f"{number(gap['estimate'], places)} under {name}"
            for name, gap in (gaps | {"this allocation": group["gap_rule"]}).items()
        )
        said.append(f"The outcome of {_name(group)} less {_name(reference)} is {listing(under)}.")
        said += [
            f"From {name}, that is "
            f"{_shift(group, reference, *keys, lower_is_better=lower_is_better)}."
            for name, keys in baselines.items()
        ]
    if more := [_name(group) for group in moved[MOST_NAMED:]]:
        said.append(f"The gap also changes for {listing(more, MOST_NAMED)}.")
    return said


def answer(attribute: Json, *, surrogate: bool, lower_is_better: bool) -> dict[str, list[str]]:
    """The first three questions, for one attribute or intersection."""
    groups = attribute["groups"]
    others = [group for group in groups if "share_gap" in group]
    if len(groups) < 2:
        too_few = f"Fewer than two groups have {FEWEST_PUBLISHED} rows, so none can be compared."
        return {"gains": [too_few], "proxies": [], "disparities": []}
    reference = next(group for group in groups if "share_gap" not in group)
    shares = {round(group["share_treated"]["estimate"], 9) for group in groups}
    treated = _shares(attribute, reference, others)
    if shares <= {0} or shares <= {1}:
        treated = [f"{'Everyone' if 1 in shares else 'No one'} is treated in every group."]
    return {
        "gains": _gains(attribute),
        "proxies": treated + _proxies(attribute, surrogate=surrogate),
        "disparities": _disparities(reference, others, lower_is_better=lower_is_better),
    }


def contest(audit: Json) -> list[str]:
    """The fourth question, which concerns the allocation as a whole."""
    if audit["rule"] is None:
        return ["No rule was given, so the audit cannot tell anyone why they were selected or not."]
    said = [f"The rule can be stated in full. {instruction(audit['rule'])}"]
    if missing := audit["overall"].get("share_missing_input"):
        groups = [(a["name"], g) for a in audit["attributes"] for g in a["groups"]]
        worst = max(
            groups, key=lambda pair: pair[1]["share_missing_input"]["estimate"], default=None
        )
        said.append(f"{percent(missing['estimate'])} of rows lack a value that the rule reads.")
        if worst:
            share = percent(worst[1]["share_missing_input"]["estimate"])
            said[-1] += f" It is commonest for {worst[0]} {_name(worst[1])}, at {share}."
    return [*said, "The command grovr explain shows each person's path through it."]


def doubts(attribute: Json) -> list[str]:
    said = []
    for flag, reason in DOUBTS.items():
        if flagged := [_name(group) for group in attribute["groups"] if flag in group["flags"]]:
            verb = "has" if len(flagged) == 1 else "have"
            said.append(f"In {attribute['name']}, {listing(flagged, 5)} {verb} {reason}.")
    if withheld := attribute["withheld"]:
        said.append(
            f"In {attribute['name']}, {count(withheld, 'group')} of under {FEWEST_PUBLISHED} rows "
            f"{'is' if withheld == 1 else 'are'} too small to judge or to publish."
        )
    return said


def closing_cost(frontier: Json) -> str:
    """What the tightest cap on the gap in treatment does, from a gap frontier's dict."""
    *capped, own = frontier["points"]
    own_gap = points(own["gap"])
    gap = f"By {frontier['attribute']}, shares treated differ by up to {own_gap} points"
    if not capped or own["gap"] is None:
        return f"{gap}." if own["gap"] is not None else "The groups are too small to cap their gap."
    tightest = min(capped, key=lambda point: point["cap"])
    return (
        f"{gap}. The best rule found that keeps within {points(tightest['cap'])} points on the "
        f"training rows leaves {points(tightest['gap'])} on the held-out rows, treats "
        f"{percent(tightest['share_treated'])}, and changes the gain per person by "
        f"{interval(tightest['change'])}. Equal shares are not the same as equal benefit."
    )
