"""What to do about an outcome: who is treated, what is gained, what it costs, and why."""

from typing import NamedTuple

from grovr.core.files import Json
from grovr.display.phrases import (
    confidence,
    direction,
    interval,
    known,
    listing,
    number,
    parts,
    percent,
    rough,
    scaled,
    with_unit,
)
from grovr.report.checks import fragile
from grovr.report.findings import some
from grovr.report.view import OutcomeView, StudyView, sign, widest

VERDICTS = {
    "target": "Target",
    "lottery": "Lottery",
    "treat_all": "Treat everyone",
    "treat_none": "Treat no one",
    "inconclusive": "Inconclusive",
    None: "No rule",
}
BASELINES = {
    "treat_none": "treating no one",
    "treat_all": "treating everyone",
    "random": "treating the same share at random",
    "lottery": "a lottery for the whole budget",
    "current": "current practice",
}
NOT_CAUSES = (
    "A rule's variables help to predict who benefits. They are not thereby causes of the benefit, "
    "and a variable that it leaves out may still matter."
)
SUBGROUP_HARM = "Harm to some group is not ruled out: a study of this kind often misses it."


class Fact(NamedTuple):
    question: str
    answer: str
    detail: str


def baselines(policy: Json) -> dict[str, str]:
    """The alternatives that the rule was compared with."""
    names = {name: words for name, words in BASELINES.items() if name in policy["gain"]}
    if len(policy.get("net_effects", ())) > 1:
        names["treat_all"] = "the best single arm for everyone"
    return names


def recommendation(outcome: OutcomeView) -> str | None:
    return outcome.policy["recommendation"] if outcome.policy else None


def overview(study: StudyView) -> str | None:
    """How the decisions fit together, where there are several."""
    if study.overall:
        weights = study.overall["weights"]
        named = listing((f"{study.label(name)} × {w:g}" for name, w in weights.items()), 6)
        return f"The first decision is for the outcomes together, in standard deviations: {named}."
    advice = {recommendation(outcome) for outcome in study.outcomes} - {None}
    if len(advice) > 1:
        return "The outcomes call for different allocations, and a programme can follow only one."
    return None if advice else "No allocation is recommended."


def facts(outcome: OutcomeView) -> list[Fact]:
    """The three figures of a recommendation that treats anyone."""
    if not outcome.policy or outcome.verdict == "treat_none":
        return []
    if not (money := outcome.policy["money"]["recommended"]):
        return []
    return [_who(outcome, money), _gain(outcome, money), _cost(outcome, money)]


def _who(outcome: OutcomeView, money: Json) -> Fact:
    study, policy, said = outcome.study, outcome["policy"], []
    if study.several_arms and outcome.verdict == "target":
        given = {arm: policy["shares"][arm] for arm in study.arms[1:] if policy["shares"][arm]}
        said.append(listing(f"{percent(share)} get '{arm}'" for arm, share in given.items()) + ".")
    if totals := money["totals"]:
        said.append(f"{number(totals['treated'], 0)} of {number(totals['population'], 0)}.")
    if (budget := policy["budget"]) and budget["kind"] == "share":
        said.append(f"There are places for {confidence(budget['limit'])}.")
    question = "Who is offered it" if study.spec["received"] else "Who is treated"
    share = money["share_treated"]
    return Fact(question, "Everyone" if share > 1 - 1e-9 else study.share(share), " ".join(said))


def gain_level(outcome: OutcomeView) -> float:
    """The level of the recommendation's interval, which for one arm allows for choosing it."""
    return float(outcome["policy"]["level"] if outcome.verdict == "target" else outcome.study.level)


def _gain(outcome: OutcomeView, money: Json) -> Fact:
    gain = money["gain"]
    estimate, limits = parts(gain, widest(gain))
    way = "lower" if outcome["lower_is_better"] else "higher"
    if money.get("net_of_cost") or outcome.is_overall:
        way = "better" + ", net of cost" * bool(money.get("net_of_cost"))
    level = confidence(gain_level(outcome) if widest(gain) == "adjusted" else 0.95)
    said = [f"{level} interval {limits}."] * bool(limits)
    if money["share_treated"] < 1 - 1e-9:
        said.append("An average over all, treated or not.")
    if (needed := money["number_needed_to_treat"]) and known(needed["estimate"]):
        said.append(f"One case for every {interval(needed, widest(needed))} treated.")
    if money["totals"] and not outcome.is_overall:
        said.append(f"In all, {total_gain(outcome, money)}.")
    return Fact("What is gained", f"{with_unit(estimate, outcome.unit)} {way}", " ".join(said))


