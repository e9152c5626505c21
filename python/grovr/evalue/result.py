"""The E-values of one estimate."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from grovr.core.result import Result
from grovr.evalue.plots import plot_bias

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False)
class EValue(Result):
    """The least risk ratio that a confounder needs with both the treatment and the outcome.

    `point` would move the estimate to `true`, and `limit` its confidence limit nearest `true`.
    `limit` is 1 when the interval already holds `true`, and None when there is no interval.
    """

    point: float
    limit: float | None
    measure: str
    true: float

    def to_dict(self) -> dict[str, float | None]:
        return {"point": self.point, "limit": self.limit}

    def to_frame(self) -> pd.DataFrame:
        limit = math.nan if self.limit is None else self.limit
        return pd.DataFrame({"point": self.point, "limit": limit}, index=["E-value"])

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The pairs of confounder strengths that explain away the estimate, and its limit."""
        return plot_bias(self.point, self.limit, ax=ax)

    def _heading(self) -> str:
        return f"Confounding needed to move the {self.measure} to {self.true:g}"
