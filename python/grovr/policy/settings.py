"""How a rule is learnt and judged."""

from dataclasses import dataclass
from typing import Annotated, Literal

from msgspec import Meta

from grovr.core.errors import InputError
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.options import Amount, Chance, Count, Help, Options, Share


@dataclass(frozen=True, kw_only=True)
class PolicySettings(Options):
    """The settings that `learn_policy` and a study share."""

    max_share: Annotated[Share | None, Help("Treat at most this share.", "Q")] = None
    budget: Annotated[
        Amount | None, Help("Spend at most this money for each person enrolled.", "AMOUNT")
    ] = None
    max_gap: Annotated[
        Share | None, Help("Cap the gap in share treated between protected groups.", "G")
    ] = None
    depth: Annotated[Literal[1, 2] | None, Help("Fix the rule's depth.")] = None
    depth_threshold: Annotated[
        Amount | None, Help("What each level must gain, in SDs; by default 0.005 or less.", "SD")
    ] = None
    min_node_size: Annotated[
        Count | None, Help("Fewest training rows in a leaf; by default 30 to 250.", "N")
    ] = None
    test_share: Annotated[
        Chance | None, Help("Judge on one split, which holds out this share, not on all rows.", "Q")
    ] = None
    refits: Annotated[
        int, Meta(ge=10, le=100_000), Help("With one split: others to judge stability on.")
    ] = 200
    alpha: Annotated[Chance, Help("The family-wise error rate.", "A")] = 0.05
    engine: Annotated[
        Literal["auto", "r", "native"], Help("'native' needs no R package but grf.")
    ] = "auto"
    seed: Annotated[int, Meta(ge=0, le=2**31 - 1), Help("Fixes every split and forest.")] = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.budget is not None and self.max_share is not None:
            raise InputError("Give max_share or budget=, not both: a rule fills one budget.")

    def leaf_size(self, train_rows: int) -> int:
        if self.min_node_size is not None:
            return max(self.min_node_size, FEWEST_PUBLISHED)
        # Under a small budget a leaf must be small enough to be treated.
        share = min(0.025, (self.max_share or 1) / 2)
        return min(max(round(share * train_rows), 30), 250)