def total_gain(outcome: OutcomeView, money: Json) -> str:
    gain = money["totals"]["gain"]
    if not outcome.ends:
        return outcome.amount(gain)
    cases = interval(gain, widest(gain), scale=outcome.scale / 100)
    return f"{cases} {'fewer' if outcome['lower_is_better'] else 'more'} cases"


def unit_cost(outcome: OutcomeView, money: Json) -> str | None:
    """The money spent for each unit gained, which for a chance is a case."""
    if not (cost := money["cost_per_unit"]) or not known(cost["estimate"]):
        return None
    return outcome.study.money_interval(scaled(cost, 100 / outcome.scale) if outcome.ends else cost)


def unit_gained(outcome: OutcomeView) -> str:
    if outcome.ends:
        return f"case {'averted' if outcome['lower_is_better'] else 'gained'}"
    return f"{with_unit('1', outcome.unit)} gained" if outcome.unit else "unit gained"


def _cost(outcome: OutcomeView, money: Json) -> Fact:
    study, budget, said = outcome.study, outcome["policy"]["budget"], []
    if money["spend"] is None:
        arms = outcome["by_arm"].values()
        if not outcome.costs:
            return Fact("What it costs", "No price was given", "Treatment is taken to be free.")
        ends = dict.fromkeys(number(f(arm["mean_cost"] for arm in arms)) for f in (min, max))
        answer = with_unit(" to ".join(ends), outcome.unit)
        return Fact("What it costs", answer, "For each person treated, in the outcome's units.")
    if budget and budget["kind"] == "money":
        said.append(f"The budget is {study.money(budget['limit'])}.")
    if cost := unit_cost(outcome, money):
        said.append(f"{cost} for each {unit_gained(outcome)}.")
    if money["totals"]:
        said.append(f"In all, {study.money(money['totals']['spend'])}.")
    if not outcome.costs:
        said.append("Whether the gain is worth this was not tested.")
    return Fact(
        "What it costs", f"{study.money(money['spend'])} per person enrolled", " ".join(said)
    )


def reason(outcome: OutcomeView) -> str:
    """Why the verdict is what it is, without figures."""
    if not (policy := outcome.policy):
        return str(outcome["no_policy"])
    if outcome.verdict == "target":
        beaten = listing(baselines(policy)[name] for name in policy["baselines"])
        return f"The rule beats {beaten}, on people whom it was not learnt from."
    if outcome.verdict == "treat_all":
        return f"No rule is shown to do better. {SUBGROUP_HARM}"
    if outcome.verdict == "lottery":
        return (
            f"The budget covers only some, and no rule is shown to beat a lottery. {SUBGROUP_HARM}"
        )
    net = ", net of cost" * outcome.costs
    if outcome.verdict == "treat_none":
        return (
            f"Treatment does worse than none{net}, and no rule is shown to find a group that gains."
        )
    if sign(policy["net_effect"]) > 0:
        return "Treating everyone would gain, but the budget does not allow it, and no rule won."
    return f"Neither treating everyone nor any rule is shown to beat treating no one{net}."


def grounds(outcome: OutcomeView) -> list[str]:
    """The figures behind the verdict."""
    if not (policy := outcome.policy):
        return []
    net, names = ", net of cost" * outcome.costs, baselines(policy)
    if outcome.verdict == "target":
        compared = [*policy["baselines"], *["current"] * ("current" in names)]
        gains = (f"{outcome.amount(policy['gain'][b])} over {names[b]}" for b in compared)
        return [f"Per person{net}, the rule gains {listing(gains)}."]
    said = []
    if outcome.costs or outcome.is_overall:
        for arm, gain in policy["net_effects"].items():
            giving = f"Giving '{arm}' to" if outcome.study.several_arms else "Treating"
            said.append(f"{giving} everyone gains {outcome.amount(gain)} per person{net}.")
    tested = outcome.tree.depth > 0 and known(policy["detectable_gain"])
    return [*said, _shortfall(outcome), *([detectable(outcome)] if tested else [])]


