"""A study's figures as flat tables, with every digit and in the units of results.json."""

from collections.abc import Iterator

import pandas as pd

from grovr.core.files import Json
from grovr.report.view import StudyView, frontiers_of

type Rows = Iterator[tuple[str, Json]]

OUTCOME_KEYS = ("n", "kind", "lower_is_better", "sd", "arm_means")
ARM_KEYS = (
    "ate",
    "ate_sd",
    "p_value",
    "risk_ratio",
    "evalue",
    "compliers",
    "complied",
    "passes_gate",
)
RULE_KEYS = (
    "verdict", "recommendation", "protocol", "depth", "rule", "n_train", "n_test", "share_treated",
    "value", "gain", "net_effect", "detectable_gain",
)  # fmt: skip


def _only(content: Json, keys: tuple[str, ...]) -> Json:
    return {key: content[key] for key in keys}


def _without(content: Json, *keys: str) -> Json:
    return {key: value for key, value in content.items() if key not in keys}


def _effect_rows(outcome: Json) -> Rows:
    for name, arm in outcome["by_arm"].items():
        about = {"arm": name}
        yield "effects", about | _only(outcome, OUTCOME_KEYS) | _only(arm, ARM_KEYS)
        checks = {"arms": outcome["arms"]} | _only(arm, ("attrition", "calibration", "adjustment"))
        yield "diagnostics", about | checks | {"overlap": _without(arm["overlap"], "histogram")}
        for covariate, share in (arm["importance"] or {}).items():
            yield "importance", about | {"covariate": covariate, "share": share}
        for scenario in arm["if_lost"]["scenarios"] if arm["if_lost"] else ():
            yield "if_lost", about | _without(scenario, "arm") | {"treated": scenario["arm"]}
        for column, found in (outcome["subgroups"] or {}).items():
            tests, own = _only(found, ("p_value", "p_adjusted")), found["by_arm"][name]
            for group, effect in own["groups"].items():
                difference = {"difference": own["differences"].get(group)}
                yield (
                    "subgroups",
                    about | {"column": column, "group": group} | effect | difference | tests,
                )
    yield from (("lost", row) for row in outcome["lost"] or ())
    for name, curve in outcome["curves"]["arms"].items() if outcome.get("curves") else ():
        for position, time in enumerate(outcome["curves"]["times"]):
            yield "curves", {"arm": name, "time": time} | {k: v[position] for k, v in curve.items()}


def _rule_rows(policy: Json) -> Rows:
    stability, money = policy["stability"], policy["money"]
    yield "rules", _only(policy, RULE_KEYS) | {"stability": _without(stability, "variables")}
    yield from (("leaves", leaf) for leaf in policy["leaves"])
    yield from (("depths", tree) for tree in policy["depths"]["trees"])
    yield from (("stability", variable) for variable in stability["variables"])
    yield from (("prices", row) for row in policy["by_price"])
    for other, effect in policy["other_outcomes"].items():
        yield "other_outcomes", {"other": other} | effect
    options = [(name, None, money[name]) for name in ("recommended", "tree")]
    for name, arm, figures in options + [("everyone", *item) for item in money["everyone"].items()]:
        if figures:
            yield "money", {"allocation": name, "arm": arm} | figures


def _audit_rows(audit: Json) -> Rows:
    for attribute in audit["attributes"]:
        about = {"attribute": attribute["name"]}
        for group in attribute["groups"]:
            flags = {"flags": " ".join(group["flags"]), "reference": attribute["reference"]}
            yield "fairness", about | group | flags
        yield from (("proxies", about | _without(s, "shares")) for s in attribute["splits"])
        for leaf in attribute["leaves"]:
            for group, share in leaf["shares"].items():
                in_leaf = {"group": group, "share_of_leaf": share}
                yield "composition", about | _without(leaf, "shares") | in_leaf


def _rows(outcome: Json) -> Rows:
    """Each row that an outcome adds, with the name of its table."""
    yield from _effect_rows(outcome)
    if outcome["policy"]:
        yield from _rule_rows(outcome["policy"])
    if outcome["ranking"]:
        yield "ranking", _without(outcome["ranking"], "toc", "qini")
    for frontier in frontiers_of(outcome):
        yield from (("frontiers", _without(frontier, "points") | p) for p in frontier["points"])
    if outcome["fairness"]:
        yield from _audit_rows(outcome["fairness"])


def flat_tables(study: StudyView) -> dict[str, pd.DataFrame]:
    results = study.results
    rows = {"columns": study.data["columns"]} | _only(results, ("baseline", "balance"))
    rows["failures"] = [{"outcome": k, "message": v} for k, v in results["failures"].items()]
    for outcome in study.decided:
        for table, row in _rows(outcome.saved):
            if not (outcome.is_overall and table in ("effects", "diagnostics", "lost", "if_lost")):
                rows.setdefault(table, []).append({"outcome": outcome.name} | row)
    return {
        table: pd.json_normalize(content, sep="_").dropna(axis=1, how="all")
        for table, content in rows.items()
        if content
    }
