"""The audit's answers in plain words, from its published figures alone."""

from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.groups import MISSING
from grovr.display.phrases import (
    count,
    direction,
    interval,
    known,
    listing,
    number,
    percent,
    points,
    precision,
)
from grovr.fairness.evidence import FEWEST_CLUSTERS, FEWEST_RELIABLE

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
ALWAYS_GIVEN = ("share_treated", "benefit", "gain", "forgone")


def _name(group: Json) -> str:
    return f"'{group['group']}'"


def _shown(groups: list[Json], figure: str) -> list[Json]:
    """The groups that have this figure, and for which it is not withheld."""
    return [group for group in groups if figure in group and known(group[figure]["estimate"])]


def _gains(attribute: Json, audit: Json) -> list[str]:
    groups, said = attribute["groups"], []
    treating = "Treating" if len(audit["arms"]) == 2 else f"Giving '{audit['usual_arm']}' to"
    for figure, sign, opening in (
        ("gain", 1, "Against treating no one, the average member gains"),
        ("gain", -1, "Against treating no one, the average member has a loss:"),
        ("gain_over_current", -1, "Against current practice, the average member has a loss:"),
        ("forgone", 1, f"{treating} those passed over would add, for each member,"),
    ):
        found = [group for group in groups if direction(group.get(figure)) == sign]
        found.sort(key=lambda group: -abs(group[figure]["estimate"]))
        if found:
            named = (f"{interval(group[figure])} in {_name(group)}" for group in found)
            said.append(f"{opening} {listing(named, MOST_NAMED)}.")
    if len(shown := _shown(groups, "gain")) < len(groups):
        hidden = listing((_name(group) for group in groups if group not in shown), MOST_NAMED)
        said.append(f"The gain is withheld for {hidden}.")
    elif not any(direction(group["gain"]) for group in groups):
        said.insert(0, "No group's gain over treating no one is clearly above or below zero.")
    return said


def _points(gap: Json) -> str:
    return interval(gap, scale=100, unit=" points")


def _few(groups: list[Json], audit: Json) -> list[str]:
    overall = audit["overall"]["share_treated"]["estimate"]
    said = [
        f"Fewer than {FEWEST_PUBLISHED} of the {group['n']:,} in {_name(group)} are {group['few']}."
        for group in sorted(groups, key=lambda group: -group["n"])
        if group["few"]
    ][:MOST_NAMED]
    return said + [f"Of everyone, {percent(overall)} are treated."] * bool(said and known(overall))


def _arms(groups: list[Json], reference: Json) -> list[str]:
    """With several arms, the one whose shares lie clearly and furthest apart."""
    apart = [
        (abs(own["estimate"] - base["estimate"]), arm, group, own, base)
        for group in groups
        for arm, own in list(group.get("share_arms", {}).items())[1:]
        if known(own["ci_low"]) and known((base := reference["share_arms"][arm])["ci_low"])
        if own["ci_low"] > base["ci_high"] or own["ci_high"] < base["ci_low"]
    ]
    if not apart:
        return []
    _, arm, group, own, base = max(apart, key=lambda found: found[0])
    return [
        f"The arms given differ: {percent(own['estimate'])} of {_name(group)} get '{arm}' against "
        f"{percent(base['estimate'])} of {_name(reference)}."
    ]


def _shares(attribute: Json, reference: Json, others: list[Json]) -> list[str]:
    if not (others := _shown(others, "share_gap")):
        return ["The gaps in treatment are withheld."]
    clear = [group for group in others if direction(group["share_gap"])]
    widest = max(clear or others, key=lambda group: abs(group["share_gap"]["estimate"]))
    treated = (
        f"{percent(widest['share_treated']['estimate'])} of {_name(widest)} are treated against "
        f"{percent(reference['share_treated']['estimate'])} of {_name(reference)}, a gap of "
        f"{_points(widest['share_gap'])}"
    )
    if not clear:
        some = " that can be shown" * (len(others) + 1 < len(attribute["groups"]))
        return [
            f"No gap in treatment{some} is established, nor ruled out. At the widest, {treated}."
        ]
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
    if not known(split["gap"]["estimate"]):
        other = split["reference" if split["favours"] == split["group"] else "group"]
        return (
            f"{opening} carries {attribute}: {among}{split['condition']} more often for "
            f"'{split['favours']}' than for '{other}'. The figures are withheld."
        )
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
        name = attribute["name"]
        apart = (s["variable"] for s in splits if MISSING in s["group"] and direction(s["gap"]))
        return [f"These rows do not clearly link {name} to the splits on {variables}."] + [
            f"The split on {variable} does set apart those whose {name} is missing."
            for variable in dict.fromkeys(apart)
        ]
    return [describe_proxy(attribute["name"], split, surrogate=surrogate) for split in named]


def _shift(group: Json, reference: Json, before: str, change: str, *, lower_is_better: bool) -> str:
    """What the allocation does to one outcome gap, against one baseline."""
    sign, start = direction(group[change]), direction(group.get(before))
    if not sign:
        return f"no clear change: {interval(group[change])}"
    verb = "widening" if start == sign else "move"
    if start == -sign:
        verb = "reversal" if direction(group["gap_rule"]) == sign else "narrowing"
    favoured = group if (sign > 0) != lower_is_better else reference
    return f"a {verb} in favour of {_name(favoured)}: {interval(group[change])}"


