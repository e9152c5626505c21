"""NEXIS among the columns that a study's rules may split on."""

import warnings

import numpy as np

from grovr.core.arrays import Bools
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.study.design import Design


def find_modifiers(design: Design, rows: Bools, scores: Scores) -> Json | None:
    """The search on these of the study's rows, whose `scores` are given."""
    from grovr.modifiers.selection import nexis

    sample, candidates = scores.sample, design.inputs[list(design.spec.policy_covariates)]
    try:
        return nexis(
            candidates.iloc[rows].dropna(axis=1, how="all"),
            scores=scores.benefits[:, 1],
            clusters=None if design.clusters is None else sample.clusters,
            sample_weights=sample.weights if np.ptp(sample.weights) else None,
            alpha=design.spec.alpha,
        ).to_dict()
    except InputError as error:
        warnings.warn(f"NEXIS could not be computed. {error}", GrovrWarning, stacklevel=3)
        return None
