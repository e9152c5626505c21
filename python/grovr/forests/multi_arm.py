"""The causal forest for several treatments and outcomes."""

import math
from collections.abc import Hashable

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_choice
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate, Statistic
from grovr.core.levels import level_key, level_name
from grovr.forests.averages import Average, influence_on_mean
from grovr.forests.effects import ScoredForest
from grovr.forests.newdata import labelled, require_finite
from grovr.forests.training import Training


class MultiArmCausalForest(ScoredForest):
    """A fitted `multi_arm_causal_forest`. A contrast is named "arm - control"."""

    kind = "multi_arm_causal_forest"

    @property
    def y_hat(self) -> pd.DataFrame:
        """The estimates of E[Y | X] that the forest was centred on."""
        return self._table("Y.hat", "outcomes")

    @property
    def w_hat(self) -> pd.DataFrame:
        """Each arm's estimated propensity."""
        return self._table("W.hat", "arms")

    def average_treatment_effect(self, *, subset: VectorLike | None = None) -> pd.DataFrame:
        """The doubly robust average of each contrast, with its standard error and 95% interval."""
        tables = [average.to_frame() for average in self._averages(subset)]
        return pd.concat(tables).set_axis(self._outputs())

    def contrast(
        self,
        arm: Hashable,
        versus: Hashable | None = None,
        *,
        outcome: Hashable | None = None,
        subset: VectorLike | None = None,
    ) -> Estimate:
        """The average effect of one arm against another, by default the control.

        Two contrasts from one forest can be subtracted.
        """
        arms = self.labels["arms"]
        one, other = (
            _arm_position(arms, name) for name in (arm, arms[0] if versus is None else versus)
        )
        if one == other:
            raise InputError(f"A contrast needs two different arms among {listing(arms)}.")
        first = (self._at(outcome) - 1) * (len(arms) - 1)
        nothing = self.sample.paired(Statistic(0.0, np.zeros(len(self.index)), math.inf))
        averages = [nothing, *self._averages(subset)[first:]]
        return averages[one] - averages[other] if other else averages[one]

    def _averages(self, subset: VectorLike | None) -> list[Average]:
        arguments = self._with_weight({"subset": subset})
        options, rows = self.score_options(arguments), self.positions(arguments["subset"])
        found = self._call("grf::average_treatment_effect", self.handle, **options)
        require_finite(found["std.err"], "average effects", self._outputs())
        figures = zip(found["estimate"].tolist(), found["std.err"].tolist(), strict=True)
        scores, effects = self._scores(options, rows), self._out_of_bag()[rows]
        arm, chances = self.field("W.orig")[rows] - 1, self.field("W.hat")[rows]
        exposure = (np.eye(chances.shape[1])[arm] - chances)[:, 1:, None]
        residuals = self._centred("Y")[rows] - (exposure * effects).sum(axis=1)
        averages = []
        for outcome, left in enumerate(residuals.T):
            influences = [
                influence_on_mean(x, self.sample.weights[rows]) for x in scores[..., outcome].T
            ]
            each = [Average.of(self.sample, rows, x, *next(figures)) for x in influences]
            averages += self._checked(each, rows, arm, left, chances)
        return averages

    def get_scores(self, *, subset: VectorLike | None = None) -> pd.DataFrame:
        """Each row's doubly robust score for each contrast. See `observation_weights`."""
        options, rows = self.score_options(locals(), averaged=False), self.positions(subset)
        return labelled(self._scores(options, rows), self.index[rows], self._outputs())

    def conditional_means(self, *, outcome: Hashable | None = None) -> pd.DataFrame:
        """The out-of-bag estimates of E[Y | X] in each arm, for the named or only outcome."""
        return self._by_action("conditional_means", self.labels["arms"], outcome=self._at(outcome))

    def double_robust_scores(self, *, outcome: Hashable | None = None) -> pd.DataFrame:
        """Each row's doubly robust reward in each arm, for the named or only outcome."""
        self.score_options({}, averaged=False)
        arms = self.labels["arms"]
        return self._by_action("double_robust_scores", arms, outcome=self._at(outcome))

    def _at(self, outcome: Hashable | None) -> int:
        outcomes = self.labels["outcomes"]
        if outcome is None and len(outcomes) == 1:
            return 1
        check_choice("outcome", outcome, outcomes)
        return outcomes.index(outcome) + 1

    def _outputs(self) -> pd.Index:
        control, *others = map(level_name, self.labels["arms"])
        return self._per_outcome([f"{arm} - {control}" for arm in others], "contrast")

    def _overlap(self) -> tuple[dict[Hashable, Floats], str]:
        by_arm = {arm: column.to_numpy() for arm, column in self.w_hat.items()}
        return by_arm, "Estimated probability of each arm"


def _arm_position(arms: list[Hashable], name: Hashable) -> int:
    keys = list(map(level_key, arms))
    if level_key(name) not in keys:
        raise InputError(f"There is no arm {name!r}. The arms are {listing(arms)}.")
    return arms.index(name) if name in arms else keys.index(level_key(name))


def multi_arm_causal_forest(
    X: TableLike,
    Y: TableLike,
    W: VectorLike,
    y_hat: TableLike | None = None,
    w_hat: TableLike | None = None,
    *,
    control: object = None,
    num_trees: int = 2000,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    equalize_cluster_weights: bool = False,
    sample_fraction: float = 0.5,
    mtry: int | None = None,
    min_node_size: int = 5,
    honesty: bool = True,
    honesty_fraction: float = 0.5,
    honesty_prune_leaves: bool = True,
    alpha: float = 0.05,
    imbalance_penalty: float = 0,
    stabilize_splits: bool = True,
    ci_group_size: int = 2,
    compute_oob_predictions: bool = True,
    num_threads: int | None = None,
    seed: int | None = None,
    engine: str = "auto",
    progress: bool = True,
) -> MultiArmCausalForest:
    """Estimate τₖ(x) = E[Y(k) − Y(control) | X = x] for each arm k and each column of Y.

    Arms are sorted, or in a categorical's order, and `control` (by default the first) leads.
    `w_hat` has a column or a number for each arm: by name, or else in that order. The other options
    are described in `causal_forest`.
    """
    if engine == "native":
        raise InputError(
            "The native engine cannot grow a multi-arm forest's own trees. Use engine='auto', "
            "which grows its nuisance forests natively."
        )
    data = Training(locals())
    outcomes, arms = data.matrix("Y", "outcomes"), data.factor("W", "arms", first=control)
    propensities = data.expectations("w_hat", "arms")
    if propensities is not None and (
        propensities.min() < 0 or not np.allclose(propensities.sum(axis=1), 1, atol=0.02)
    ):
        raise InputError("w_hat must hold each arm's probability, and sum to 1 in every row.")
    return data.grow(
        MultiArmCausalForest,
        Y=outcomes,
        W=arms,
        y_hat=data.expectations("y_hat", "outcomes"),
        w_hat=propensities,
    )
