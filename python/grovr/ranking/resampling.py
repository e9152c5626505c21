"""What RATE and Qini curves share: the rows that their half-sample bootstraps draw on."""

from dataclasses import dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.data.inputs import Rows

STORED_POINTS = 101
FEWEST_UNITS = 4


@dataclass(frozen=True)
class Resampled:
    """Which rows have weight, and those rows' weights and clusters. R refuses a weight of zero."""

    kept: Bools
    weights: Floats | None
    clusters: Ints | None

    @classmethod
    def of(cls, rows: Rows, weights: VectorLike | None, clusters: VectorLike | None) -> "Resampled":
        given, codes = rows.weights(weights), rows.clusters(clusters)
        kept = np.ones(len(rows), dtype=bool) if given is None else given > 0
        units = int(kept.sum()) if codes is None else len(np.unique(codes[kept]))
        if units < FEWEST_UNITS:
            raise InputError(
                f"There are {units} {'rows' if codes is None else 'clusters'} to evaluate on. "
                f"The bootstrap draws half of them, and needs at least {FEWEST_UNITS}."
            )
        return cls(
            kept, None if given is None else given[kept], None if codes is None else codes[kept]
        )


def check_replicates(replicates: int) -> None:
    check_number("R", replicates, 0, 100_000, whole=True)
    if replicates == 1:
        raise InputError("One bootstrap replicate gives no standard error. Set R to 0, or to 200.")