def _shortfall(outcome: OutcomeView) -> str:
    policy = outcome["policy"]
    if not outcome.tree.depth:
        return "The best rule found makes no split."
    names = baselines(policy)
    unbeaten = [names[b] for b in policy["baselines"] if sign(policy["gain"][b]) < 1]
    if not unbeaten and any(sign(rival["gain"]) < 1 for rival in policy["rivals"]):
        unbeaten = ["every untargeted allocation"]
    faults = [f"does not reliably beat {listing(unbeaten, word='or')}"] if unbeaten else []
    if not policy["stability"]["stable"]:
        faults.append("changes too much when it is refitted")
    return f"The best rule found {', and '.join(faults) or 'treats everyone alike'}."


def detectable(outcome: OutcomeView) -> str:
    gain = with_unit(rough(outcome["policy"]["detectable_gain"]), outcome.unit)
    return (
        f"The test would detect a targeting gain of {gain} per person four times in five; smaller "
        "gains may be missed."
    )


def effect_on(outcome: OutcomeView, other: OutcomeView) -> Json | None:
    """What an outcome's recommendation does to `other`, in that one's units and sign."""
    policy = outcome["policy"]
    if other is outcome and (money := policy["money"]["recommended"]):
        return scaled(money["gain"], -1 if outcome["lower_is_better"] else 1)
    found = policy["other_outcomes"].get(other.name)
    return scaled(found, other.scale) if found else None


def side_effects(outcome: OutcomeView) -> list[str]:
    """The other outcomes that a recommendation reliably worsens or improves."""
    if not facts(outcome):
        return []
    study, said = outcome.study, []
    others = {o: effect_on(outcome, o) for o in study.outcomes if o is not outcome}
    for way, verb in ((-1, "worsens"), (1, "improves" if outcome.is_overall else "also improves")):
        found = [o for o, effect in others.items() if o.helps(effect) == way]
        if len(found) > 3 or (found and way > 0 and not outcome.is_overall):
            said.append(f"It {verb} {some(study, [o.label for o in found])}.")
        elif found:
            sizes = {o: o.amount(scaled(others[o] or {}, sign(others[o]))) for o in found}
            said.append(f"It {verb} {listing(f'{o.label} by {x}' for o, x in sizes.items())}.")
    return said


def _signs(attribute: Json) -> set[str]:
    groups = attribute["groups"]
    found = {
        "gap": any(direction(group.get("share_gap")) for group in groups),
        "loss": any(direction(group["gain"]) < 0 for group in groups),
    }
    return {name for name, holds in found.items() if holds}


def telling(audit: Json) -> list[Json]:
    """Each single attribute, and any intersection with a gap or a loss that its parts hide."""
    alone = {a["name"]: _signs(a) for a in audit["attributes"] if len(a["columns"]) == 1}
    return [
        a
        for a in audit["attributes"]
        if a["name"] in alone or _signs(a).difference(*(alone.get(c, ()) for c in a["columns"]))
    ]


def equity(outcome: OutcomeView) -> list[str]:
    """What the audit of a recommended rule found that a reader must not miss."""
    if outcome.verdict != "target" or not outcome["fairness"]:
        return []
    said = []
    for attribute in telling(outcome["fairness"]):
        name, groups = attribute["name"], attribute["groups"]
        if "gap" in _signs(attribute):
            shares = {g["group"]: g["share_treated"]["estimate"] for g in groups}
            ordered = sorted((share, group) for group, share in shares.items() if known(share))
            ends = (f"{percent(share)} of '{group}'" for share, group in (ordered[-1], ordered[0]))
            said.append(f"By {name}, it treats {listing(ends)}.")
        proxies = dict.fromkeys(s["variable"] for s in attribute["splits"] if s["proxy"])
        said += [f"Its split on {variable} carries {name}." for variable in proxies]
        if any(split["direct"] for split in attribute["splits"]) and len(attribute["columns"]) == 1:
            said.append(f"It splits on {name} itself.")
        if losers := [f"'{g['group']}'" for g in groups if direction(g["gain"]) < 0]:
            said.append(f"By {name}, it leaves {listing(losers, 3)} worse off.")
    return said


def warnings(outcome: OutcomeView) -> list[str]:
    """What must be read with a recommendation: its side effects, fairness and frailty."""
    said = [*side_effects(outcome), *equity(outcome)]
    if not facts(outcome):
        return said
    if (current := outcome["policy"]["gain"].get("current")) and outcome.verdict == "target":
        verb = {1: "beats", 0: "is not shown to beat", -1: "does worse than"}[sign(current)]
        said.insert(0, f"It {verb} current practice.")
    return said + ([] if outcome.is_overall else fragile(outcome))
