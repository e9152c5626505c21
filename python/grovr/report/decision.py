"""Why an outcome's verdict is what it is."""

from typing import NamedTuple

from grovr.core.files import Json
from grovr.display.phrases import arm_name, known, listing, rough, scaled, with_unit
from grovr.report.findings import effects
from grovr.report.view import OutcomeView, StudyView, sign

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


class Comparison(NamedTuple):
    """A rule's gain over an alternative, which it may be `required` to beat."""

    name: str
    gain: Json
    required: bool


def verdict_name(study: StudyView, verdict: str | None) -> str:
    return "One arm for all" if verdict == "treat_all" and study.several_arms else VERDICTS[verdict]


def comparisons(policy: Json) -> list[Comparison]:
    gain, required = policy["gain"], policy["baselines"]
    found = {
        key: Comparison(name, gain[key], key in required)
        for key, name in BASELINES.items()
        if key in gain
    }
    if "treat_all" not in required:
        found["treat_all"] = found["treat_all"]._replace(name="treating everyone (over budget)")
    if len(policy.get("net_effects", ())) > 1:
        rivals = [rival["gain"] for rival in policy["rivals"][1:]]
        closest = min(rivals, key=lambda rival: rival["adjusted_low"] or 0)
        found.pop("lottery", None)
        found["treat_all"] = Comparison(
            "the closest allocation that does not target", closest, True
        )
    return sorted(found.values(), key=lambda comparison: not comparison.required)


def reason(outcome: OutcomeView) -> str:
    """Without figures."""
    if not (policy := outcome.policy):
        return str(outcome["no_policy"])
    several = outcome.study.several_arms
    if outcome.verdict == "target":
        beaten = listing(each.name for each in comparisons(policy) if each.required)
        if several:
            beaten = "every allocation that does not target" + " and keeps to the budget" * bool(
                policy["budget"]
            )
        if policy["protocol"] == "rotated":
            return f"On people whom they had not seen, rules learnt this way beat {beaten}."
        return f"On people whom it had not seen, the rule beats {beaten}."
    chosen = " This arm looks best, which does not show that it beats the others." * several
    if outcome.verdict == "treat_all":
        return f"No rule is shown to do better.{chosen} {SUBGROUP_HARM}"
    if outcome.mixture:
        return (
            "The budget covers the cheaper arm for all and the dearer for some. That beats either "
            f"alone, and no rule is shown to do better. {SUBGROUP_HARM}"
        )
    if outcome.verdict == "lottery":
        return (
            f"The budget covers only some, and no rule is shown to beat a lottery.{chosen} "
            + SUBGROUP_HARM
        )
    net = ", net of cost" * outcome.costs
    if outcome.verdict == "treat_none":
        what = (
            "Every arm does worse than the control" if several else "Treatment does worse than none"
        )
        return f"{what}{net}, and no rule is shown to find a group that gains."
    if sign(policy["net_effect"]) > 0:
        return "Treating everyone would gain, but the budget does not allow it, and no rule won."
    return f"Neither treating everyone nor any rule is shown to beat treating no one{net}."


def for_everyone(outcome: OutcomeView) -> list[str]:
    """What each arm would gain, where that is not simply its average effect."""
    if not (outcome.policy and (outcome.costs or outcome.is_overall)):
        return []
    named, net = len(outcome.study.outcomes) > 1, ", net of cost" * outcome.costs
    return [
        (f"Giving {arm_name(arm)} to" if outcome.study.several_arms else "Treating")
        + f" everyone {'loses' if sign(gain) < 0 else 'gains'} "
        + f"{outcome.amount(scaled(gain, sign(gain) or 1))} per person"
        + f"{f' in {outcome.label}' * (named and not outcome.is_overall)}{net}."
        + _would_pay(outcome, arm) * (sign(gain) < 1)
        for arm, gain in outcome.policy["net_effects"].items()
    ]


def _would_pay(outcome: OutcomeView, arm: str) -> str:
    """The price that would change the answer, for an arm that works but costs too much."""
    figures = outcome["policy"]["money"]["everyone"].get(arm)
    if not (figures and outcome.study.worth(outcome.name) and sign(figures["gain"]) > 0):
        return ""
    even = outcome.study.money_interval(figures["break_even_price"])
    return f" It would break even at a price of {even}."


def simpler(outcome: OutcomeView) -> list[str]:
    """A second question that may be noise would turn people away for no reason."""
    if outcome.verdict != "target" or outcome.tree.depth < 2:
        return []
    depths = outcome["policy"]["depths"]
    added, shallow = depths["difference"], depths["trees"][0].get("instruction")
    if not (added and shallow) or sign(added) > 0:
        return []
    return [
        f"A second question is not shown to help: it adds {outcome.amount(added)} per person. The "
        f"simpler choice, which a study of depth 1 would judge and save, is this. {shallow}"
    ]


def averages(outcome: OutcomeView) -> list[str]:
    """The figures behind a verdict that treats no one, or behind no verdict."""
    return for_everyone(outcome) or ([] if outcome.is_overall else effects(outcome))


def grounds(outcome: OutcomeView) -> list[str]:
    """What the best rule found gains, or else where it falls short."""
    if not (policy := outcome.policy):
        return []
    if outcome.verdict == "target":
        compared = (
            f"{outcome.amount(each.gain)} over {each.name}"
            for each in comparisons(policy)
            if each.required or each.name == BASELINES["current"]
        )
        return [f"Per person{', net of cost' * outcome.costs}, the gain is {listing(compared)}."]
    if not outcome.tree.depth:
        return ["The best rule found makes no split."]
    tested = known(policy["detectable_gain"])
    return [_shortfall(policy), *([detectable(outcome)] if tested else [])]


def _shortfall(policy: Json) -> str:
    unbeaten = [each.name for each in comparisons(policy) if each.required and sign(each.gain) < 1]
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
    if other is outcome and (money := outcome.worth_of_advice):
        return scaled(money["gain"], -1 if outcome["lower_is_better"] else 1)
    found = outcome["policy"]["other_outcomes"].get(other.name)
    return scaled(found, other.scale) if found else None
