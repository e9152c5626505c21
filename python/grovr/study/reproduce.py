"""A study's reproduce.R, and the exact inputs that it reads."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING

from grovr.core.files import Json
from grovr.rules.nodes import Leaf, Node
from grovr.rules.tree import PolicyTree
from grovr_bridge import r_file

if TYPE_CHECKING:
    from grovr.study.design import Design

PLACEHOLDER = "study <- NULL"
POLICYTREE_SECONDS = 10


class Exact(float):
    """A number to write in hexadecimal: R can misread the last bit of a decimal."""


def input_files(design: "Design") -> dict[str, bytes]:
    """The study's arrays as raw doubles, column by column, under their names in private/."""
    same = design.spec.policy_covariates == design.spec.covariates
    arrays = {
        "treatment": design.treatment,
        "covariates": design.covariates,
        "rule_covariates": None if same else design.policy_covariates,
        "weights": design.weights,
        "clusters": design.clusters,
        "propensity": design.propensity,
        "held_out": design.test,
    }
    for number, name in enumerate(design.spec.outcomes, 1):
        arrays |= {f"outcome-{number}": design.outcomes[name], f"cost-{number}": design.costs[name]}
    columns = "".join(f"{_storable(name)}\0" for name in design.policy_encoding.feature_names)
    return {"r/rule_columns.txt": columns.encode()} | {
        f"r/{name}.f64": values.astype("<f8").tobytes("F")
        for name, values in arrays.items()
        if values is not None
    }


def script(results: Json) -> str:
    """The whole script: fixed code, after one list that holds nothing but literals."""
    spec = results["spec"]
    study = {
        **{key: spec[key] for key in ("seed", "num_trees", "equalize_cluster_weights")},
        "adjusted_level": results["adjusted_level"],
        "rules_use_covariates": spec["policy_covariates"] == spec["covariates"],
        "most_seconds": POLICYTREE_SECONDS,
        "outcomes": [
            {
                "name": name,
                "number": spec["outcomes"].index(name) + 1,
                "binary": figures["kind"] == "binary",
                "lower_is_better": figures["lower_is_better"],
                "policy": figures["policy"] and _policy(figures["policy"], spec),
                "reported": reported(figures),
            }
            for name, figures in results["outcomes"].items()
        ],
    }
    template = r_file("scripts/reproduce.R").read_text(encoding="utf-8")
    return template.replace(PLACEHOLDER, f"study <- {_literal(study)}", 1)


def reported(figures: Json) -> dict[str, float]:
    """One outcome's figures, under the names by which the script recomputes them."""
    evalue, policy = figures["evalue"] or {}, figures["policy"]
    found = _with_error("ATE", figures["ate"]) | {"SD": figures["sd"]}
    found |= {f"ATE {side}": figures["ate"][f"adjusted_{side}"] for side in ("low", "high")}
    found |= {"E-value": evalue.get("point"), "E-value of limit": evalue.get("limit")}
    if policy:
        found |= {"share treated": policy["share_treated"], **_with_error("value", policy["value"])}
        for baseline in ("treat_none", "treat_all", "random"):
            found |= _with_error(f"gain over {baseline}", policy["gain"][baseline])
        found["training share treated"] = policy["share_treated_train"]
        found["training reward"] = policy["tree"]["reward"]
        found["policytree's best training reward"] = policy["tree"]["reward"]
    return {name: float(value) for name, value in found.items() if value is not None}


def _with_error(name: str, estimate: Json) -> Json:
    return {name: estimate["estimate"], f"{name} SE": estimate["std_err"]}


def _policy(policy: Json, spec: Json) -> Json:
    tree, unsearchable = PolicyTree.from_dict(policy["tree"]), None
    if spec["max_share"] is not None or spec["max_gap"] is not None:
        unsearchable = "policytree cannot cap a share or a gap, so the search was not repeated."
    elif not tree.encoding.features:
        unsearchable = "The rule had no column to split on, so there is no search to repeat."
    return {
        "treats": policy["rule"],
        "depth": policy["depth"],
        "min_node_size": policy["min_node_size"],
        "unsearchable": unsearchable,
        "columns": tuple(tree.encoding.feature_names),
        "rule": _node(tree.root),
    }


def _node(node: Node) -> Json:
    if isinstance(node, Leaf):
        return {"action": node.action}
    return {
        "column": node.feature + 1,
        "threshold": Exact(node.threshold),
        "missing_left": node.missing_left,
        "left": _node(node.left),
        "right": _node(node.right),
    }


def _storable(text: str) -> str:
    """R's strings hold neither NUL nor half of a surrogate pair."""
    return text.replace("\0", "\ufffd").encode(errors="replace").decode()


def _literal(value: object, indent: str = "") -> str:
    """A value as R source. Text is escaped down to plain ASCII, so it can only ever be text."""
    inner = indent + "  "
    match value:
        case None:
            return "NULL"
        case bool():
            return str(value).upper()
        case int() | float() if not math.isfinite(value):
            return str(value).replace("inf", "Inf").replace("nan", "NaN")
        case Exact() if not (value.is_integer() and abs(value) < 1e15):
            return value.hex()
        case int() | float():
            return repr(value)
        case str():
            safe = (
                c if " " <= c <= "~" and c not in '"\\' else f"\\U{{{ord(c):x}}}"
                for c in _storable(value)
            )
            return f'"{"".join(safe)}"'
        case Mapping():
            names = [k if k.isascii() and k.isidentifier() else _literal(k) for k in value]
            items = [
                f"{k} = {_literal(v, inner)}" for k, v in zip(names, value.values(), strict=True)
            ]
        case list() | tuple():
            items = [_literal(item, inner) for item in value]
        case _:
            raise TypeError(f"{value!r} has no R literal.")
    function = "c" if isinstance(value, tuple) else "list"
    if len(line := ", ".join(items)) + len(indent) < 70:
        return f"{function}({line})"
    return f"{function}(\n{inner}" + f",\n{inner}".join(items) + f"\n{indent})"
