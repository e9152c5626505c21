"""A study's findings in plain words. The page and the terminal share these sentences."""

from grovr.core.files import Json
from grovr.display.phrases import (
    confidence,
    count,
    direction,
    instruction,
    interval,
    known,
    listing,
    number,
    parts,
    percent,
    precision,
    rough,
)

VERDICTS = {
    "target": "Target",
    "treat_all": "Treat everyone",
    "treat_none": "Treat no one",
    "inconclusive": "Inconclusive",
}
BASELINES = {
    "treat_none": "treating no one",
    "treat_all": "treating everyone",
    "random": "treating the same share at random",
}
NOT_CAUSES = (
    "A rule's variables help to predict who benefits. They are not thereby causes of the benefit, "
    "and a variable that it leaves out may still matter."
)
MUCH_MISSING = 0.2
LONGEST_LIST = 90


def helps(outcome: Json) -> int:
    """1 when treatment reliably improves the outcome, −1 when it reliably worsens it, else 0."""
    return direction(outcome["ate"], "adjusted") * (-1 if outcome["lower_is_better"] else 1)


def verdict(outcome: Json) -> str:
    return VERDICTS[outcome["policy"]["verdict"]] if outcome["policy"] else "No rule"


def has_splits(policy: Json) -> bool:
    return "action" not in policy["tree"]["root"]


def design(results: Json) -> str:
    data, spec = results["data"], results["spec"]
    clusters = f" in {count(data['clusters'], 'cluster')}" if spec.get("cluster") else ""
    arms = data["arms"]
    return (
        f"{count(data['rows_used'], 'row')}{clusters}: {data['treated']:,} treated "
        f"({spec['treatment']} = {arms['treated']}) and {data['control']:,} controls "
        f"({spec['treatment']} = {arms['control']})."
    )


def headline(results: Json) -> list[str]:
    outcomes, said = results["outcomes"], []

    def some(names: list[str]) -> str:
        if len(names) == 1 or len(listing(names)) <= LONGEST_LIST:
            return listing(names)
        return f"{len(names)} of the {results['family_size']} outcomes"

    # Where overlap is poor, the average effect is an extrapolation and supports no claim.
    sound = {name: o for name, o in outcomes.items() if not o["overlap"]["poor"]}
    for sign, claim in (
        (1, "On average, treatment improves {}."),
        (-1, "On average, treatment worsens {}."),
        (0, "No average effect is established for {}."),
    ):
        if names := [name for name, outcome in sound.items() if helps(outcome) == sign]:
            said.append(claim.format(some(names)))
    if doubtful := [name for name in outcomes if name not in sound]:
        said.append(
            "Treated and control rows overlap too little to support an average effect on "
            f"{some(doubtful)}."
        )
    verdicts = {name: o["policy"]["verdict"] for name, o in outcomes.items() if o["policy"]}
    if targeted := [name for name in verdicts if verdicts[name] == "target"]:
        said.append(f"A short rule beats untargeted allocation for {some(targeted)}.")
    else:
        said.append(
            f"No rule is {'shown to beat untargeted allocation' if verdicts else 'offered'}."
        )
    if results["failures"]:
        said.append(f"The analysis failed for {some(list(results['failures']))}.")
    return said


def premise(results: Json) -> str:
    if results["spec"].get("propensity") is None:
        return (
            "The chance of treatment was estimated. Unless treatment was randomised, these are "
            "causal effects only if the covariates account for all confounding."
        )
    return "The chance of treatment was given as known, as in a randomised trial."


def _with_level(figure: Json, level: float) -> str:
    estimate, limits = parts(figure, "adjusted")
    return f"{estimate} ({confidence(level)} interval {limits})" if limits else estimate


def effect(name: str, outcome: Json, level: float) -> str:
    ate, sign = outcome["ate"], direction(outcome["ate"], "adjusted")
    estimate = _with_level(ate, level)
    if outcome["overlap"]["poor"]:
        return (
            f"Overlap is too poor to trust the average effect of {estimate}. Weighted "
            f"to the rows that could have had either arm, it is "
            f"{interval(outcome['overlap']['ate'], 'adjusted')}."
        )
    if not sign:
        return (
            f"The average effect is {estimate}, which may be zero. That does not show "
            "that there is none."
        )
    if outcome["kind"] == "binary":
        means = (outcome["arm_means"][arm]["estimate"] for arm in ("control", "treated"))
        size = "from a mean of {} to {}".format(*(number(x, precision(ate)) for x in means))
    else:
        size = f"or {rough(abs(outcome['ate_sd']['estimate']))} standard deviations"
    better = " Lower is better." * outcome["lower_is_better"]
    # "Lowers by" takes a positive amount, so the interval is turned with it.
    turned = {"estimate": sign * ate["estimate"]}
    for kind in ("ci", "adjusted"):
        low, high = sorted(sign * ate[f"{kind}_{end}"] for end in ("low", "high"))
        turned |= {f"{kind}_low": low, f"{kind}_high": high}
    verb = "raises" if sign > 0 else "lowers"
    return f"Treatment {verb} {name} by {_with_level(turned, level)}, {size}.{better}"


