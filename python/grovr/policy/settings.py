"""How a rule is learnt and judged."""

from dataclasses import dataclass
from typing import Literal

from grovr.core.checks import check_choice, check_number


@dataclass(frozen=True, kw_only=True)
class PolicySettings:
    """The settings that `learn_policy` and a study share.

    max_share: the largest weighted share of the training rows that the rule may treat.
    max_gap: the largest gap in share treated between protected groups, on the training rows.
    depth: 1 or 2. By default it is chosen by cross-validation inside the training rows.
    depth_threshold: what depth 2 must gain over depth 1, in standard deviations of the outcome.
    min_node_size: the fewest training rows in a leaf. By default 2.5% of them, within 30 to 250.
    test_share: the share of clusters, or of rows, held out.
    refits: the number of other splits that stability is judged on.
    alpha: the family-wise error rate.
    engine: "r" finds the reported rule with policytree, "native" in numba, and "auto" by size.
        A "native" study needs no R package but grf.
    seed: fixes every split, and is passed to grf unchanged.
    """

    max_share: float | None = None
    max_gap: float | None = None
    depth: Literal[1, 2] | None = None
    depth_threshold: float = 0.01
    min_node_size: int | None = None
    test_share: float = 0.5
    refits: int = 200
    alpha: float = 0.05
    engine: Literal["auto", "r", "native"] = "auto"
    seed: int = 1

    def __post_init__(self) -> None:
        for name in ("max_share", "max_gap"):
            if getattr(self, name) is not None:
                check_number(name, getattr(self, name), 0, 1)
        if self.min_node_size is not None:
            check_number("min_node_size", self.min_node_size, 1, whole=True)
        if self.depth is not None:
            check_number("depth", self.depth, 1, 2, whole=True)
        check_choice("engine", self.engine, ("auto", "r", "native"))
        check_number("depth_threshold", self.depth_threshold, 0)
        check_number("test_share", self.test_share, 0, 1, strict=True)
        check_number("refits", self.refits, 10, 100_000, whole=True)
        check_number("alpha", self.alpha, 0, 1, strict=True)
        check_number("seed", self.seed, 0, 2**31 - 1, whole=True)

    def leaf_size(self, train_rows: int) -> int:
        if self.min_node_size is not None:
            return self.min_node_size
        # Under a small budget a leaf must be small enough to be treated.
        share = min(0.025, (self.max_share or 1) / 2)
        return min(max(round(share * train_rows), 30), 250)
