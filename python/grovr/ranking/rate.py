"""Rank-weighted average treatment effects (RATE): does a ranking find those who benefit most?"""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_choice
from grovr.core.errors import InputError, InputTypeError
from grovr.core.estimate import Estimate, estimates_frame
from grovr.core.files import Json, plain
from grovr.core.result import Result
from grovr.core.scores import Scores
from grovr.data.inputs import Rows, has_column_names
from grovr.forests.effects import EffectForest
from grovr.forests.newdata import predicted_values
from grovr.forests.options import R_INTEGER_MAX, choose_seed, number_list
from grovr.forests.safeguards import is_binary
from grovr.ranking.plots import plot_toc
from grovr.ranking.resampling import STORED_POINTS, Resampled, check_replicates, effects_of
from grovr_bridge import call

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Target = Literal["AUTOC", "QINI"]


@dataclass(frozen=True, repr=False, eq=False)
class Rate(Result):
    """The RATE of each ranking and, for two, of the first less the second.

    `toc` holds the curve behind each: the mean effect among the top share `q`, less the mean
    effect of all. Standard errors are NaN without bootstrap replicates.
    """

    target: str
    estimates: dict[str, Estimate]
    toc: pd.DataFrame
    replicates: int
    seed: int

    @property
    def headline(self) -> Estimate:
        """The one ranking's RATE, or the difference between two."""
        return list(self.estimates.values())[-1]

    def to_frame(self) -> pd.DataFrame:
        return estimates_frame(self.estimates).rename_axis("priority")

    def to_dict(self) -> Json:
        """Each RATE with at most about 100 points of its curve, from which `plot_toc` draws."""
        rules = []
        for name, curve in self.toc.groupby("priority", sort=False):
            kept = np.unique(np.linspace(0, len(curve) - 1, STORED_POINTS).round().astype(int))
            points = curve.drop(columns="priority").iloc[kept].to_dict("list")
            rules.append({"name": name, "rate": self.estimates[str(name)].to_dict(), **points})
        content: Json = plain(
            {
                "target": self.target,
                "replicates": self.replicates,
                "seed": self.seed,
                "rules": rules,
            }
        )
        return content

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """Each ranking's TOC curve with its 95% band."""
        return plot_toc(self.to_dict(), ax)

    def _heading(self) -> str:
        return f"Rank-weighted average treatment effect ({self.target})"


def rank_average_treatment_effect(
    forest: EffectForest,
    priorities: TableLike,
    *,
    target: Target = "AUTOC",
    q: VectorLike | None = None,
    R: int = 200,
    subset: VectorLike | None = None,
    debiasing_weights: VectorLike | None = None,
    compliance_score: VectorLike | None = None,
    num_trees_for_weights: int = 500,
    seed: int | None = None,
) -> Rate:
    """The RATE of one ranking, or of two and their difference, on a forest's own rows.

    `forest` supplies the scores, weights and clusters. `priorities` has a row for each of its
    rows, or of `subset` in its order, and must come from elsewhere: a forest grown on other rows,
    or a risk score. This forest's own predictions give no valid interval, and are refused.
    `seed` is by
    default the forest's. The rest is as in `rank_average_treatment_effect_fit`.
    """
    if not isinstance(forest, EffectForest):
        raise InputTypeError(
            "forest must be a causal, instrumental or causal survival forest. For other scores, "
            "use rank_average_treatment_effect_fit."
        )
    if not is_binary(forest.field("W.orig")):
        raise InputError("A RATE needs a binary treatment, and this forest's is not.")
    scoring = ("subset", "debiasing_weights", "compliance_score", "num_trees_for_weights")
    options = forest.score_options({name: v for name, v in locals().items() if name in scoring})
    chosen = forest.positions_as_given(subset)
    if len(Rows.of(priorities)) == len(forest.index):
        ranks, names = _priorities(forest.rows(), priorities)
    else:  # They follow the subset's order, and R is given the subset sorted.
        ranks, names = _priorities(Rows(forest.index[chosen], labelled=True), priorities)
        ranks = ranks[chosen.argsort()]
    rows = np.sort(chosen)
    for name, column in zip(names, ranks.T, strict=True):
        if forest.made(column if len(column) == len(rows) else column[rows], rows):
            raise InputError(
                f"The ranking {name!r} is this forest's own prediction. It was fitted to the "
                "outcomes that would judge it, even out-of-bag, and often looks significant when "
                "everyone has the same effect. Grow one forest on half of the rows or clusters, "
                "and pass its predictions for the other half to a forest grown on that half. "
                "`grovr rate` does so, and test_calibration() needs no split."
            )
    weights = forest.observation_weights.to_numpy() * np.isin(range(len(forest.index)), chosen)
    Resampled.of(forest.rows(), weights, forest.clusters)  # Refuses too few clusters.
    return _rate(
        "grf::rank_average_treatment_effect",
        forest.handle,
        ranks,
        names,
        target=target,
        q=q,
        R=R,
        seed=forest.seed if seed is None else seed,
        **options,
    )


