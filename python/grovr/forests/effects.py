"""Doubly robust summaries, shared by the forests that estimate treatment effects."""

import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from grovr.core.arrays import Bools, Floats, Ints, TableLike, VectorLike
from grovr.core.checks import check_choice
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.estimate import Sample
from grovr.data.encoding import Encoding
from grovr.forests.averages import Average, influence_on_mean, influence_on_target, with_corrections
from grovr.forests.base import VarianceForest
from grovr.forests.coefficients import regressors
from grovr.forests.effect_plots import plot_against, plot_spread
from grovr.forests.linear import robust_fit
from grovr.forests.newdata import TOO_LITTLE, labelled, require_finite
from grovr.forests.options import checked
from grovr.forests.plots import plot_overlap
from grovr.forests.safeguards import is_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACTIONS: list[Hashable] = ["control", "treated"]
FEW_LEVELS, IN_SAMPLE_ROWS = 20, 500


class ScoredForest(VarianceForest):
    """A forest whose effects have doubly robust scores."""

    # The variable that is as good as randomised, and the options that this kind's scores take.
    assigned: ClassVar[str] = "W"
    score_inputs: ClassVar[tuple[str, ...]] = ()

    def plot_overlap(self, ax: "Axes | None" = None) -> "Axes":
        """The estimated propensities, which should stay away from 0 and 1."""
        self._require_binary("An overlap plot")
        return plot_overlap(*self._overlap(), ax)

    def _overlap(self) -> tuple[dict[Hashable, Floats], str]:
        assignment, propensity = (self.field(f"{self.assigned}.{x}") for x in ("orig", "hat"))
        groups = ACTIONS if self.assigned == "W" else ["instrument 0", "instrument 1"]
        what = "treatment" if self.assigned == "W" else "the instrument"
        by_group = {group: propensity[assignment == code] for code, group in enumerate(groups)}
        return by_group, f"Estimated probability of {what}"

    def _is_discrete(self) -> bool:
        return "arms" in self.labels or is_binary(self.field(f"{self.assigned}.orig"))

    def _require_binary(self, what: str) -> None:
        if not self._is_discrete():
            raise InputError(f"{what} needs {self.assigned} to be binary, and here it is not.")

    def score_options(self, arguments: dict[str, Any], *, averaged: bool = True) -> dict[str, Any]:
        """R's options for a summary of the scores, once it is known to be defined.

        `arguments` may hold subset, debiasing_weights, compliance_score and plain options.
        """
        options = checked(arguments)
        rows = self.positions(arguments.get("subset"))
        options["subset"] = None if arguments.get("subset") is None else rows + 1
        for name in ("debiasing_weights", "compliance_score"):
            if arguments.get(name) is not None:
                if name not in self.score_inputs:
                    raise InputError(f"{name} does not apply to a {self.kind}.")
                options[name] = self.rows().numbers(arguments[name], name)
        if "compliance_score" in options and not options["compliance_score"][rows].all():
            raise InputError("compliance_score is zero in some rows, and scores divide by it.")
        if self.assigned == "Z":
            self._require_binary("A doubly robust score")
        if averaged:
            self._check_averaging(rows)
        target = options.get("target_sample", "all")
        if "debiasing_weights" not in options and target != "overlap":
            self._check_overlap(rows, target)
        self._check_out_of_bag(rows)
        return options

    def _with_weight(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Narrow the subset to rows with weight. At zero weights R's HC3 errors pair up wrongly."""
        rows = self.positions(arguments["subset"])
        weighted = rows[self.observation_weights.to_numpy()[rows] > 0]
        return arguments | {"subset": weighted} if 0 < len(weighted) < len(rows) else arguments

    def _check_averaging(self, rows: Ints) -> None:
        weighted = rows[self.observation_weights.to_numpy()[rows] > 0]
        clusters, arms = self.clusters, len(self.labels.get("arms", ACTIONS))
        if len(np.unique(weighted if clusters is None else clusters[weighted])) < 2:
            unit = "rows" if clusters is None else "clusters"
            raise InputError(f"A standard error needs two or more {unit} with weight in subset.")
        if len(np.unique(self.field(f"{self.assigned}.orig")[weighted])) < arms:
            raise InputError(f"subset lacks an arm of {self.assigned}, so it has no comparison.")

    def _check_overlap(self, rows: Ints, target: str) -> None:
        if not self._is_discrete():
            return
        propensity = self.field(f"{self.assigned}.hat")[rows].reshape(len(rows), -1)
        never, always = propensity <= 0, propensity >= 1
        certain = ((never & (target != "treated")) | (always & (target != "control"))).any(axis=1)
        if certain.any():
            overlap = ", or estimate the average effect with target_sample='overlap'"
            raise InputError(
                f"The propensity ({self.assigned.lower()}_hat) is 0 or 1 in {certain.sum():,} "
                f"rows, first in row {self.index[rows][certain][0]}: nobody like them is in the "
                "other arm. Leave them out, or drop the covariate that decides assignment"
                f"{overlap if self.kind == 'causal_forest' else ''}."
            )

    def _check_out_of_bag(self, rows: Ints) -> None:
        # R's regressions would drop undefined rows without a word.
        require_finite(self._out_of_bag()[rows], "out-of-bag effects", self.index[rows])

    def _scores(self, options: dict[str, Any], rows: Ints) -> Floats:
        given = {name: options.get(name) for name in (*self.score_inputs, "num_trees_for_weights")}
        function = f"grf::get_scores.{self.kind}"
        scores: Floats = self._call(function, self.handle, subset=rows + 1, **given)
        require_finite(scores, "scores", self.index[rows])
        return scores

    def _checked(
        self,
        averages: list[Average],
        rows: Ints,
        arm: Floats,
        residuals: Floats,
        chances: Floats,
        target: str = "all",
    ) -> list[Average]:
        if not np.ptp(chances, axis=0).any():  # A trial has no confounding to leave in.
            return averages
        X, sample = self.field("X.orig")[rows], self.sample.take(rows)
        return with_corrections(averages, X, arm.astype(int), residuals, chances, sample, target)

    def _by_action(self, function: str, actions: list[Hashable], **options: Any) -> pd.DataFrame:
        values = self._call(f"policytree::{function}.{self.kind}", self.handle, **options)
        require_finite(values, function.replace("_", " "), self.index)
        return labelled(values, self.index, pd.Index(actions))


class EffectForest(ScoredForest):
    """A forest that estimates one treatment effect τ(x)."""

    @property
    def y_hat(self) -> pd.Series:
        """The estimates of E[Y | X] that the forest was centred on."""
        return self._series("Y.hat")

    @property
    def w_hat(self) -> pd.Series:
        """The estimates of E[W | X], the propensities, that the forest was centred on."""
        return self._series("W.hat")

    def average_treatment_effect(
        self,
        *,
        target_sample: str = "all",
        method: str = "AIPW",
        subset: VectorLike | None = None,
        debiasing_weights: VectorLike | None = None,
        compliance_score: VectorLike | None = None,
        num_trees_for_weights: int = 500,
    ) -> Average:
        """The doubly robust average of τ(X), with the forest's weights and clusters.

        A causal forest can also average over the "treated", the "control" rows, or the "overlap"
        population, which weights rows by e(X)(1 − e(X)), and can use `method="TMLE"`.
        `subset` is a boolean mask, positions from 0, or a pandas Index of row labels. Two
        averages from one forest can be subtracted. If the covariates still predict treatment, by
        enough to move the estimate, a warning says so and the result has a `corrected` one.
        """
        arguments = self._with_weight(locals())
        checked(arguments)
        if (target_sample, method) != ("all", "AIPW"):
            self._check_special_average(arguments)
        options, rows = self.score_options(arguments), self.positions(arguments["subset"])
        scores = self._scores(options, rows) if target_sample == "all" else None
        found = self._call(
            "forests.R::average", self.handle, scores, rows + 1, target_sample, method
        )
        if not np.isfinite(found).all():
            raise InputError(f"The average effect is undefined. {TOO_LITTLE}")
        weights, effects = self.sample.weights[rows], self._out_of_bag()[rows]
        w, w_hat = self.field("W.orig")[rows], self.field("W.hat")[rows]
        if scores is not None:
            influence = influence_on_mean(scores, weights)
            # A censored time has no residual of its own, but its score implies one.
            residuals = (scores - effects) * np.where(w, w_hat, w_hat - 1)
        else:
            y = self._centred("Y")[rows]
            residuals = y - (w - w_hat) * effects
            influence = influence_on_target(target_sample, y, w, w_hat, effects, weights)
        average = Average.of(self.sample, rows, influence, *found.tolist())
        if target_sample in ("treated", "control") and self.clusters is not None:
            # grf's error takes the rows' effects as independent, though a cluster shares them.
            average = Average.of(self.sample, rows, influence, average.estimate)
        if self.assigned != "W" or not self._is_discrete() or debiasing_weights is not None:
            return average
        chances = np.c_[1 - w_hat, w_hat]
        return self._checked([average], rows, w, residuals, chances, target_sample)[0]

    def plot_effects(self, by: str | VectorLike | None = None, ax: "Axes | None" = None) -> "Axes":
        """The out-of-bag effects: their spread or, with `by`, against a covariate.

        `by` is one of X's columns, or a value for each row. The intervals are those of the average
        effect: in all rows, in each level, or in each fifth of a number.
        """
        average, effects = self.average_treatment_effect(), self._out_of_bag()
        if by is None:
            return plot_spread(effects, self.sample.weights, average, ax)
        if isinstance(by, str):
            check_choice("by", by, [column.name for column in self.encoding.columns])
            column = next(column for column in self.encoding.columns if column.name == by)
            encoded = self.field("X.orig")[:, [f.column == column for f in self.encoding.features]]
        else:
            table = (
                self.rows()
                .align(by, "by")
                .to_frame(getattr(by, "name", None) or "the values given")
            )
            encoding = Encoding.fit(table)
            column, encoded = encoding.columns[0], encoding.transform(table)

        def average_of(rows: Bools) -> Average:
            return self.average_treatment_effect(subset=rows)

        return plot_against(effects, column, encoded, average_of, ax)

    def _check_special_average(self, arguments: dict[str, Any]) -> None:
        target, method = arguments["target_sample"], arguments["method"]
        what = "method='TMLE'" if method == "TMLE" else f"target_sample={target!r}"
        if self.kind != "causal_forest":
            raise InputError(f"{what} is for a causal_forest only; this is a {self.kind}.")
        if arguments["debiasing_weights"] is not None:
            raise InputError(f"debiasing_weights would have no effect with {what}.")
        if method == "TMLE" and target == "overlap":
            raise InputError("target_sample='overlap' has one estimator. Leave method out.")
        if target != "overlap":
            self._require_binary(what)
        if method == "TMLE" and not (
            self.clusters is None and self.field("sample.weights") is None
        ):
            raise InputError("grf has no TMLE with clusters or sample weights. Use method='AIPW'.")

    def best_linear_projection(
        self,
        A: TableLike | None = None,
        *,
        subset: VectorLike | None = None,
        debiasing_weights: VectorLike | None = None,
        compliance_score: VectorLike | None = None,
        num_trees_for_weights: int = 500,
        vcov_type: str = "HC3",
        target_sample: str = "all",
    ) -> pd.DataFrame:
        """The coefficients of the best linear approximation to τ(X) by the columns of `A`.

        A category is compared with its first level. Rows missing in `A` are left out, as in R.
        """
        arguments = dict(locals())
        options, rows = self.score_options(arguments), self.positions(subset)
        if target_sample != "all" and (target_sample != "overlap" or self.assigned == "Z"):
            raise InputError(
                f"A {self.kind} has no projection for target_sample={target_sample!r}."
            )
        weights, chance = self.sample.weights, self.field("W.hat")
        if target_sample == "overlap":
            rows = rows[(spread := chance * (1 - chance))[rows] > np.finfo(float).eps]
            weights = weights * spread
        elif is_binary(self.field("W.orig")) and np.abs(chance[rows] - 0.5).max() >= 0.49:
            warnings.warn(
                f"The propensities run from {chance[rows].min():.3f} to {chance[rows].max():.3f}, "
                "so a few rows may decide the projection. Consider target_sample='overlap'.",
                GrovrWarning,
                stacklevel=2,
            )
        ones = np.ones((len(self.index), 1))
        matrix, names = (ones[:, :0], []) if A is None else regressors(A, self.rows(), rows)
        rows = rows[~np.isnan(matrix[rows]).any(axis=1)]
        self._check_averaging(rows)
        sample = Sample(weights, self.sample.clusters).take(rows)
        design, scores = np.c_[ones, matrix][rows], self._scores(options, rows)
        return robust_fit(design, scores, ["(Intercept)", *names], sample, vcov_type)

    def get_scores(
        self,
        *,
        subset: VectorLike | None = None,
        debiasing_weights: VectorLike | None = None,
        compliance_score: VectorLike | None = None,
        num_trees_for_weights: int = 500,
    ) -> pd.Series:
        """Each row's doubly robust score. Under `observation_weights` their mean is the ATE."""
        options, rows = self.score_options(locals(), averaged=False), self.positions(subset)
        return pd.Series(self._scores(options, rows), self.index[rows], name="score")

    def conditional_means(self) -> pd.DataFrame:
        """The out-of-bag estimates of E[Y | X] under control and treatment, from policytree."""
        self._require_binary("conditional_means")
        return self._by_action("conditional_means", ACTIONS)

    def made(self, priorities: Floats, rows: Ints) -> bool:
        """Whether these rank `rows` as this forest's own predictions for them do."""
        # A covariate of a few levels can line up with the predictions without coming from them.
        if len(np.unique(priorities)) <= FEW_LEVELS:
            return False
        if _in_step(priorities, out_of_bag := self._out_of_bag()[rows]):
            return True
        if not np.ptp(out_of_bag) or abs(np.corrcoef(priorities, out_of_bag)[0, 1]) < 0.3:
            return False
        seen = self.field("X.orig")[rows[:IN_SAMPLE_ROWS]]
        in_sample = self._call(f"grf::predict.{self.kind}", self.handle, newdata=seen)
        return _in_step(priorities[:IN_SAMPLE_ROWS], in_sample["predictions"])

    def _gains(self, **options: Any) -> pd.DataFrame:
        """Rewards from scores without levels. policytree's would differ by twice the effect."""
        self._require_binary("double_robust_scores")
        return pd.DataFrame({"control": 0.0, "treated": self.get_scores(**options)})


def _in_step(one: Floats, other: Floats) -> bool:
    steps = np.diff(one[other.argsort()])
    return bool(steps.any() and ((steps >= 0).all() or (steps <= 0).all()))
