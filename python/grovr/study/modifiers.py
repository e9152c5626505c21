"""NEXIS among the columns that a study's rules may split on."""

import warnings
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from grovr.core.arrays import Bools, Ints
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.data.notes import with_notes
from grovr.study.design import Design
from grovr.study.disclosure import with_rounded_sides


def find_modifiers(
    design: Design,
    rows: Bools | Ints,
    scores: Scores,
    arm: int = 1,
    *,
    candidates: Any = None,
    **options: Any,
) -> Json | None:
    """The search for one arm on these of the study's rows, whose `scores` are given.

    `candidates` on those rows take the place of the rule's covariates, and `options` are NEXIS's.
    """
    from grovr.modifiers.selection import nexis

    sample = scores.sample
    if candidates is None:
        candidates = design.inputs[list(design.spec.policy_covariates)].iloc[rows]
        # Their codes were judged on all rows, and a fold could look otherwise.
        candidates = with_notes(candidates.dropna(axis=1, how="all"), numeric=list(candidates))
    try:
        found = nexis(
            candidates,
            scores=scores.benefits[:, arm],
            clusters=None if design.cohort.units is None else sample.clusters,
            sample_weights=sample.weights if np.ptp(sample.weights) else None,
            **{"alpha": design.spec.alpha / (len(scores.arms) - 1)} | options,
        )
    except InputError as error:
        warnings.warn(f"NEXIS could not be computed. {error}", GrovrWarning, stacklevel=3)
        return None
    return with_rounded_sides(found.to_dict())


@dataclass
class Selector:
    """Limits each learner to what NEXIS certifies on that learner's own training rows.

    `found` is each arm's latest search, which in the end is the printed rule's.
    """

    design: Design
    outcome: str
    scores: Scores
    found: list[Json | None] = field(default_factory=list)

    def __call__(self, train: Ints) -> Ints:
        design, arms = self.design, range(1, len(self.scores.arms))
        if self.outcome in design.selected:
            self.found = list(design.selected[self.outcome])
        else:
            with warnings.catch_warnings():
                if len(train) < np.count_nonzero(design.training):
                    warnings.simplefilter("ignore", GrovrWarning)  # Of one fold among forty.
                self.found = [
                    find_modifiers(design, train, self.scores.take(train), a) for a in arms
                ]
        certified = {name for search in self.found if search for name in search["sources"]}
        return np.flatnonzero([f.column.name in certified for f in design.policy_encoding.features])
