"""The options of a native forest."""

import math
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace


@dataclass(frozen=True, kw_only=True)
class Growing:
    """grf's options, with its defaults, and how the work is done, which changes no result.

    With an `executor`, its workers grow the trees. `progress` shows a bar for a long fit, and
    `on_trees` is told the size of each batch of trees that is finished.
    """

    seed: int
    num_trees: int = 2000
    equalize_cluster_weights: bool = False
    sample_fraction: float = 0.5
    mtry: int | None = None
    min_node_size: int = 5
    honesty: bool = True
    honesty_fraction: float = 0.5
    honesty_prune_leaves: bool = True
    alpha: float = 0.05
    imbalance_penalty: float = 0
    stabilize_splits: bool = True
    ci_group_size: int = 2
    reduced_form_weight: float = 0
    threads: int | None = None
    progress: bool = False
    executor: Executor | None = field(default=None, compare=False)
    on_trees: Callable[[int], object] | None = field(default=None, compare=False)

    @property
    def trees(self) -> int:
        """How many grf grows: it adds the remainder, and then keeps whole groups."""
        group = self.ci_group_size
        return (self.num_trees + self.num_trees % group) // group * group

    def columns_tried(self, columns: int) -> int:
        return self.mtry or min(math.ceil(math.sqrt(columns) + 20), columns)

    def nuisance(self, num_trees: int | None = None) -> "Growing":
        """The options with which `causal_forest` grows its forests for Y.hat and W.hat."""
        return replace(
            self,
            num_trees=num_trees or max(50, self.num_trees // 4),
            min_node_size=5,
            honesty=True,
            honesty_fraction=0.5,
            ci_group_size=1,
        )
