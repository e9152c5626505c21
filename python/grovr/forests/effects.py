"""Doubly robust summaries, shared by the forests that estimate treatment effects."""

import warnings
from collections.abc import Hashable
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints, TableLike, VectorLike
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.estimate import Estimate
from grovr.data.encoding import Encoding
from grovr.data.inputs import Rows, has_column_names
from grovr.forests.base import TOO_LITTLE, VarianceForest, labelled, require_finite
from grovr.forests.coefficients import coefficient_table
from grovr.forests.options import checked
from grovr.forests.plots import plot_overlap
from grovr.forests.training import is_binary

if TYPE_CHECKING:
    from matplotlib.axes import Axes

ACTIONS: list[Hashable] = ["control", "treated"]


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
            raise InputError(
                f"The propensity ({self.assigned.lower()}_hat) is 0 or 1 in {certain.sum():,} "
                f"rows, first in row {self.index[rows][certain][0]}: nobody like them is in the "
                "other arm. Leave them out, drop the covariate that decides assignment, or "
                "estimate the effect with target_sample='overlap'."
            )

    def _check_out_of_bag(self, rows: Ints) -> None:
        # R's regressions would drop undefined rows without a word.
        predictions = self._call(f"grf::predict.{self.kind}", self.handle)["predictions"]
        require_finite(predictions[rows], "out-of-bag effects", self.index[rows])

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
    ) -> Estimate:
        """The doubly robust average of τ(X), with the forest's weights and clusters.

        A causal forest can also average over the "treated", the "control" rows, or the "overlap"
        population, which weights rows by e(X)(1 − e(X)), and can use `method="TMLE"`.
        `subset` is a boolean mask, positions from 0, or a pandas Index of row labels.
        """
        arguments = self._with_weight(locals())
        checked(arguments)
        if (target_sample, method) != ("all", "AIPW"):
            self._check_special_average(arguments)
        found = self._call(
            "grf::average_treatment_effect", self.handle, **self.score_options(arguments)
        )
        if not np.isfinite(found).all():
            raise InputError(f"The average effect is undefined. {TOO_LITTLE}")
        return Estimate(*found.tolist())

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
        arguments = self._with_weight(locals())
        options, rows = self.score_options(arguments), self.positions(arguments["subset"])
        if target_sample != "all" and (target_sample != "overlap" or self.assigned == "Z"):
            raise InputError(
                f"A {self.kind} has no projection for target_sample={target_sample!r}."
            )
        matrix, names = (None, []) if A is None else _design(A, self.rows(), rows)
        given = {k.replace("_", "."): value for k, value in options.items() if value is not None}
        found = self._call("forests.R::projection", self.handle, matrix, given)
        return coefficient_table(found, ["(Intercept)", *names])

    def get_scores(
        self,
        *,
        subset: VectorLike | None = None,
        debiasing_weights: VectorLike | None = None,
        compliance_score: VectorLike | None = None,
        num_trees_for_weights: int = 500,
    ) -> pd.Series:
        """Each row's doubly robust score. Under `observation_weights` their mean is the ATE."""
        options = self.score_options(locals(), averaged=False)
        scores = self._call(f"grf::get_scores.{self.kind}", self.handle, **options)
        index = self.index[self.positions(subset)]
        require_finite(scores, "scores", index)
        return pd.Series(scores, index, name="score")

    def conditional_means(self) -> pd.DataFrame:
        """The out-of-bag estimates of E[Y | X] under control and treatment, from policytree."""
        self._require_binary("conditional_means")
        return self._by_action("conditional_means", ACTIONS)

    def _gains(self, **options: Any) -> pd.DataFrame:
        """Rewards from scores without levels. policytree's would differ by twice the effect."""
        self._require_binary("double_robust_scores")
        return pd.DataFrame({"control": 0.0, "treated": self.get_scores(**options)})


def _design(table: TableLike, rows: Rows, subset: Ints) -> tuple[Floats, list[str]]:
    """The regressors for `table`, with the first level of each category as its reference."""
    frame = rows.align_frame(table, "A")
    if not has_column_names(table):
        frame = frame.set_axis([f"A{i + 1}" for i in range(frame.shape[1])], axis=1)
    encoding = Encoding.fit(frame)
    kept = [f.level is None or f.level != f.column.levels[0] for f in encoding.features]
    matrix = encoding.transform(frame)[:, kept]
    names = [name for name, keep in zip(encoding.feature_names, kept, strict=True) if keep]
    if np.isinf(matrix).any():
        raise InputError(f"Column {names[np.isinf(matrix).any(axis=0).argmax()]!r} is infinite.")
    missing = int(np.isnan(matrix[subset]).any(axis=1).sum())
    if not names or len(subset) - missing <= len(names) + 1:
        raise InputError("A needs a column that varies, and more complete rows than columns.")
    if missing:
        message = f"The projection leaves out {missing:,} rows that are missing in A."
        warnings.warn(message, GrovrWarning, stacklevel=3)
    return matrix, names
