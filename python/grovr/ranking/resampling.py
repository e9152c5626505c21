"""What RATE and Qini curves share: their scores, and the rows that their bootstraps draw on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from grovr.core.arms import control_position
from grovr.core.arrays import Bools, Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.data.inputs import Rows, as_frame, has_column_names
from grovr.data.scores import as_scores
from grovr.forests.memory import require_memory

STORED_POINTS = 101
FEWEST_UNITS = 4


def effects_of(rows: Rows, scores: TableLike | Scores, arms: int, control: object) -> TableLike:
    """Scores under the control and each of `arms` others, as contrasts. Contrasts stay as given."""
    if not isinstance(scores, Scores):
        by_arm = has_column_names(scores) or control is not None
        if not by_arm or as_frame(scores, "DR_scores").shape[1] != arms + 1:
            return scores
        scores = as_scores(rows, scores, control=control, name="DR_scores")
    elif control is not None and control_position(scores.arms, control):
        raise InputError(f"The control of DR_scores is {scores.arms[0]!r}, and not {control!r}.")
    effects = rows.align_frame(scores.benefits[:, 1:], "DR_scores")
    return effects.set_axis(list(scores.arms[1:]), axis=1)


@dataclass(frozen=True)
class Resampled:
    """Which rows have weight, and those rows' weights and clusters. R refuses a weight of zero."""

    kept: Bools
    weights: Floats | None
    clusters: Ints | None

    @classmethod
    def of(
        cls, rows: Rows, weights: VectorLike, clusters: VectorLike, scores: object = None
    ) -> "Resampled":
        """`Scores` bring their own weights and clusters."""
        if isinstance(scores, Scores):
            if weights is None and np.ptp(scores.sample.weights):
                weights = scores.sample.weights
            if clusters is None and not pd.Index(scores.sample.clusters).is_unique:
                clusters = scores.sample.clusters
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


def check_replicates(R: int, what: str, rows: int, bytes_each: int) -> None:
    check_number("R", R, 0, 100_000, whole=True)
    if R == 1:
        raise InputError("One bootstrap replicate gives no standard error. Set R to 0, or to 200.")
    what = f"{what} with {R:,} replicates on {rows:,} rows"
    require_memory(R * rows * bytes_each, what, "Lower R.")
