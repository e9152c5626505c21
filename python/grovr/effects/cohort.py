"""What every design is given: the people enrolled, and how to fit."""

from collections.abc import Callable, Hashable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import numpy as np

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import Bools, Floats, Ints
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.leftover import varies_within
from grovr.data.encoding import Encoding

# Strata this small cannot each be adjusted for, and this many need not be.
SMALL_STRATUM, MANY_STRATA = 8, 100


@dataclass(frozen=True, kw_only=True)
class Cohort:
    """Everyone enrolled, and what was known of them before any outcome.

    `treatment` holds positions in `arms`, whose first is the control. `propensities` are a trial's
    declared chances, by row and arm; `w_hat` are a user's out-of-sample estimates of them.
    """

    encoding: Encoding
    covariates: Floats
    treatment: Ints
    arms: tuple[str, ...] = TWO_ARMS
    weights: Floats | None = None
    clusters: Ints | None = None
    equalize_cluster_weights: bool = False
    propensities: Floats | None = None
    strata: Ints | None = None
    w_hat: Floats | None = None
    # What all outcomes share, such as the propensities, is fitted once and travels to workers.
    fitted: dict[Hashable, Any] = field(default_factory=dict, compare=False, repr=False)

    def __len__(self) -> int:
        return len(self.treatment)

    @property
    def randomised(self) -> bool:
        return self.propensities is not None or self.strata is not None

    @property
    def in_arm(self) -> Floats:
        """By row and arm, 1 in the row's own."""
        return np.eye(len(self.arms))[self.treatment]

    @cached_property
    def units(self) -> Ints | None:
        """The groups that are sampled whole and count as independent: clusters, or small strata.

        Differences between strata cancel within such a unit, as they do in a paired t test.
        """
        if self.strata is None or self.equalize_cluster_weights:
            return self.clusters
        if self.clusters is not None and varies_within(self.strata, self.clusters):
            return self.clusters
        count = self.strata.max() + 1
        members = len(self) if self.clusters is None else self.clusters.max() + 1
        small = members <= SMALL_STRATUM * count and count >= SMALL_STRATUM
        return self.strata if small or count >= MANY_STRATA else self.clusters

    @cached_property
    def sample(self) -> Sample:
        """Everyone, with the weights that grf gives them."""
        return self.among(np.full(len(self), True))

    def among(self, rows: Bools) -> Sample:
        """Everyone, with the weights that grf would give these rows alone, and 0 for the others."""
        sample = Sample.of(len(self), self.weights, self.units)
        weights = sample.weights * rows
        if self.equalize_cluster_weights:
            weights = rows / np.maximum(np.bincount(sample.clusters, rows), 1)[sample.clusters]
        return Sample(weights, sample.clusters)

    @property
    def adjusters(self) -> Floats:
        """The covariates, and indicators of few and large strata, or declared chances that vary.

        Such chances stand for sites or periods, whose outcomes and losses may differ.
        """
        added = []
        if not (
            self.strata is None or self.units is self.strata or self.strata.max() >= MANY_STRATA
        ):
            added.append(np.eye(self.strata.max() + 1)[self.strata])
        elif self.propensities is not None and np.ptp(self.propensities, axis=0).any():
            added.append(self.propensities[:, 1:])
        return np.column_stack([self.covariates, *added]) if added else self.covariates

    @cached_property
    def left_out_together(self) -> Ints:
        """The groups that the blend predicts from other groups: the sample's clusters, as a rule.

        A site that is both a cluster and an adjuster can only be learnt from its own other rows,
        which is safe where it has several arms.
        """
        clusters, in_site = self.sample.clusters, np.full(len(self), False)
        for column in () if self.units is None else self.adjusters.T:
            rows = column == 1
            indicator = rows.any() and not np.nan_to_num(column[~rows]).any()
            if indicator and np.ptp(clusters[rows]) == 0 < np.ptp(self.treatment[rows]):
                in_site |= rows
        return np.arange(len(self)) if in_site.mean() > 0.5 else clusters

    def once[T](self, key: Hashable, fit: Callable[[], T]) -> T:
        if key not in self.fitted:
            self.fitted[key] = fit()
        return cast(T, self.fitted[key])


@dataclass(frozen=True)
class Fitting:
    """`nuisance` is "blend", "grf", or a scikit-learn regressor to add to the blend.

    Where forests are native, `keep` keeps their trees, an `executor` shares them out, and
    `on_trees` is told the size of each batch that is finished.
    """

    num_trees: int = 2000
    seed: int = 1
    engine: str = "auto"
    threads: int | None = None
    nuisance: Any = "blend"
    complete_cases: bool = False
    keep: bool = False
    executor: Executor | None = field(default=None, compare=False)
    on_trees: Callable[[int], object] | None = field(default=None, compare=False)

    def __post_init__(self) -> None:
        if self.regressor is not None and not hasattr(self.regressor, "get_params"):
            raise InputError(
                "nuisance must be 'blend', 'grf' or a scikit-learn regressor; got "
                f"{self.nuisance!r}."
            )

    @property
    def plain(self) -> bool:
        """Whether nuisances come from forests alone, as in grf."""
        return isinstance(self.nuisance, str) and self.nuisance == "grf"

    @property
    def regressor(self) -> Any:
        named = isinstance(self.nuisance, str) and self.nuisance in ("blend", "grf")
        return None if named else self.nuisance

    @property
    def key(self) -> Hashable:
        """All that a nuisance depends on."""
        return self.num_trees, self.seed, repr(self.nuisance)
