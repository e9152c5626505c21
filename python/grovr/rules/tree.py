"""A fitted policy tree: it predicts, prints, plots and saves, all without R."""

import math
import warnings
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any

import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json, PathLike, plain, write_json
from grovr.core.formats import Format
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.rules.nodes import Leaf, Node, Split, assign, depth_of, leaves_of, route, splits_of
from grovr.rules.wording import describe_branch, describe_path

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from grovr.rules.apply import Assignment
    from grovr.rules.explain import Explanation
    from grovr.rules.sql import Dialect

RULE = Format("rule", 1)


@dataclass(frozen=True, repr=False)
class PolicyTree(Result):
    """A rule that gives each row one of `actions`.

    `reward` is its weighted mean reward on the rows that it was fitted to, which overstates its
    value on new rows. When `exact` is false a better tree may exist, and `bound`, where known,
    is a mean reward that none exceeds.
    """

    root: Node
    encoding: Encoding
    actions: tuple[Hashable, ...]
    engine: str = "native"
    exact: bool = True
    reward: float | None = None
    bound: float | None = None

    @property
    def depth(self) -> int:
        return depth_of(self.root)

    @property
    def variables(self) -> list[str]:
        """The columns that the rule reads, the root's first."""
        features = self.encoding.features
        return list(dict.fromkeys(features[s.feature].column.name for s in splits_of(self.root)))

    def encode(self, X: TableLike) -> Floats:
        """The matrix that the nodes split on. Only the rule's own columns are needed."""
        return self.encoding.transform(X, only=set(self.variables))

    def predict(self, X: TableLike) -> pd.Series:
        """Each row's action. Columns are matched by name."""
        actions = pd.Index(self.actions).take(assign(self.root, self.encode(X)))
        return pd.Series(actions, index=Rows.of(X).index, name="action")

    def leaves(self, X: TableLike) -> pd.Series:
        """Each row's leaf, numbered from 1 as in `to_frame()`."""
        return pd.Series(route(self.root, self.encode(X)) + 1, Rows.of(X).index, name="leaf")

    def to_frame(self) -> pd.DataFrame:
        """Each leaf's condition in plain words, and its action."""
        rows = [
            (describe_path(path, self.encoding.features), self.actions[leaf.action])
            for leaf, path in leaves_of(self.root)
        ]
        index = pd.RangeIndex(1, len(rows) + 1, name="leaf")
        return pd.DataFrame(rows, index=index, columns=["condition", "action"])

    def describe(self, action: int = 1) -> str:
        """Who gets the action at this position, in plain words."""
        conditions = [
            describe_path(path, self.encoding.features)
            for leaf, path in leaves_of(self.root)
            if leaf.action == action
        ]
        return "; or ".join(conditions) or "no one"

    def apply(self, X: TableLike, *, strict: bool = False) -> "Assignment":
        """Each row's action, with a count of missing values and unseen levels."""
        from grovr.rules.apply import apply_rule

        return apply_rule(self, X, strict=strict)

    def explain(self, X: TableLike, *, row: Hashable | None = None) -> "Explanation":
        """Why one record, or the row of a table with this label, gets its action."""
        from grovr.rules.explain import explain_rule

        return explain_rule(self, X, row=row)

    def to_sql(self, *, dialect: "Dialect" = "sqlite") -> str:
        """The rule as a CASE expression for "sqlite" or "postgresql"."""
        from grovr.rules.sql import to_sql

        return to_sql(self, dialect=dialect)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.rules.plots import plot_tree

        return plot_tree(self, ax=ax)

    def _heading(self) -> str:
        search = "exact" if self.exact else "approximate"
        return f"Policy tree of depth {self.depth} ({search} search, {self.engine} engine)"

    def _lines(self, node: Node, indent: str) -> Iterator[str]:
        if isinstance(node, Leaf):
            yield f"{indent}→ {self.actions[node.action]}"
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
        actions = [a if isinstance(a, str | int | float) else str(a) for a in plain(self.actions)]
        return {
            "format": RULE.number,
            "actions": actions,
            "root": self._node_to_dict(self.root),
            "encoding": plain(self.encoding.to_dict()),
            "engine": self.engine,
            "exact": self.exact,
            "reward": self.reward,
            "bound": self.bound,
        }

    def _node_to_dict(self, node: Node) -> Json:
        if isinstance(node, Leaf):
            return {"action": int(node.action)}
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
                return Leaf(range(len(actions)).index(node["action"]))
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
            actions, encoding = tuple(content["actions"]), Encoding.from_dict(content["encoding"])
            positions = {(f.column.name, f.level): i for i, f in enumerate(encoding.features)}
            fit = (content[key] for key in ("engine", "exact", "reward", "bound"))
            return cls(build(content["root"]), encoding, actions, *fit)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"This is not a whole grovr rule: {error!r}.") from None

    def save(self, path: PathLike) -> None:
        """Write the rule as JSON, for `load_rule` and `grovr apply`."""
        write_json(self.to_dict(), path)

    def to_r(self) -> Any:
        """The rule as policytree's `policy_tree` object, through rpy2. See `r_matrix`."""
        from grovr.rules.policytree import to_r

        return to_r(self)

    def save_rds(self, path: PathLike) -> None:
        """Write the rule as a `policy_tree` for R's `readRDS`. See `r_matrix`."""
        from grovr.rules.policytree import save_rds

        save_rds(self, path)

    def r_matrix(self, X: TableLike) -> pd.DataFrame:
        """`X` as R's `predict` needs it: categories as indicators, missing values as ±inf."""
        from grovr.rules.policytree import r_matrix

        return r_matrix(self, X)


def load_rule(path: PathLike) -> PolicyTree:
    """Open a saved rule, with a warning if its study did not recommend it. Nothing is run."""
    content = RULE.read(path)
    try:
        rule = PolicyTree.from_dict(content)
    except InputError as error:
        raise InputError(
            f"In '{path}': {error} Use an unedited file from a study's rules folder, or from "
            "`tree.save()`."
        ) from None
    if (verdict := content.get("verdict", "target")) != "target":
        advice = {"treat_all": "to treat everyone", "treat_none": "to treat no one"}
        warnings.warn(
            f"The study did not recommend this rule: its verdict for {content.get('outcome')!r} "
            f"was {advice.get(str(verdict), verdict)}.",
            GrovrWarning,
            stacklevel=2,
        )
    return rule
