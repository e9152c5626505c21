"""A study's reproduce.R, written from its results alone."""

import math
from collections.abc import Iterator

from grovr.core.files import Json
from grovr.rules.nodes import Leaf, Node
from grovr.rules.tree import PolicyTree
from grovr.study.literals import Exact, literal
from grovr.study.results import ruled
from grovr_bridge import r_file

POLICYTREE_SECONDS = 10
BODIES = {1: "scripts/study-format-1.R", 2: "scripts/study.R"}
MOST_BALANCED = 20


def script(results: Json) -> str:
    """The whole script: fixed code, after one list that holds nothing but literals."""
    spec = results["spec"]
    study = {
        **{key: spec[key] for key in ("seed", "num_trees", "equalize_cluster_weights")},
        "arms": len(results["data"]["arms"]),
        "adjusted_level": results["adjusted_level"],
        "rules_use_covariates": spec["policy_covariates"] == spec["covariates"],
        "most_seconds": POLICYTREE_SECONDS,
        "outcomes": [
            {
                "name": name,
                "number": number,
                "binary": figures["kind"] == "binary",
                "lower_is_better": figures["lower_is_better"],
                **(_fitting(results, name) if results["format"] > 1 else {}),
                "policy": figures["policy"] and _policy(figures["policy"], spec),
                "reported": reported(results, name),
            }
            for name, (number, figures) in ruled(results).items()
        ],
    }
    frame, body = (
        r_file(name).read_text(encoding="utf-8")
        for name in ("scripts/reproduce.R", BODIES[results["format"]])
    )
    whole = frame.replace("recompute <- NULL\n", body, 1)
    return whole.replace("study <- NULL", f"study <- {literal(study)}", 1)


def _fitting(results: Json, name: str) -> Json:
    figures, spec = ruled(results)[name][1], results["spec"]
    method, risks = figures["nuisance"]["method"], figures.get("values")
    own = spec["strata"] or spec["w_hat"] or name in (*spec["y_hat"], *spec["event"])
    whole = figures["covers"]["n"] == figures["n"]
    limits = (arm["risk_ratio"] if risks else arm["ate"] for arm in figures["by_arm"].values())
    arms = list(results["data"]["arms"])
    return {
        "method": method,
        "plain": method == "causal_forest"
        and whole
        and not (own or figures["nuisance"]["learners"]),
        "sd": figures["sd"],
        "no_event": risks and risks[0],
        "limits": [x and (x["adjusted_low"], x["adjusted_high"]) for x in limits],
        "balance": [
            {"covariate": entry["covariate"], "arm": arms.index(entry["arm"])}
            for entry in _balance(results, name)
        ],
    }


def _balance(results: Json, name: str) -> list[Json]:
    """Numeric covariates' balance is checked once, with the first outcome."""
    if name != next(iter(results["outcomes"])) or results["outcomes"][name]["overlap"]["poor"]:
        return []
    numbers = {row["covariate"] for row in results["baseline"] if row["kind"] == "number"}
    entries = (e for e in results["balance"] if e["covariate"] in numbers and e["level"] is None)
    return [entry for entry in entries if entry["after"]][:MOST_BALANCED]


def reported(results: Json, name: str) -> dict[str, float]:
    """One outcome's figures, under the names by which the script recomputes them."""
    figures = ruled(results)[name][1]
    found = dict(_format_1(figures) if results["format"] == 1 else _effects(results, name))
    if policy := figures["policy"]:
        found |= {"share treated": policy["share_treated"], **_with_error("value", policy["value"])}
        for baseline, gain in policy["gain"].items():
            found |= _with_error(f"gain over {baseline}", gain)
        reward = policy.get("smoothed_gain", policy["tree"]["reward"])
        found["training reward"] = reward
        if not _unsearchable(policy, results["spec"]):
            found["policytree's best training reward"] = reward
    return {key: float(value) for key, value in found.items() if value is not None}


def _format_1(figures: Json) -> Json:
    found = _with_error("ATE", figures["ate"]) | {"SD": figures["sd"]} | _evalues(figures)
    found |= {f"ATE {side}": figures["ate"][f"adjusted_{side}"] for side in ("low", "high")}
    return found | {"training share treated": (figures["policy"] or {}).get("share_treated_train")}


def _effects(results: Json, name: str) -> Iterator[tuple[str, float | None]]:
    figures = ruled(results)[name][1]
    means = [mean["estimate"] for mean in (figures["arm_means"] or {}).values()]
    if figures["kind"] in ("continuous", "binary"):
        yield "SD", figures["sd"]
    if _fitting(results, name)["plain"]:
        yield "ATE by plain grf", figures["ate"]["estimate"]
    for position, (arm, own) in enumerate(figures["by_arm"].items(), 1):
        found = _with_error("ATE", own["ate"]) | _evalues(own)
        if figures["ate"]:  # With two arms the figures stand twice, and both must hold.
            again = _with_error("ATE", figures["ate"]) | _evalues(figures)
            found = {key: x if x == again[key] else math.nan for key, x in found.items()}
        found |= {"mean of control": means[0], "mean of arm": means[position]} if means else {}
        found["effect on compliers"] = (own["compliers"] or {}).get("estimate")
        for column, subgroups in enumerate((figures["subgroups"] or {}).values(), 1):
            for group, effect in enumerate(subgroups["by_arm"][arm]["groups"].values(), 1):
                found |= _with_error(f"subgroup {column}.{group}", effect)
        suffix = f", arm {position}" * (len(figures["by_arm"]) > 1)
        yield from ((key + suffix, value) for key, value in found.items())
    for position, entry in enumerate(_balance(results, name), 1):
        yield f"balance {position}", entry["after"]


def _evalues(figures: Json) -> Json:
    evalue = figures["evalue"] or {}
    return {"E-value": evalue.get("point"), "E-value of limit": evalue.get("limit")}


def _with_error(name: str, estimate: Json | None) -> Json:
    return {name: estimate["estimate"], f"{name} SE": estimate["std_err"]} if estimate else {}


def _unsearchable(policy: Json, spec: Json) -> str | None:
    if any(spec.get(cap) is not None for cap in ("max_share", "max_gap", "budget")):
        return "policytree cannot cap a share or a gap, so the search was not repeated."
    if not policy["depth"] or not policy["tree"]["encoding"]["columns"]:
        return "The rule makes no split, so there is no search to repeat."
    return None


def _policy(policy: Json, spec: Json) -> Json:
    tree = PolicyTree.from_dict(policy["tree"])
    return {
        "treats": policy["rule"],
        "depth": policy["depth"],
        "min_node_size": policy["min_node_size"],
        "unsearchable": _unsearchable(policy, spec),
        "columns": tuple(tree.encoding.feature_names),
        "rule": _node(tree.root),
    }


def _node(node: Node) -> Json:
    if isinstance(node, Leaf):
        return {"action": node.action, "chance": Exact(node.chance), "otherwise": node.otherwise}
    return {
        "column": node.feature + 1,
        "threshold": Exact(node.threshold),
        "missing_left": node.missing_left,
        "left": _node(node.left),
        "right": _node(node.right),
    }
