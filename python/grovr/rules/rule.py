"""A rule: nodes over named columns, and the actions that they choose among."""

from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from grovr.core.arms import control_position
from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.result import Result
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows
from grovr.data.prices import Price, read_prices
from grovr.display.phrases import arm_name
from grovr.rules.lottery import Draw
from grovr.rules.nodes import Leaf, Node, chances, depth_of, leaves_of, renumber, route, splits_of
from grovr.rules.sentences import NO_ONE, describe_arm, instruct
from grovr.rules.wording import describe_path


@dataclass(frozen=True, repr=False)
class Rule(Result):
    """All that applying, explaining, drawing and exporting need of a `PolicyTree`.

    `control_first` says that the first action treats no one, whatever it is called.
    """

    root: Node
    encoding: Encoding
    actions: tuple[Hashable, ...]
    control_first: bool = field(default=False, kw_only=True)

    @property
    def control(self) -> int:
        """The position of the action that treats no one."""
        if self.control_first or any(leaf != Leaf(leaf.action) for leaf in self.ends):
            return 0
        try:
            return control_position(self.actions)
        except InputError:
            raise InputError(
                f"The rule does not say which of {listing(self.actions)} is untreated. Learn it "
                "again, and name its control."
            ) from None

    @property
    def ends(self) -> list[Leaf]:
        """The leaves, from left to right."""
        return [leaf for leaf, _ in leaves_of(self.root)]

    @property
    def has_lottery(self) -> bool:
        return any(leaf.is_lottery for leaf in self.ends)

    @property
    def depth(self) -> int:
        return depth_of(self.root)

    @property
    def variables(self) -> list[str]:
        """The columns that the rule reads, the root's first."""
        features = self.encoding.features
        return list(dict.fromkeys(features[s.feature].column.name for s in splits_of(self.root)))

    def columns_of(self, X: TableLike) -> dict[str, pd.Series]:
        """The table's columns that the rule reads, under the rule's names for them."""
        return self.encoding.match(X, only=set(self.variables))

    @property
    def cutoffs(self) -> dict[str, list[float]]:
        """The thresholds on each column that the rule reads."""
        cutoffs: dict[str, list[float]] = {name: [] for name in self.variables}
        for split in splits_of(self.root):
            cutoffs[self.encoding.features[split.feature].column.name].append(split.threshold)
        return cutoffs

    def encode(self, X: TableLike) -> Floats:
        """The matrix that the nodes split on. Only the rule's own columns are needed."""
        return self.encoding.transform(X, only=set(self.variables), cutoffs=self.cutoffs)

    def chances(self, X: TableLike) -> pd.DataFrame:
        """Each row's chance of each action. Columns are matched by name."""
        table = chances(self.root, self.encode(X), len(self.actions))
        return pd.DataFrame(table, Rows.of(X).index, pd.Index(self.actions))

    def predict(
        self,
        X: TableLike,
        *,
        seed: int = 1,
        places: int | None = None,
        draw_by: VectorLike | None = None,
    ) -> pd.Series:
        """Each row's action, with any lottery drawn. Columns are matched by name.

        Args:
            seed: The same seed and ids give the same draw, here, in the shell and in SQL.
            places: Treat at most this many: leaves in their order, and by lottery in the leaf
                where the places run out. It takes the place of the rule's own chances.
            draw_by: A column of ids by its name, or the ids. By default, each row's position.
        """
        arms = self.drawn(route(self.root, self.encode(X)), Draw.of(X, draw_by, seed, places))
        return pd.Series(pd.Index(self.actions).take(arms), Rows.of(X).index, name="action")

    def places_for(
        self,
        X: TableLike,
        *,
        funds: float,
        price: Price,
        seed: int = 1,
        draw_by: VectorLike | None = None,
    ) -> int:
        """The most `places` that cost no more than `funds` in all, when lots are drawn like this.

        `price` is that of treating one row: a number, a column, or either for each arm.
        """
        check_number("funds", funds, 0)
        control, reached = self.control, route(self.root, self.encode(X))
        order = [control, *self._treatments()]
        prices = read_prices(Rows.of(X), price, [self.actions[arm] for arm in order])
        draw = Draw.of(X, draw_by, seed, len(reached))
        costs = prices[np.arange(len(reached)), np.argsort(order)[self.drawn(reached, draw)]]
        spent = np.bincount(draw.turns(self.ends, reached, control), costs, 1).cumsum()
        # Sums of prices such as 0.1 can round to just over what they are.
        return int(np.searchsorted(spent, funds * (1 + 1e-12), "right")) - 1

    def drawn(self, reached: Ints, draw: Draw) -> Ints:
        """The position of each row's action, from the leaf that it reached."""
        if draw.places is None:
            return draw.arms(self.ends, reached)
        return draw.placed(self.ends, reached, self.control, draw.places)

    def leaves(self, X: TableLike) -> pd.Series:
        """Each row's leaf, numbered from 1 as in `to_frame()`."""
        return pd.Series(route(self.root, self.encode(X)) + 1, Rows.of(X).index, name="leaf")

    def to_frame(self) -> pd.DataFrame:
        """Each leaf's condition in plain words and its action, with any lottery and priority."""
        ends, features = self.ends, self.encoding.features
        columns: dict[str, list[Any]] = {
            "condition": [describe_path(path, features) for _, path in leaves_of(self.root)],
            "action": [self.actions[leaf.action] for leaf in ends],
        }
        if any(leaf.chance < 1 for leaf in ends):
            columns["chance"] = [leaf.chance for leaf in ends]
            columns["otherwise"] = [self.actions[leaf.otherwise] for leaf in ends]
        if any(leaf.priority for leaf in ends):
            columns["priority"] = [leaf.priority for leaf in ends]
        return pd.DataFrame(columns, pd.RangeIndex(1, len(ends) + 1, name="leaf"))

    def describe(self, action: int | None = None) -> str:
        """Who gets the action at this position, in plain words. By default, who is treated."""
        if action is not None:
            return describe_arm(self.root, action, len(self.actions), self.encoding.features)
        treatments = self._treatments()
        if len(self.actions) == 2:
            return self.describe(treatments[0])
        parts = ((self.actions[arm], self.describe(arm)) for arm in treatments)
        return (
            "; ".join(f"{arm_name(name)} for {who}" for name, who in parts if who != NO_ONE)
            or NO_ONE
        )

    def instruction(self) -> str:
        """The whole rule, as sentences that someone could follow."""
        names = list(map(arm_name, self.actions))
        try:
            control = self.control
        except InputError:
            control = None
        return instruct(self.root, names, control, self.encoding.features)

    def _treatments(self) -> list[int]:
        """Every action but the control. Where that is unknown, the second of two, or all."""
        positions = range(len(self.actions))
        try:
            return [arm for arm in positions if arm != self.control]
        except InputError:
            return [1] if len(positions) == 2 else list(positions)

    def narrowed(self) -> Self:
        """The same rule, knowing only the columns that it reads."""
        used = self.variables
        return self.over(Encoding(tuple(c for c in self.encoding.columns if c.name in used)))

    def over(self, encoding: Encoding) -> Self:
        """The same rule over another encoding, which must hold the columns that it reads."""
        ours = self.encoding.features
        positions = {(f.column.name, f.level): i for i, f in enumerate(encoding.features)}
        root = renumber(self.root, lambda i: positions[ours[i].column.name, ours[i].level])
        return replace(self, root=root, encoding=encoding)