def rank_average_treatment_effect_fit(
    DR_scores: TableLike | Scores,
    priorities: TableLike,
    *,
    control: object = None,
    target: Target = "AUTOC",
    q: VectorLike | None = None,
    R: int = 200,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    seed: int | None = None,
) -> Rate:
    """The RATE of one ranking, or of two and their difference, from doubly robust scores.

    DR_scores: each row's score for the effect, or its scores under `control` and one other arm.
    priorities: one column or two, highest first. They must not come from these rows' outcomes.
    target: "AUTOC" stresses the top of the ranking, and "QINI" weighs it more evenly.
    q: the rising shares, ending at 1, at which the TOC curve is given. By default, tenths.
    R: half-sample bootstrap replicates, for standard errors.
    seed: R's `set.seed` for the bootstrap. By default one is drawn, and the result records it.

    Rows of zero weight are left out.
    """
    rows = Rows.of(DR_scores.values if isinstance(DR_scores, Scores) else DR_scores)
    ranks, names = _priorities(rows, priorities)
    scores = rows.numbers(effects_of(rows, DR_scores, 1, control), "DR_scores")
    sample = Resampled.of(rows, sample_weights, clusters, DR_scores)
    return _rate(
        "grf::rank_average_treatment_effect.fit",
        scores[sample.kept],
        ranks[sample.kept],
        names,
        target=target,
        q=q,
        R=R,
        seed=seed,
        sample_weights=sample.weights,
        clusters=sample.clusters,
    )


def _priorities(rows: Rows, priorities: TableLike) -> tuple[Floats, list[str]]:
    """One or two columns of numbers, and their names. An ordered category counts by its rank."""
    priorities = predicted_values(priorities)
    if not hasattr(priorities, "columns") and np.ndim(priorities) == 1:
        column = rows.align(priorities, "priorities")
        frame = column.to_frame("priority" if column.name is None else column.name)
    else:
        frame = rows.align_frame(priorities, "priorities")
        if not has_column_names(priorities):
            frame = frame.rename(columns=lambda position: f"priority{position + 1}")
    if frame.shape[1] > 2:
        raise InputError(f"priorities has {frame.shape[1]} columns. Give one ranking, or two.")
    ranks, names = rows.matrix(frame.apply(_ranked), "priorities")
    return ranks, [str(name) for name in names]


def _ranked(column: pd.Series) -> pd.Series:
    if isinstance(column.dtype, pd.CategoricalDtype) and column.dtype.ordered:
        return column.cat.codes.where(column.notna())
    return column


def _shares(q: VectorLike) -> Floats:
    shares = number_list("q", q)
    rising = shares[0] > 0 and (np.diff(shares) > 0).all()
    if not rising or not math.isclose(shares[-1], 1):
        raise InputError("q must rise from above 0 and end at 1, such as [0.25, 0.5, 0.75, 1].")
    return np.append(shares[:-1], 1.0)  # R wants exactly 1, which a sum of steps can miss.


def _rate(
    function: str,
    evidence: object,
    ranks: Floats,
    names: list[str],
    *,
    target: Target,
    q: VectorLike | None,
    R: int,
    seed: int | None,
    **options: Any,
) -> Rate:
    check_choice("target", target, ("AUTOC", "QINI"))
    check_replicates(R, "A RATE", len(ranks), 2)  # grf draws every half-sample before using one.
    seed = choose_seed(seed) & R_INTEGER_MAX
    if q is not None:
        options["q"] = _shares(q)
    found = call(function, evidence, ranks, target=target, R=R, r_seed=seed, **options)
    curve = found["TOC"]
    if not np.isfinite(np.r_[found["estimate"], found["std.err"] if R else 0]).all():
        raise InputError("The RATE is not finite. Check the scale of the scores and the weights.")
    labels = [*names, " - ".join(names)] if len(names) == 2 else names
    known = 1 if R else math.nan  # R reports a standard error of 0 when it has none.
    pairs = zip(labels, found["estimate"].tolist(), found["std.err"].tolist(), strict=True)
    toc = {
        "priority": np.repeat(labels, len(curve["q"]) // len(labels)),
        "q": curve["q"],
        "estimate": curve["estimate"],
        "std_err": curve["std.err"] * known,
    }
    estimates = {label: Estimate(value, std_err * known) for label, value, std_err in pairs}
    return Rate(target, estimates, pd.DataFrame(toc), R, seed)
