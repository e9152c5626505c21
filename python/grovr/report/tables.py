"""A study's figures as flat tables, with every digit."""

from collections.abc import Iterator

import pandas as pd

from grovr.core.files import Json

EFFECT_KEYS = (
    "n", "kind", "lower_is_better", "sd", "ate", "ate_sd", "arm_means", "risk_ratio", "evalue",
    "passes_gate",
)  # fmt: skip
RULE_KEYS = (
    "verdict", "depth", "rule", "n_train", "n_test", "share_treated", "value", "gain", "net_effect",
    "detectable_gain",
)  # fmt: skip


def frontiers(outcome: Json) -> list[Json]:
    found = outcome["frontiers"] or {}
    return [f for f in (found.get("budget"), *(found.get("gap") or {}).values()) if f]


def _without(content: Json, *keys: str) -> Json:
    return {key: value for key, value in content.items() if key not in keys}


def _rows(outcome: Json) -> Iterator[tuple[str, Json]]:
    """Each row that an outcome adds, with the name of its table."""
    yield "effects", {key: outcome[key] for key in EFFECT_KEYS}
    checks = {key: outcome[key] for key in ("arms", "attrition", "calibration")}
    yield "diagnostics", checks | {"overlap": _without(outcome["overlap"], "histogram")}
    for covariate, share in outcome["importance"].items():
        yield "importance", {"covariate": covariate, "share": share}
    if policy := outcome["policy"]:
        stability = policy["stability"]
        summary = {"stability": _without(stability, "variables")}
        yield "rules", {key: policy[key] for key in RULE_KEYS} | summary
        yield from (("leaves", leaf) for leaf in policy["leaves"])
        yield from (("depths", tree) for tree in policy["depths"]["trees"])
        yield from (("stability", variable) for variable in stability["variables"])
    if outcome["ranking"]:
        yield "ranking", _without(outcome["ranking"], "toc", "qini")
    for frontier in frontiers(outcome):
        yield from (("frontiers", _without(frontier, "points") | p) for p in frontier["points"])
    for attribute in outcome["fairness"]["attributes"] if outcome["fairness"] else ():
        about = {"attribute": attribute["name"]}
        for group in attribute["groups"]:
            flags = {"flags": " ".join(group["flags"]), "reference": attribute["reference"]}
            yield "fairness", about | group | flags
        yield from (("proxies", about | _without(s, "shares")) for s in attribute["splits"])
        for leaf in attribute["leaves"]:
            for group, share in leaf["shares"].items():
                in_leaf = {"group": group, "share_of_leaf": share}
                yield "composition", about | _without(leaf, "shares") | in_leaf


def tables(results: Json) -> dict[str, pd.DataFrame]:
    rows: dict[str, list[Json]] = {"columns": results["data"]["columns"]}
    for name, outcome in results["outcomes"].items():
        for table, row in _rows(outcome):
            rows.setdefault(table, []).append({"outcome": name} | row)
    if failures := results["failures"]:
        rows["failures"] = [{"outcome": name, "message": why} for name, why in failures.items()]
    return {
        table: pd.json_normalize(content, sep="_").dropna(axis=1, how="all")
        for table, content in rows.items()
    }
