"""One programme, many outcomes: a rule for their weighted sum, and each rule's side effects."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.effects.own import OwnScores
from grovr.study.design import Design
from grovr.study.designs import with_take_up
from grovr.study.outcome import Finished, alone, analyse
from grovr.study.rows import RowData
from grovr.study.spec import OVERALL


def analyse_overall(design: Design, finished: Mapping[str, Finished], threads: int) -> Finished:
    """The weighted sum of outcomes, each in its own SDs and turned so that more is better."""
    spec = design.spec
    if unsound := [name for name in spec.overall if not _sound(finished.get(name))]:
        raise InputError(f"There is no overall rule without a sound effect on {listing(unsound)}.")
    parts = {name: RowData.unpack(finished[name][1]) for name in spec.overall}
    scales = {
        name: weight / finished[name][0]["sd"] * (-1 if name in spec.lower_is_better else 1)
        for name, weight in spec.overall.items()
    }

    def total(array: str) -> np.ndarray:
        return np.sum([scales[name] * part.arrays[array] for name, part in parts.items()], axis=0)

    scores, first = total("scores"), next(iter(parts.values())).arrays
    scores[~np.all([part.arrays["weights"] > 0 for part in parts.values()], axis=0)] = np.nan
    levels = all(part.arrays["levels"] for part in parts.values())
    given = scores if levels else scores[:, 1:] - scores[:, :1]
    with alone():
        summed = with_take_up(design, OwnScores(given, total("values"), total("predicted")))
        fit = summed.fit(design.cohort, design.fitting(threads))
    fit = replace(fit, kind=OVERALL, propensities=first["propensities"])
    figures, rows = analyse(replace(design, fits={OVERALL: fit}), OVERALL, threads)
    return figures | {"weights": dict(spec.overall)}, rows


def _sound(finished: Finished | None) -> bool:
    if finished is None:
        return False
    arms = finished[0]["by_arm"].values()
    return not any(arm["overlap"]["poor"] or arm["adjustment"]["failed"] for arm in arms)


def other_outcomes(design: Design, finished: Mapping[str, Finished]) -> dict[str, Json]:
    """For each rule, what it does to each other outcome: in that outcome's units and sign.

    The rule is the recommended one, or else the best that was found.
    """
    ruled = {
        name: figures["policy"] for name, (figures, _) in finished.items() if figures["policy"]
    }
    others: dict[str, Scores] = {
        name: RowData.unpack(finished[name][1]).scores(design)
        for name in (design.spec.outcomes if ruled and len(finished) > 1 else ())
        if _sound(finished.get(name))
    }
    found = {}
    for name, policy in ruled.items():
        rows = RowData.unpack(finished[name][1])
        targeted = policy["verdict"] in ("target", "inconclusive")
        # A rule whose own gain is withheld sets too few people apart for any figure.
        withheld = targeted and policy["gain"]["treat_none"]["estimate"] is None
        found[name] = {
            other: rows.effect_on(scores, targeted=targeted).to_dict(adjusted=design.adjusted_level)
            for other, scores in others.items()
            if other != name and not withheld
        }
    return found