def _disparities(reference: Json, others: list[Json], *, lower_is_better: bool) -> list[str]:
    ordered = sorted(_shown(others, "gap_change"), key=lambda g: -abs(g["gap_change"]["estimate"]))
    moved = [g for g in ordered if any(direction(g.get(key)) for _, key in BASELINES.values())]
    if not ordered:
        return ["The changes in the outcome's gaps are withheld."]
    said = [] if moved or len(ordered) == 1 else ["No gap clearly changes; this one moves most."]
    for group in moved[:MOST_NAMED] or ordered[:1]:
        baselines = {name: keys for name, keys in BASELINES.items() if _shown([group], keys[1])}
        outcome = f"The outcome of {_name(group)} less {_name(reference)}"
        if "gap_rule" in group:
            gaps = {name: group[before] for name, (before, _) in baselines.items()}
            places = precision(group["gap_rule"])
            under = (
                f"{number(gap['estimate'], places)} under {name}"
                for name, gap in (gaps | {"this allocation": group["gap_rule"]}).items()
            )
            said.append(f"{outcome} is {listing(under)}.")
        else:
            said.append(f"{outcome} is not estimated, but its change under this allocation is.")
        said += [
            f"From {name}, that is "
            f"{_shift(group, reference, *keys, lower_is_better=lower_is_better)}."
            for name, keys in baselines.items()
        ]
    if more := [_name(group) for group in moved[MOST_NAMED:]]:
        said.append(f"The gap also changes for {listing(more, MOST_NAMED)}.")
    return said


def answer(attribute: Json, audit: Json) -> dict[str, list[str]]:
    """The first three questions, for one attribute or intersection."""
    groups, proxies = attribute["groups"], _proxies(attribute, surrogate=audit["rule"] is None)
    if len(groups) < 2 or attribute["reference"] is None:
        too_few = "Too few of its groups can be published for any to be compared."
        return {"gains": [too_few], "proxies": proxies, "disparities": []}
    reference = next(group for group in groups if group["group"] == attribute["reference"])
    others = [group for group in groups if group is not reference]
    treated = _few(groups, audit) + _shares(attribute, reference, others)
    for share, who in ((0, "No one"), (1, "Everyone")):
        if audit["overall"]["share_treated"]["estimate"] == share:
            treated = [f"{who} is treated in every group."]
    return {
        "gains": _gains(attribute, audit),
        "proxies": treated + _arms(others, reference) + proxies,
        "disparities": _disparities(reference, others, lower_is_better=audit["lower_is_better"]),
    }


def contest(audit: Json) -> list[str]:
    """The fourth question, which concerns the allocation as a whole."""
    if audit["rule"] is None:
        return ["No rule was given, so the audit cannot tell anyone why they were selected or not."]
    said = [f"The rule can be stated in full. {audit['instruction']}"]
    missing = audit["overall"].get("share_missing_input")
    if missing and not known(missing["estimate"]):
        said.append("Some rows lack a value that the rule reads.")
    elif missing:
        groups = [
            (attribute["name"], group)
            for attribute in audit["attributes"]
            for group in _shown(attribute["groups"], "share_missing_input")
        ]
        worst = max(
            groups, key=lambda pair: pair[1]["share_missing_input"]["estimate"], default=None
        )
        said.append(f"{percent(missing['estimate'])} of rows lack a value that the rule reads.")
        if worst:
            share = percent(worst[1]["share_missing_input"]["estimate"])
            said[-1] += (
                f" It is commonest for {worst[0]} {_name(worst[1])} ({share}), of those shown."
            )
    return [*said, "The command grovr explain shows each person's path through it."]


def doubts(attribute: Json) -> list[str]:
    said = []
    for flag, reason in DOUBTS.items():
        if flagged := [_name(group) for group in attribute["groups"] if flag in group["flags"]]:
            verb = "has" if len(flagged) == 1 else "have"
            said.append(f"In {attribute['name']}, {listing(flagged, 5)} {verb} {reason}.")
    name, pooled = attribute["name"], attribute["pooled"]
    if pooled:
        said.append(
            f"In {name}, {count(pooled, 'group')} of under {FEWEST_PUBLISHED} rows "
            f"{'is' if pooled == 1 else 'are'} too small to publish, and counted with others."
        )
    left_out = attribute["withheld"] - pooled
    blank = any(not known(g[key]["estimate"]) for g in attribute["groups"] for key in ALWAYS_GIVEN)
    if hidden := [count(left_out, "group")] * bool(left_out) + ["some figures"] * blank:
        said.append(
            f"In {name}, the audit withholds {listing(hidden)}, so that nothing about fewer than "
            f"{FEWEST_PUBLISHED} people can be read or worked out by subtraction."
        )
    return said


def closing_cost(frontier: Json) -> str:
    """What the tightest cap on the gap in treatment does, from a gap frontier's dict."""
    *capped, own = frontier["points"]
    if own["gap"] is None:
        return "The gap in treatment is not given, since too few people are behind it."
    gap = f"By {frontier['attribute']}, shares treated differ by up to {points(own['gap'])} points"
    if not capped:
        return f"{gap}."
    tightest = min(capped, key=lambda point: point["cap"])
    leaves = f"leaves a gap of {points(tightest['gap'])}, " * known(tightest["gap"])
    return (
        f"{gap}. The best rule found that keeps within {points(tightest['cap'])} points on the "
        f"rows that it learns from {leaves}treats {percent(tightest['share_treated'])} and, on "
        f"other rows, changes the gain per person by {interval(tightest['change'])}. Equal shares "
        "are not the same as equal benefit."
    )