def _shortfall(policy: Json) -> str:
    """Why the rule was not recommended."""
    if not has_splits(policy):
        return f"The best rule found makes no split: it treats {policy['rule']}."
    gains = policy["gain"]
    unbeaten = [BASELINES[b] for b in policy["baselines"] if direction(gains[b], "adjusted") < 1]
    faults = [f"does not reliably beat {listing(unbeaten, word='or')}"] if unbeaten else []
    if not policy["stability"]["stable"]:
        faults.append("changes too much when it is refitted")
    return f"The best rule found {', and '.join(faults)}."


def detectable(policy: Json) -> str:
    return (
        f"The test would detect a targeting gain of {rough(policy['detectable_gain'])} per "
        "person four times in five; smaller gains may be missed."
    )


def recommendation(outcome: Json) -> str | None:
    """What to do, as one instruction."""
    policy = outcome["policy"]
    return instruction(policy["rule"]) if policy and policy["verdict"] == "target" else None


def grounds(outcome: Json) -> list[str]:
    """The evidence for the verdict."""
    if not (policy := outcome["policy"]):
        said = outcome["overlap"]["poor"] or not outcome["passes_gate"]  # In `effect`.
        return ["No rule was learnt." + f" {outcome['no_policy']}" * (not said)]
    net = ", net of cost" * bool(outcome["mean_cost"])
    if policy["verdict"] == "target":
        gains = (
            f"{interval(policy['gain'][name], 'adjusted')} over {BASELINES[name]}"
            for name in policy["baselines"]
        )
        return [
            f"On held-out rows the rule treats {percent(policy['share_treated'])}. Per "
            f"person{net}, it gains {listing(gains)}."
        ]
    everyone = f"{interval(policy['net_effect'], 'adjusted')} per person{net}"
    if policy["verdict"] == "treat_all":
        opening = f"Treating everyone gains {everyone}."
    elif policy["verdict"] == "treat_none":
        opening = f"Treating everyone does worse than treating no one: {everyone}."
    elif direction(policy["net_effect"], "adjusted") > 0:
        opening = f"Treating everyone would gain {everyone}, but the budget does not allow it."
    else:
        opening = f"Treating everyone is not clearly better or worse than no one: {everyone}."
    tested = has_splits(policy) and known(policy["detectable_gain"])
    return [opening, _shortfall(policy), *[detectable(policy)] * tested]


def _signs(attribute: Json) -> set[str]:
    groups = attribute["groups"]
    found = {
        "gap": any(direction(group.get("share_gap")) for group in groups),
        "loss": any(direction(group["gain"]) < 0 for group in groups),
    }
    return {sign for sign, holds in found.items() if holds}


def telling(audit: Json) -> list[Json]:
    """Each single attribute, and any intersection with a gap or a loss that its parts hide."""
    alone = {a["name"]: _signs(a) for a in audit["attributes"] if len(a["columns"]) == 1}
    return [
        a
        for a in audit["attributes"]
        if a["name"] in alone or _signs(a).difference(*(alone[name] for name in a["columns"]))
    ]


def equity(outcome: Json) -> list[str]:
    """What the audit of a recommended rule found that a reader must not miss."""
    if not recommendation(outcome) or not outcome["fairness"]:
        return []
    said = []
    for attribute in telling(outcome["fairness"]):
        groups = attribute["groups"]
        if "gap" in _signs(attribute):
            ordered = sorted(groups, key=lambda group: group["share_treated"]["estimate"])
            ends = (
                f"{percent(group['share_treated']['estimate'])} of '{group['group']}'"
                for group in (ordered[-1], ordered[0])
            )
            said.append(f"By {attribute['name']}, it treats {listing(ends)}.")
        proxies = dict.fromkeys(s["variable"] for s in attribute["splits"] if s["proxy"])
        said += [f"Its split on {variable} carries {attribute['name']}." for variable in proxies]
        if any(split["direct"] for split in attribute["splits"]) and len(attribute["columns"]) == 1:
            said.append(f"It splits on {attribute['name']} itself.")
        if losers := [f"'{g['group']}'" for g in groups if direction(g["gain"]) < 0]:
            said.append(f"By {attribute['name']}, it leaves {listing(losers, 3)} worse off.")
    return said


