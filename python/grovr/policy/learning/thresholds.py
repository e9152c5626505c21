"""The thresholds that a rule may use: round numbers, chosen without any outcome."""

import math
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.encoding import Encoding
from grovr.rules.nodes import Leaf, Node

ROWS_IN_BAND, FEWEST_BANDS, MOST_BANDS = 100, 32, 100


@dataclass(frozen=True)
class Bands:
    """Each column cut into bands. `codes` numbers each row's band from 0, and keeps NaN."""

    cuts: list[Floats]
    codes: Floats

    @classmethod
    def of(cls, matrix: Floats, encoding: Encoding) -> "Bands":
        cuts, codes = [], np.zeros(matrix.shape, order="F")
        for column, (values, feature) in enumerate(zip(matrix.T, encoding.features, strict=True)):
            cuts.append(round_cuts(values))
            # A split on an indicator names its level, even if it only sets missing values apart.
            if len(cuts[-1]) or feature.level is None:
                codes[:, column] = np.searchsorted(cuts[-1], values)
                codes[np.isnan(values), column] = np.nan
        return cls(cuts, codes)

    @property
    def usable(self) -> Ints:
        """The columns that can be split."""
        gaps = np.isnan(self.codes).any(axis=0)
        return np.flatnonzero([len(cuts) or gap for cuts, gap in zip(self.cuts, gaps, strict=True)])

    def in_units(self, node: Node) -> Node:
        """A tree over the codes as the same tree over the matrix."""
        if isinstance(node, Leaf):
            return node
        cuts = np.append(self.cuts[node.feature], math.inf)
        threshold = float(cuts[int(min(node.threshold, len(cuts) - 1))])
        left, right = self.in_units(node.left), self.in_units(node.right)
        return replace(node, threshold=threshold, left=left, right=right)


def round_cuts(values: Floats) -> Floats:
    """Thresholds with ten or more rows between any two, none of which is a person's own figure.

    Each is a value that many share, or the roundest number among the values of a run of rows.
    """
    known = np.sort(values[~np.isnan(values)])
    finite = known[np.isfinite(known)]
    if len(finite) < FEWEST_PUBLISHED:
        return np.empty(0)
    bands = min(max(len(finite) // ROWS_IN_BAND, FEWEST_BANDS), MOST_BANDS)
    runs = min(bands, len(finite) // FEWEST_PUBLISHED)
    ends = finite[np.linspace(0, len(finite) - 1, runs + 1).astype(int)].tolist()
    candidates = {_roundest(*run) for run in set(zip(ends, ends[1:], strict=False))}  # noqa: RUF007
    distinct, counts = np.unique(finite, return_counts=True)
    if len(distinct) <= bands:
        candidates.update(distinct[counts >= FEWEST_PUBLISHED].tolist())
    cuts, taken = [], 0
    for cut in sorted(candidates):
        below = int(np.searchsorted(known, cut, side="right"))
        if min(below - taken, len(known) - below) >= FEWEST_PUBLISHED:
            cuts.append(cut)
            taken = below
    return np.array(cuts)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits from `low` up to, but not at, `high`."""
    if low <= 0 < high or not math.isfinite(high - low):
        return 0.0
    if high > low:
        coarsest = min(math.ceil(math.log10(high - low)), 307)
        for power in range(coarsest, max(coarsest - 3, -307), -1):
            for step in (10.0 ** (power + 1), 5 * 10.0**power, 10.0**power):
                cut = round(math.ceil(low / step - 1e-9) * step, -power)
                if low <= cut < high:
                    return cut + 0.0
    return low
