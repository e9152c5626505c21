"""A fitted policy tree: it predicts, prints, plots and saves, all without R."""

import math
import warnings
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from html import escape
from typing import Any

import pandas as pd

from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, PathLike, plain, write_json
from grovr.core.formats import Format
from grovr.rules.apply import apply_rule
from grovr.rules.explain import explain_rule
from grovr.rules.nodes import Leaf, Node, Split
from grovr.rules.plots import plot_tree
from grovr.rules.policytree import r_matrix, save_rds, to_r
from grovr.rules.rule import Rule
from grovr.rules.sentences import describe_leaf
from grovr.rules.sharing import encoding_from_dict, encoding_to_dict
from grovr.rules.sql import to_sql
from grovr.rules.wording import describe_branch

RULE = Format("rule", 2)
ADVICE = {"treat_all": "to treat everyone", "treat_none": "to treat no one", "lottery": "a lottery"}


@dataclass(frozen=True, repr=False)
class PolicyTree(Rule):
    """A rule that gives each row one of `actions`.

    `reward` is its weighted mean reward on the rows that it was fitted to, which overstates its
    value on new rows. When `exact` is false a better tree may exist, and `bound`, where known,
    is a mean reward that none exceeds.
    """

    engine: str = "native"
    exact: bool = True
    reward: float | None = None
    bound: float | None = None

    apply = apply_rule
    explain = explain_rule
    plot = plot_tree
    to_sql = to_sql
    to_r = to_r
    save_rds = save_rds
    r_matrix = r_matrix

    def _heading(self) -> str:
        search = "exact" if self.exact else "approximate"
        return f"Policy tree of depth {self.depth} ({search} search, {self.engine} engine)"

    def _lines(self, node: Node, indent: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            turn = f" (priority {node.priority})" * bool(node.priority)
            yield f"{indent}→ {describe_leaf(node, self.actions)}{turn}"
            return
        for child, left in ((node.left, True), (node.right, False)):
            yield f"{indent}if {describe_branch(node, left, self.encoding.features)}"
            yield from self._lines(child, indent + "    ")

    def __repr__(self) -> str:
        return "\n".join([self._heading(), *self._lines(self.root, "")])

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return f"<p>{escape(self._heading())}</p>{self.to_frame().to_html()}"

    def to_dict(self) -> Json:
        """The rule as it is saved: without unused columns, or rare levels that it can spare."""
        actions = [a if isinstance(a, str | int | float) else str(a) for a in plain(self.actions)]
        return {
            "format": RULE.number,
            "actions": actions,
            "control_first": self.control_first,
            "root": self._node_to_dict(self.root),
            "encoding": encoding_to_dict(self),
            "engine": self.engine,
            "exact": self.exact,
            "reward": self.reward,
            "bound": self.bound,
        }

    def _node_to_dict(self, node: Node) -> Json:
        if isinstance(node, Leaf):
            usual = asdict(Leaf(node.action))
            unusual = {key: value for key, value in asdict(node).items() if value != usual[key]}
            return {"action": int(node.action), **plain(unusual)}
        feature, threshold = self.encoding.features[node.feature], float(node.threshold)
        return {
            "column": feature.column.name,
            "level": feature.level,
            "threshold": threshold if math.isfinite(threshold) else str(threshold),
            "missing": "left" if node.missing_left else "right",
            "left": self._node_to_dict(node.left),
            "right": self._node_to_dict(node.right),
        }

    @classmethod
    def from_dict(cls, content: Json) -> "PolicyTree":
        def build(node: Any) -> Node:
            if "action" in node:
                arm, chance = range(len(actions)).index, float(node.get("chance", 1))
                if not 0 <= chance <= 1:
                    raise ValueError("a chance is not between 0 and 1")
                priority = range(2**20).index(node.get("priority", 0))
                return Leaf(arm(node["action"]), chance, priority, arm(node.get("otherwise", 0)))
            threshold = float(node["threshold"])
            if math.isnan(threshold):
                raise ValueError("a threshold is not a number")
            return Split(
                positions[node["column"], node["level"]],
                threshold,
                {"left": True, "right": False}[node["missing"]],
                build(node["left"]),
                build(node["right"]),
            )

        try:
            actions, encoding = tuple(content["actions"]), encoding_from_dict(content["encoding"])
            positions = {(f.column.name, f.level): i for i, f in enumerate(encoding.features)}
            fit = (content[key] for key in ("engine", "exact", "reward", "bound"))
            first = bool(content.get("control_first"))
            return cls(build(content["root"]), encoding, actions, *fit, control_first=first)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"This is not a whole grovr rule: {error!r}. Use an unedited file from a study's "
                "rules folder, or from `tree.save()`."
            ) from None

    def save(self, path: PathLike) -> None:
        """Write the rule as JSON, for `load_rule` and `grovr apply`."""
        write_json(self.to_dict(), path)


def study_rule(outcome: str, verdict: str, recommended: Json | None, best: Json) -> Json:
    """What a study saves: the rule that it recommends, and apart from it the best tree found."""
    content = (recommended or {"format": RULE.number}) | {"outcome": outcome, "verdict": verdict}
    return content if best == recommended else content | {"unrecommended": best}


def rule_from(content: Json, *, unrecommended: bool = False) -> PolicyTree:
    """The rule in a saved file's content. See `load_rule`."""
    verdict, outcome = str(content.get("verdict", "target")), content.get("outcome")
    said = f"its verdict for {outcome!r} was {ADVICE.get(verdict, verdict)}"
    if "unrecommended" in content and unrecommended:
        content = content["unrecommended"]
    elif "unrecommended" in content and "root" not in content:
        raise InputError(
            f"The study recommends no rule: {said}. To use the best tree that it found all the "
            "same, pass unrecommended=True."
        )
    # A study's file in format 1 holds its best tree, whatever the verdict.
    elif verdict == "target" or content.get("format") != 1:
        return PolicyTree.from_dict(content)
    rule = PolicyTree.from_dict(content)
    warnings.warn(f"The study did not recommend this rule: {said}.", GrovrWarning, stacklevel=3)
    return rule


def load_rule(path: PathLike, *, unrecommended: bool = False) -> PolicyTree:
    """Open a saved rule. Nothing in the file is run.

    A study's file gives the rule that the study recommends, and is refused if there is none.
    With `unrecommended` it gives the best tree that the study found, whatever its verdict.
    """
    content = RULE.read(path)
    try:
        return rule_from(content, unrecommended=unrecommended)
    except InputError as error:
        raise InputError(f"In '{path}': {error}") from None
