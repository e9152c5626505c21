"""A rule: nodes over named columns, and the actions that they choose among."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from typing import Self

import pandas as pd

from grovr.core.arrays import Floats, TableLike
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.rules.nodes import Node, assign, depth_of, leaves_of, renumber, route, splits_of
from grovr.rules.wording import describe_path


@dataclass(frozen=True, repr=False)
class Rule(Result):
    """All that applying, explaining, drawing and exporting need of a `PolicyTree`."""

    root: Node
    encoding: Encoding
    actions: tuple[Hashable, ...]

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

    def narrowed(self) -> Self:
        """The same rule, knowing only the columns that it reads."""
        used = self.variables
        return self.over(Encoding(tuple(c for c in self.encoding.columns if c.name in used)))

    def over(self, encoding: Encoding) -> Self:
        """The same rule over another encoding, which must hold the columns that it reads."""
        root = renumber(self.root, lambda i: encoding.features.index(self.encoding.features[i]))
        return replace(self, root=root, encoding=encoding)
