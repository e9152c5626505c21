"""grf's calibration test of predicted effects, and what it shows in words."""

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.forests import linear

SIGNIFICANT = 0.05
FIGURES = ["estimate", "std_err", "p_value"]


def calibration(sample: Sample, outcome: Floats, treatment: Floats, predicted: Floats) -> Json:
    """`outcome` and `treatment` are centred on their expectations."""
    try:
        table = linear.calibration(outcome, predicted, sample, treatment)
    except InputError:
        unknown = dict.fromkeys(FIGURES)
        reading = "The predicted effects hardly differ, so there are no differences to test."
        return {"mean": unknown, "differential": unknown, "varies": False, "reading": reading}
    mean, differential = table[FIGURES].to_dict("records")
    slope, low, high, p_value = table[["estimate", "ci_low", "ci_high", "p_value"]].iloc[1]
    reading = _reading(slope, low, high, p_value)
    varies = p_value < SIGNIFICANT
    return {"mean": mean, "differential": differential, "varies": varies, "reading": reading}


def calibration_of_scores(scores: Scores, arm: int, predicted: Floats) -> Json:
    """The same test where there are only scores, each of which estimates its row's effect."""
    rows = scores.sample.weights > 0
    differences = scores.values[rows, arm] - scores.values[rows, 0]
    return calibration(scores.sample.take(rows), differences, np.ones(rows.sum()), predicted[rows])


def _reading(slope: float, low: float, high: float, p_value: float) -> str:
    tested = "one-sided p " + ("< 0.001" if p_value < 0.001 else f"= {p_value:.3f}")
    if not p_value < SIGNIFICANT:
        reading = (
            f"Those who are predicted a larger effect were not shown to have one ({tested}). That "
            "does not show that the effect is the same for everyone: the test misses modest "
            "differences."
        )
        backwards = " A negative slope is common by chance, and is no sign of a reversed ranking."
        return reading + backwards * (slope < 0)
    size = "understate" if low > 1 else "overstate" if high < 1 else "may be right about"
    return (
        f"The effect differs between people: those who are predicted a larger effect do have one "
        f"({tested}). The predictions {size} the size of the differences (a slope of {slope:.2f}, "
        "where 1 is exact). That alone does not show that targeting would pay."
    )
