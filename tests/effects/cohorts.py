"""Cohorts from arrays, and the quick settings that the tests of effects share."""

import numpy as np

from grovr.core.files import plain
from grovr.data.encoding import Encoding
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.measured import Measured
from grovr.effects.summary import summarise


def cohort_of(X, W, chances=None, **given):
    encoding, W = Encoding.fit(X), np.asarray(W, dtype=np.intp)
    if W.max() > 1:
        given["arms"] = tuple("ABCDEFGHIJ"[: W.max() + 1])
    if chances is not None:
        chances = [1 - chances, chances] if np.isscalar(chances) else chances
        given["propensities"] = np.tile(chances, (len(W), 1))
    return Cohort(encoding=encoding, covariates=encoding.transform(X), treatment=W, **given)


def quick(**options):
    return Fitting(**({"num_trees": 100, "threads": 1} | options))


def fit_of(cohort, design, **options):
    design = design if hasattr(design, "fit") else Measured(np.asarray(design, dtype=np.float64))
    return design.fit(cohort, quick(**options))


def figures_of(cohort, design, **options):
    fit = fit_of(cohort, design, **options)
    return plain(summarise(fit, cohort, quick(**options)).to_dict())


def near(figures, truth):
    return abs(figures["estimate"] - truth) < 3 * figures["std_err"]
