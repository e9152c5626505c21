"""The causal forest as an estimator, scored by its R-loss."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from grovr.core.arms import match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.levels import distinct_levels, level_name
from grovr.core.seeds import generator
from grovr.data.arms import choose_arms
from grovr.data.inputs import Rows, as_frame, as_series, has_column_names
from grovr.effects.nuisance.blend import Task, blend
from grovr.estimators.base import sized
from grovr.estimators.regression import ForestEstimator
from grovr.forests.causal import causal_forest
from grovr.forests.multi_arm import multi_arm_causal_forest
from grovr.forests.newdata import predicted_values


@dataclass(kw_only=True, repr=False, eq=False)
class CausalForestEstimator(ForestEstimator):
    """Estimates the effect of a treatment given X, with `causal_forest` or its multi-arm kin.

    The treatment is the second column of `y`, which pipelines and cross-validation then carry
    along, or else `treatment`, which is requested from metadata routing. With more than two arms,
    `control` names the untreated one, and `predict` gives a column for each of `arms_[1:]`.
    """

    __metadata_request__fit: ClassVar = {"treatment": True}
    __metadata_request__score: ClassVar = {"treatment": True}

    treated: object = None
    control: object = None
    stabilize_splits: bool = True

    def fit(
        self,
        X: TableLike,
        y: TableLike,
        treatment: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
        *,
        clusters: VectorLike | None = None,
        y_hat: VectorLike | float | None = None,
        w_hat: TableLike | float | None = None,
    ) -> Self:
        X, (y, treatment) = self._checked(X, y), _with_treatment(sized(y), treatment)
        options = self._options() | {"sample_weights": sized(sample_weight), "clusters": clusters}
        del options["treated"], options["control"]
        grow: Any = causal_forest
        column, self._arms = as_series(treatment, "treatment"), None
        named = self.treated is not None or self.control is not None
        if named or column.dtype.kind not in "iuf" or column.nunique() <= 2:
            self._arms = choose_arms(column, self.treated, self.control)
        self.arms_ = None if self._arms is None else self._arms.labels
        treatment = self._coded(treatment)
        if self.arms_ is not None and len(self.arms_) > 2:
            if options.pop("tune_parameters") != "none":
                raise InputError("grf cannot tune a forest of several arms. Use GridSearchCV.")
            grow, arms = multi_arm_causal_forest, pd.CategoricalDtype(list(self.arms_))
            named_arms = pd.Categorical.from_codes(np.asarray(treatment), dtype=arms)
            treatment = _like(treatment, named_arms)
        self.forest_ = grow(X, y, treatment, y_hat, w_hat, **options)
        return self._record_columns(X, self.forest_.encoding)

    def score(
        self,
        X: TableLike,
        y: TableLike,
        treatment: VectorLike | None = None,
        sample_weight: VectorLike | None = None,
        *,
        clusters: VectorLike | None = None,
        y_hat: VectorLike | float | None = None,
        w_hat: TableLike | float | None = None,
    ) -> float:
        """The share of the R-loss of one effect for all that the predicted effects remove.

        The R-loss is the squared error of (treatment − Ŵ) · effect as a prediction of y − Ŷ. Ŷ and
        Ŵ are cross-fitted on these rows with no regard to this estimator's options, so candidates
        are judged alike. Noise is most of the loss: 0.01 can be a good score, and 0 or less says
        that the predictions are no better than the average effect.
        """
        effects, rows = self.predict(X), Rows.of(X)
        y, treatment = _with_treatment(y, treatment)
        outcome, exposure = rows.numbers(y, "y"), rows.numbers(self._coded(treatment), "treatment")
        matrix = self.forest_.encoding.transform(X)
        sample = Sample.of(len(rows), rows.weights(sample_weight), rows.clusters(clusters))

        def centred(target: Floats, given: Any, name: str) -> Floats:
            if given is None:
                task = Task(
                    matrix, np.zeros(len(rows), int), target, sample.weights, sample.clusters
                )
                return target - blend(task, generator(0, "score")).predictions[:, 0]
            given = np.full(len(rows), given) if np.isscalar(given) else predicted_values(given)
            return target - rows.numbers(given, name)

        if effects.ndim == 1:
            exposures = centred(exposure, w_hat, "w_hat")[:, None]
        else:
            chances = enumerate(self._by_arm(w_hat, rows)[1:], 1)
            exposures = np.column_stack(
                [centred(1.0 * (exposure == a), p, "w_hat") for a, p in chances]
            )
        root = np.sqrt(sample.weights)
        left, exposures = root * centred(outcome, y_hat, "y_hat"), root[:, None] * exposures
        constant = np.linalg.lstsq(exposures, left)[0]
        loss = left - (exposures * effects.reshape(len(rows), -1)).sum(axis=1)
        return float(1 - (loss**2).sum() / ((left - exposures @ constant) ** 2).sum())

    def _coded(self, treatment: VectorLike) -> VectorLike:
        """Each row's position among the arms that were fitted. A dose stays as it is."""
        if self._arms is None:
            return treatment
        codes, levels = distinct_levels(as_series(treatment, "treatment"))
        arms = np.array([*(self._arms.position(level_name(level)) for level in levels), -1])[codes]
        if (arms < 0).any():
            raise InputError(
                f"The treatment is missing, or in none of the arms {listing(self._arms.labels)}, "
                f"in {(arms < 0).sum():,} rows. Leave those rows out."
            )
        return _like(treatment, arms)

    def _by_arm(self, w_hat: Any, rows: Rows) -> list[Any]:
        arms = self.arms_ or ()
        if w_hat is None:
            return [None] * len(arms)
        given = predicted_values(w_hat)
        if not has_column_names(given):
            given = dict(zip(arms, np.asarray(given).T, strict=False))
        if (order := match_arms(names := list(given.keys()), arms)) is None:
            raise InputError(f"w_hat needs a chance, or a column, for each of {listing(arms)}.")
        return [given[names[position]] for position in order]


def _with_treatment(y: TableLike, treatment: VectorLike | None) -> tuple[VectorLike, VectorLike]:
    if treatment is not None:
        return y, treatment
    table = as_frame(y, "y")
    if table.shape[1] != 2:
        raise InputError(
            "The treatment is missing. Give y two columns, the outcome and then the treatment, or "
            "pass treatment=. Cross-validation passes that to score() only after "
            "sklearn.set_config(enable_metadata_routing=True)."
        )
    outcome, treatment = (column for _, column in table.items())
    return (outcome, treatment) if isinstance(y, pd.DataFrame) else (outcome.array, treatment.array)


def _like(given: VectorLike, values: Any) -> VectorLike:
    """With the index of `given` if it has one, so that rows are still matched by it."""
    return pd.Series(values, given.index) if isinstance(given, pd.Series | pd.DataFrame) else values
