"""Results saved in format 1, in today's layout and in words true to how they were made.

Such a study had two arms, used complete cases and grf's own adjustment, and judged an exact tree
on one split.
"""

import copy
import math

from grovr.core.files import Json
from grovr.display.phrases import confidence, instruction, known, listing, number, percent, rough

ARM_KEYS = (
    "ate", "ate_sd", "passes_gate", "mean_cost", "risk_ratio", "attrition", "overlap",
    "importance", "evalue", "calibration", "modifiers",
)  # fmt: skip
LATER_OPTIONS = (
    "title", "strata", "received", "budget", "price", "worth", "horizon", "w_hat", "population",
)  # fmt: skip
LATER_LISTS = ("event", "before", "subgroups", "scores", "predicted", "y_hat", "overall")
# Without `current`, the audit compared a rule with the study's own chances of treatment.
ASSIGNMENT = "the study's own assignment"


def brought_up_to_date(results: Json) -> Json:
    if results["format"] > 1:
        return results
    results = copy.deepcopy(results)
    spec, data = results["spec"], results["data"]
    spec |= dict.fromkeys(LATER_OPTIONS) | {name: {} for name in LATER_LISTS}
    spec |= {"nuisance": "grf", "complete_cases": True}
    data["arm_rows"] = {arm: data[arm] for arm in ("control", "treated")}
    for outcome in results["outcomes"].values():
        _update_effect(outcome, data["rows_used"])
        if outcome["policy"]:
            _update_policy(outcome, results)
        if outcome["fairness"] and not spec["current"]:
            _rename_current(outcome["fairness"])
    policies = [o["policy"] for o in results["outcomes"].values() if o["policy"]]
    made = {"every_figure": True, "learner": _learner(spec, policies) if policies else []}
    made |= {} if spec["current"] else {"current": ASSIGNMENT}
    absent: Json = {"baseline": [], "balance": [], "labels": {}, "units": {}, "overall": None}
    return results | absent | {"made": made}


def _update_effect(outcome: Json, enrolled: int) -> None:
    ate, calibration = outcome["ate"], outcome["calibration"]
    outcome["evalue"] |= {"needed": True, "strongest_confounder": None}
    if calibration:
        calibration["reading"] = _reading(calibration["differential"])
    tested = known(ate["std_err"]) and ate["std_err"] > 0
    p_value = math.erfc(abs(ate["estimate"]) / ate["std_err"] / math.sqrt(2)) if tested else None
    arm = {key: outcome[key] for key in ARM_KEYS} | {"p_value": p_value}
    arm |= {"adjustment": {"failed": False, "bias": None}}
    arm |= dict.fromkeys(("if_lost", "compliers", "complied"))
    covers = {"enrolled": enrolled, "n": outcome["n"], "left_out": {}, "complete_cases": True}
    outcome |= {"by_arm": {"treated": arm}, "covers": covers}
    outcome |= {"nuisance": {"method": "causal_forest", "learners": {}}}
    outcome |= dict.fromkeys(("values", "lost", "subgroups"))


def _reading(slope: Json) -> str:
    shown = known(slope["p_value"]) and slope["p_value"] < 0.05
    return (
        f"Those who are predicted a larger effect {'do' if shown else 'were not shown to'} have "
        f"one (a slope of {number(slope['estimate'], 2)}, where 1 is exact). That does not show "
        f"that {'targeting would pay' if shown else 'the effect is the same for everyone'}."
    )


def _update_policy(outcome: Json, results: Json) -> None:
    policy, cap = outcome["policy"], results["spec"]["max_share"]
    advice = {
        "target": (policy["rule"], policy["share_treated"], policy["gain"]["treat_none"]),
        "treat_all": ("everyone", 1.0, policy["net_effect"]),
        "treat_none": ("no one", 0.0, None),
    }
    who, share, gain = advice.get(policy["verdict"], (None, None, None))
    worth = {"share_treated": share, "gain": gain, "net_of_cost": bool(outcome["mean_cost"])}
    worth |= dict.fromkeys(("spend", "cost_per_unit", "break_even_price"))
    worth |= dict.fromkeys(("number_needed_to_treat", "totals"))
    policy |= {
        "protocol": "split",
        "level": results["adjusted_level"],
        "arm": "treated" if policy["verdict"] == "treat_all" else None,
        "recommendation": who and instruction(who),
        "instruction": instruction(policy["rule"]),
        "budget": None if cap is None else {"kind": "share", "limit": cap},
        "money": {"recommended": gain and worth, "tree": None, "everyone": {}},
        "net_effects": {"treated": policy["net_effect"]},
        "rivals": [],
        "by_price": [],
        "other_outcomes": {},
        # The saved file held the tree, whatever the verdict.
        "rule_file": policy["rule_file"] if policy["verdict"] == "target" else None,
    }
    for leaf in policy["leaves"]:
        leaf |= {"chance": 1.0, "priority": 0, "in_sample": False}
        leaf["effects"] = {"treated": leaf["effect"]}
    if (depths := policy["depths"])["cv_gain"] is not None:
        depths["reading"] = (
            f"Depth {depths['chosen']} was chosen. In cross-validation on the training rows, a "
            f"second level added {rough(depths['cv_gain'])}, and had to add "
            f"{rough(depths['threshold'])}. The held-out gains played no part in the choice."
        )
    if frontiers := outcome["frontiers"]:
        for frontier in filter(None, (frontiers["budget"], *frontiers["gap"].values())):
            frontier |= {"unit": "share", "withheld": 0}


def _rename_current(audit: Json) -> None:
    for attribute in audit["attributes"]:
        for said in attribute["findings"].values():
            said[:] = [sentence.replace("current practice", ASSIGNMENT) for sentence in said]


def _learner(spec: Json, policies: list[Json]) -> list[str]:
    """How the rules were found and judged."""
    named = f", and for {listing(spec['policy_outcomes'])}" if spec["policy_outcomes"] else ""
    exact = all(policy["tree"]["exact"] for policy in policies)
    engines = {"grovr" if p["tree"]["engine"] == "native" else "policytree" for p in policies}
    sizes = dict.fromkeys(f(p["min_node_size"] for p in policies) for f in (min, max))
    said = [
        "A policy tree (Athey and Wager, 2021; Sverdrup et al., 2020) was sought for each outcome "
        f"whose interval excludes zero{named}.",
        f"Its rewards were out-of-bag doubly robust scores. {percent(spec['test_share'])} of "
        f"{'clusters' if spec['cluster'] else 'rows'} were held out at random, and the tree was "
        f"found on the rest by {'exact search' if exact else 'a search not always exact'} in "
        f"{listing(sorted(engines))}, with at least {' to '.join(map(str, sizes))} rows in a leaf.",
    ]
    if spec["max_share"] is not None:
        said.append(f"It could treat at most {confidence(spec['max_share'])} of training rows.")
    folds = "{repeats} repeats of {folds}-fold".format(**policies[0]["depths"])
    return [
        *said,
        f"Depth was fixed at {spec['depth']}."
        if spec["depth"]
        else f"Depth 2 was preferred to depth 1 only if it gained {spec['depth_threshold']:g} "
        f"standard deviations more in {folds} cross-validation on the training rows.",
        "The tree was then evaluated once on the held-out rows, by paired comparisons, and "
        f"refitted on {spec['refits']:,} other splits to judge its stability by Cohen's kappa. The "
        "verdict is to target only when it is stable and beats every feasible untargeted "
        "alternative.",
    ]
