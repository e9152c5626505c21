"""The seam: what a design is given, and what it gives back."""

from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

import numpy as np

from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.estimate import Estimate, Sample
from grovr.core.files import Json
from grovr.core.scores import Scores
from grovr.data.encoding import Encoding


@dataclass(frozen=True)
class Cohort:
    """Everyone enrolled, and what was known of them before any outcome."""

    encoding: Encoding
    covariates: Floats
    treatment: Floats
    weights: Floats | None
    clusters: Ints | None
    equalize_cluster_weights: bool
    propensity: Floats | None
    # Outcomes that are observed in the same rows share their propensity forests.
    fitted_propensities: dict[bytes, Floats] = field(default_factory=dict, compare=False)

    def sample(self, rows: Bools | slice = slice(None)) -> Sample:
        """These rows with the weights that grf gives them."""
        everyone = Sample.of(len(self.treatment), self.weights, self.clusters)
        sample = Sample(everyone.weights[rows], everyone.clusters[rows])
        if not self.equalize_cluster_weights:
            return sample
        return Sample(1 / np.bincount(sample.clusters)[sample.clusters], sample.clusters)


@dataclass(frozen=True)
class Fitting:
    num_trees: int
    seed: int
    engine: Literal["r", "native"]
    threads: int

    def options(self, cohort: Cohort, rows: Bools) -> dict[str, Any]:
        """Those of a forest on these rows."""
        return {
            "num_trees": self.num_trees,
            "sample_weights": None if cohort.weights is None else cohort.weights[rows],
            "clusters": None if cohort.clusters is None else cohort.clusters[rows],
            "equalize_cluster_weights": cohort.equalize_cluster_weights,
            "num_threads": self.threads,
            "seed": self.seed,
            "progress": False,
        }


@dataclass(frozen=True)
class Fit:
    """The scores of the cohort's `rows`, their predicted effects, and the design's diagnostics."""

    rows: Bools
    scores: Scores
    ate: Estimate
    predicted: Floats
    propensity: Floats
    diagnostics: Json


class Design(Protocol):
    """One way from an outcome to its scores. `values` are NaN where it is missing."""

    @property
    def values(self) -> Floats: ...

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit: ...

    def predict_apart(self, cohort: Cohort, fitting: Fitting, X: Floats, test: Bools) -> Floats: ...
