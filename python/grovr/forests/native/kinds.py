"""What each kind of forest's rows bring to splits and leaves, in grf's order of products."""

from dataclasses import replace

import numpy as np

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError
from grovr.forests.native.forest import Leaves
from grovr.forests.native.growing import Growing
from grovr.forests.native.layout import (
    AS_GIVEN,
    BALANCED_RULE,
    CLASS_RULE,
    FILLED,
    INSTRUMENTAL_LABELS,
    LOGRANK_RULE,
    MEAN_WEIGHT,
    PLAIN_RULE,
    RATIO_LABELS,
)
from grovr.forests.native.ranked import Ranked
from grovr.forests.native.records import zeros
from grovr.forests.native.sampling import Sampling
from grovr.forests.native.spread import WZ, YZ, ZZ, W, Y, Z
from grovr.forests.native.workspace import Problem


class Sample:
    """The covariates, weights and clusters of a forest, to which each method adds outcomes."""

    def __init__(
        self, X: Floats | Ranked, growing: Growing, weights: Floats | None, clusters: Ints | None
    ) -> None:
        self.covariates, self.growing, self.clusters = Ranked.of(X), growing, clusters
        self.weighted = weights is not None
        self.weights = self.column(1.0 if weights is None else weights, "weights")
        if self.weights.min() < 0:
            raise InputError("weights must not be negative.")
        self.weight_source = MEAN_WEIGHT if self.weighted else FILLED

    def column(self, values: Floats | float, name: str) -> Floats:
        numbers = np.asarray(values, np.float64)
        if numbers.shape not in ((), (len(self.covariates),)) or not np.isfinite(numbers).all():
            raise InputError(f"{name} must hold a finite number for each of the forest's rows.")
        return np.broadcast_to(numbers, len(self.covariates))

    def _table(self, *columns: Floats | float) -> Floats:
        table = zeros(np.float64, len(self.covariates), -(-len(columns) // 4) * 4)
        for position, column in enumerate(columns):
            table[:, position] = column
        return table

    def _sampling(self, others: int, growing: Growing | None = None) -> Sampling:
        shape = self.covariates.ranks.shape
        return Sampling.of(growing or self.growing, shape, others + self.weighted, self.clusters)

    @np.errstate(over="ignore")
    def regression(self, y: Floats) -> tuple[Problem, Leaves]:
        y, weight = self.column(y, "y"), self.weights
        whole = not self.weighted and (y == y.round()).all() and abs(y).max() * len(y) < 2**26
        problem = Problem(
            self.covariates,
            self._sampling(1),
            AS_GIVEN,
            PLAIN_RULE,
            self._table(weight * y, weight, 1, weight * y * y),
            self._table(weight, 1, weight * y),
            whole_labels=bool(whole),
        )
        return problem, Leaves((self.weight_source, FILLED, Y, FILLED), (Y, MEAN_WEIGHT))

    def instrumental(self, y: Floats, w: Floats, z: Floats | None) -> tuple[Problem, Leaves]:
        """All three are centred. Without an instrument, this is a causal forest."""
        y, w, weight = self.column(y, "y - y_hat"), self.column(w, "w - w_hat"), self.weights
        if z is None:
            z, sources = w, (Y, W, W, YZ, WZ, WZ)
            sampling = self._sampling(2, replace(self.growing, reduced_form_weight=0))
        else:
            z, sources = self.column(z, "z - z_hat"), (Y, W, Z, YZ, WZ, ZZ)
            sampling = self._sampling(3)
        firsts = [weight * y, weight * w, weight * z]
        problem = Problem(
            self.covariates,
            sampling,
            INSTRUMENTAL_LABELS,
            BALANCED_RULE if self.growing.stabilize_splits else PLAIN_RULE,
            self._table(y, w, z, weight),
            self._table(weight, 1, *firsts, *(first * z for first in firsts)),
        )
        in_grf = (Y, W, Z, YZ, WZ, ZZ, MEAN_WEIGHT)
        return problem, Leaves((self.weight_source, FILLED, *sources), in_grf, instrumental=True)

    def ratio(
        self, top: Floats, bottom: Floats, w: Floats, events: Floats
    ) -> tuple[Problem, Leaves]:
        """A causal survival forest, whose estimate is a mean of `top` over a mean of `bottom`."""
        weight = self.weights
        problem = Problem(
            self.covariates,
            self._sampling(4),
            RATIO_LABELS,
            BALANCED_RULE if self.growing.stabilize_splits else PLAIN_RULE,
            self._table(top, bottom, w, weight, events),
            self._table(weight, 1, weight * top, weight * bottom),
        )
        return problem, Leaves((self.weight_source, FILLED, Y, W), (Y, W), denominator=W)

    def probability(self, y: Floats, classes: int) -> tuple[Problem, Leaves]:
        """`y` numbers the classes from 0."""
        weight, own = self.weights, tuple(range(Y, Y + classes))
        shares = [weight * (y == number) for number in range(classes)]
        problem = Problem(
            self.covariates,
            self._sampling(1),
            AS_GIVEN,
            CLASS_RULE,
            # The label serves only to tell a node that holds one class.
            self._table(weight * (y + 1), weight, 1, weight * (y + 1) ** 2, *shares),
            self._table(weight, 1, *shares),
            whole_labels=not self.weighted and classes * len(y) < 2**26,
        )
        sources = (self.weight_source, FILLED, *own, *[FILLED] * (-(classes + 2) % 4))
        return problem, Leaves(sources, (*own, MEAN_WEIGHT), outputs=classes)

    def survival(self, times: Floats, events: Floats, *, fast: bool) -> tuple[Problem, Leaves]:
        """`times` count the event times that each row lived to. Weights play no part in growing."""
        given, summands = self._table(times, 1, 1, events), self._table(1, 1)
        problem = Problem(
            self.covariates,
            self._sampling(2),
            AS_GIVEN,
            LOGRANK_RULE,
            given,
            summands,
            fast_logrank=fast,
        )
        return problem, Leaves((FILLED,) * 4, ())