def depth_choice(depths: Json) -> str:
    if depths["cv_gain"] is None:
        return f"Depth {depths['chosen']} was set in advance."
    return (
        f"Depth {depths['chosen']} was chosen. In cross-validation on the training rows, a second "
        f"level added {rough(depths['cv_gain'])}, and had to add {rough(depths['threshold'])}. "
        "The held-out gains played no part in the choice."
    )


def stability(policy: Json) -> str:
    found = policy["stability"]
    agreement, gain = found["agreement"], found["gain"]
    said = (
        f"The rule is {'stable' if found['stable'] else 'unstable'}. Over {found['refits']:,} "
        f"other splits, the median refit agrees with it at {number(agreement['p50'], 2)}, where 0 "
        f"is chance, 1 is the same people treated and {number(found['required'], 1)} is required."
    )
    if gain:
        said += f" Nine in ten refits gain {rough(gain['p05'])} to {rough(gain['p95'])}."
    return said


def ranking(outcome: Json) -> list[str]:
    """The price of a readable rule."""
    found = outcome["ranking"]
    autoc = interval(found["autoc"])
    said = [
        f"The forest's ranking finds people who benefit more than others: its AUTOC is {autoc}."
        if direction(found["autoc"]) > 0
        else f"The forest's ranking is not shown to find who benefits more: its AUTOC is {autoc}."
    ]
    if not 0 < found["share"] < 1:
        return [*said, "The rule treats all held-out rows alike, so there is nothing to compare."]
    said.append(
        f"Treating its top {percent(found['share'])} gains {interval(found['ranking_gain'])} over "
        f"random allocation, and the rule gains {interval(found['rule_gain'])}."
    )
    if known(found["recovered"]):
        share = found["recovered"]
        amount = "all" if share >= 1 else "none" if share <= 0 else percent(share)
        said.append(f"So the rule recovers {amount} of the ranking's estimated gain.")
    clear = {1: "in the ranking's favour", -1: "in the rule's favour", 0: "which may be zero"}
    difference = found["difference"]
    if difference["estimate"] == difference["std_err"] == 0:
        return [*said, "The two treat the same held-out rows."]
    return [*said, f"The difference is {interval(difference)}, {clear[direction(difference)]}."]


def doubts(outcome: Json) -> list[str]:
    """An outcome's own warnings, and those that follow from its figures."""
    said = list(outcome["warnings"])
    if outcome["overlap"]["poor"]:
        said.append("Overlap is poor: some kinds of people were nearly all in one arm.")
    missing = sum(arm["missing"] for arm in outcome["arms"].values())
    if (share := missing / (missing + outcome["n"])) >= MUCH_MISSING:
        said.append(f"The outcome is missing for {percent(share)} of rows, which are left out.")
    if outcome["policy"] and (tree := outcome["policy"]["tree"])["bound"] is not None:
        said.append(
            "The rule meets the caps but is not proved the best that does. On the training rows, "
            f"none gains over {tree['bound'] - tree['reward']:.2g} more per person."
        )
    if outcome["attrition"]["differs"]:
        gap = outcome["attrition"]
        said.append(
            "The outcome is missing at different rates in the two arms, which may bias the effect: "
            f"treated less control is {interval(gap, scale=100, unit=' points')}."
        )
    return said


def cautions(results: Json) -> list[str]:
    """Every warning once, with the outcomes that it concerns."""
    concerned: dict[str, list[str]] = {}
    for name, outcome in results["outcomes"].items():
        in_groups = ["Some groups' figures are in doubt or withheld; see Fairness."]
        audit = outcome["fairness"]
        for warning in doubts(outcome) + (in_groups if audit and audit["warnings"] else []):
            concerned.setdefault(warning, []).append(name)
    everywhere = len(results["outcomes"])
    return list(results["warnings"]) + [
        f"{'Every outcome' if 1 < len(names) == everywhere else listing(names, 5)}: {warning}"
        for warning, names in concerned.items()
    ]
