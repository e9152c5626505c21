"""An outcome's figures as a reader should see them: risks in points, and columns by label."""

from collections.abc import Callable
from typing import Any

from grovr.core.files import Json, plain
from grovr.display.phrases import scaled
from grovr.fairness.wording import answer

# Where the figures in an outcome's own units are. A star is every item, and commas are choices.
IN_OWN_UNITS = (
    "by_arm.*.ate,compliers,mean_cost",
    "by_arm.*.overlap.ate",
    "by_arm.*.adjustment.bias",
    "by_arm.*.evalue.strongest_confounder.shift",
    "by_arm.*.if_lost.scenarios.*.arm,control,both",
    "subgroups.*.by_arm.*.groups,differences.*",
    "by_arm.*.modifiers.modifiers.*.inside,outside",
    "policy.value,net_effect,over_current,detectable_gain",
    "policy.gain,net_effects.*",
    "policy.rivals,by_price.*.gain",
    "policy.money.recommended,tree.gain",
    "policy.money.everyone.*.gain",
    "policy.leaves.*.effect",
    "policy.leaves.*.effects.*",
    "policy.depths.threshold,cv_gain,difference",
    "policy.depths.trees.*.value,gain",
    "policy.stability.gain.*",
    "ranking.autoc,ranking_gain,rule_gain,difference",
    "ranking.toc.rules.*.rate",
    "ranking.toc.rules.*.estimate,std_err.*",
    "ranking.qini.gain,std_err.*",
    "ranking.qini.arms.*.gain",
    "frontiers.budget.points.*.gain,change",
    "frontiers.gap.*.points.*.gain,change",
    "partition.*.cells.*.benefit",
    "fairness.attributes.*.groups.*.benefit,gain,forgone,gain_over_current",
    "fairness.attributes.*.groups.*.gap_none,gap_current,gap_rule,gap_change,gap_change_current",
)
COLUMN_NAMES = (
    "by_arm.*.evalue.strongest_confounder.covariate",
    "policy.stability.variables.*.feature",
    "partition.*.x,y.name",
    "frontiers.gap.*.attribute",
    "fairness.attributes.*.splits.*.variable",
    "fairness.attributes.*.columns.*",
)


def restated(outcome: Json, scale: float, labels: dict[str, str], columns: set[str]) -> Json:
    """A copy with its own units multiplied by `scale`, and `labels` for the names of columns."""

    def rescale(value: Any) -> Any:
        return scaled(value, scale) if isinstance(value, dict) else value * scale

    def relabel(name: str) -> str:
        """A column, or one of its levels as in "region=north"."""
        column, _, level = name.partition("=")
        if name in columns or name in labels or column not in columns:
            return labels.get(name, name)
        return f"{labels.get(column, column)}: {level}"

    outcome = plain(outcome)
    for arm in outcome["by_arm"].values():
        for found in (arm.get("modifiers") or {}).get("modifiers", ()):
            found["title"] = (
                labels.get(found["name"]) or found.get("title") or relabel(found["name"])
            )
    for paths, change in ((IN_OWN_UNITS, rescale), (COLUMN_NAMES, relabel)):
        for path in paths:
            _change_at(outcome, path.split("."), change)
    audit = outcome["fairness"]
    for attribute in audit["attributes"] if audit and (scale != 1 or labels) else ():
        attribute["name"] = " × ".join(attribute["columns"])
        attribute["findings"] = answer(attribute, audit)
    return outcome


def _change_at(content: Any, path: list[str], change: Callable[[Any], Any]) -> None:
    step, *rest = path
    keys: list[Any] = list(range(len(content)) if isinstance(content, list) else content)
    for key in keys if step == "*" else set(keys) & set(step.split(",")):
        if content[key] is None:
            continue
        if rest:
            _change_at(content[key], rest, change)
        else:
            content[key] = change(content[key])
