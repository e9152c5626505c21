"""Qini curves for one or several costly arms, from the R package maq."""

import hashlib
import math
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from grovr.core.arms import match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, InputTypeError
from grovr.core.estimate import Estimate
from grovr.core.files import Json, plain
from grovr.core.levels import level_key
from grovr.core.result import Result
from grovr.core.scores import Scores
from grovr.core.seeds import generator
from grovr.data.inputs import Rows, has_column_names
from grovr.forests.newdata import predicted_values
from grovr.ranking.plots import plot_qini
from grovr.ranking.resampling import STORED_POINTS, Resampled, check_replicates, effects_of
from grovr_bridge import Handle, call, hold

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, repr=False, eq=False)
class Qini(Result):
    """The mean gain over no treatment, against the mean spend, of the best allocation.

    `spend`, `gain` and `std_err` trace each step of the path. When it is `complete`, it ends
    with everyone who is expected to benefit treated. `untargeted` holds each arm's mean cost and
    mean score. Standard errors are NaN without bootstrap replicates.
    """

    spend: Floats
    gain: Floats
    std_err: Floats
    complete: bool
    budget: float | None
    untargeted: pd.DataFrame
    index: pd.Index
    replicates: int
    seed: int
    pairing: str | None  # Equal for curves whose replicates drew the same rows.
    handle: Handle
    units: float = 1  # How many units a spend and a gain are for.

    @property
    def r(self) -> Any:
        """The R object, through rpy2."""
        return self.handle.r

    def average_gain(self, spend: float) -> Estimate:
        """The gain per unit at this spend per unit."""
        self._check_spend(spend)
        return self._estimate(call("maq::average_gain", self.handle, spend))

    def difference_gain(self, other: "Qini", spend: float) -> Estimate:
        """This curve's gain less another's at this spend, with a paired standard error."""
        return self._compare("difference_gain", other, spend)

    def integrated_difference(self, other: "Qini", spend: float) -> Estimate:
        """maq's summary of the gap between two curves up to this spend, paired.

        maq averages each curve over the steps of its path. With equal costs and weights, and a
        spend that both curves reach, that is the area between them divided by `spend`.
        """
        return self._compare("integrated_difference", other, spend)

    def predict(self, spend: float) -> pd.DataFrame:
        """Each unit's share of each arm at this spend: 0 or 1, but for the marginal unit."""
        shares = self._allocate(spend, "matrix")
        return pd.DataFrame(shares, index=self.index, columns=self.untargeted.index)

    def assign(self, spend: float, *, control: Hashable = "control") -> pd.Series:
        """Each unit's arm at this spend, or `control`. The marginal unit is not moved up."""
        arms = pd.Index([control, *self.untargeted.index], dtype=object)
        chosen = self._allocate(spend, "vector").astype(int)
        return pd.Series(arms.take(chosen), index=self.index, name="arm")

    def scale(self, scale: float) -> "Qini":
        """The curve for `scale` units, such as a whole population, in place of one."""
        check_number("scale", scale, 0, strict=True)
        return replace(
            self,
            **{name: getattr(self, name) * scale for name in ("spend", "gain", "std_err")},
            budget=self.budget and self.budget * scale,
            untargeted=self.untargeted * scale,
            units=self.units * scale,
            handle=hold("maq::scale_maq", self.handle, scale),
        )

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"spend": self.spend, "gain": self.gain, "std_err": self.std_err})

    def to_dict(self) -> Json:
        """The curve at about 100 evenly spread spends, from which `plot_qini` draws it."""
        end = self.spend[-1] if len(self.spend) else 0.0
        grid = np.unique(np.linspace(0, end, STORED_POINTS))
        steps = np.r_[0, self.spend]
        std_err = np.interp(grid, steps, np.r_[0, self.std_err])
        content: Json = plain(
            {
                "replicates": self.replicates,
                "seed": self.seed,
                "complete": self.complete,
                "spend": grid,
                "gain": np.interp(grid, steps, np.r_[0, self.gain]),
                "std_err": std_err if self.replicates else np.full(len(grid), np.nan),
                "arms": [{"name": str(arm), **row} for arm, row in self.untargeted.iterrows()],
            }
        )
        return content

    def plot(
        self, ax: "Axes | None" = None, *, label: str = "Targeted", baselines: bool = True
    ) -> "Axes":
        """The curve, its 95% band and each arm at random. Pass `ax` to overlay curves."""
        return plot_qini(self.to_dict(), ax, label=label, baselines=baselines)

    def _heading(self) -> str:
        arms = ", ".join(map(str, self.untargeted.index))
        return f"Qini curve on {len(self.index):,} units for: {arms}"

    def _check_spend(self, spend: float) -> None:
        check_number("spend", spend, 0)
        if not self.complete and self.budget is not None and spend > self.budget:
            raise InputError(
                f"The curve was fitted up to a budget of {self.budget:g}, not to {spend:g}. "
                "Fit it again with a larger budget, or none."
            )

    def _allocate(self, spend: float, form: Literal["matrix", "vector"]) -> Floats:
        self._check_spend(spend)
        allocation: Floats = call("maq::predict.maq", self.handle, spend, type=form)
        return allocation

    def _compare(self, function: str, other: "Qini", spend: float) -> Estimate:
        if not isinstance(other, Qini):
            raise InputTypeError(f"other must be a Qini curve; got {type(other).__name__}.")
        if not math.isclose(self.units, other.units):
            raise InputError(f"One curve is scaled by {self.units:g}, the other {other.units:g}.")
        self._check_spend(spend)
        other._check_spend(spend)
        if self.pairing is None or self.pairing != other.pairing:
            raise InputError(
                "Two curves can be compared only when both are fitted with paired_inference=True "
                "on the same rows in the same order, with the same weights, clusters, R and seed."
            )
        return self._estimate(call(f"maq::{function}", self.handle, other.handle, spend))

    def _estimate(self, found: Floats) -> Estimate:
        estimate, std_err = found.tolist()
        # maq gives 0 where its replicates say nothing, as in a path's first steps.
        known = self.replicates and (std_err or not estimate)
        return Estimate(estimate, std_err if known else math.nan)


def maq(
    reward: TableLike,
    cost: TableLike,
    DR_scores: TableLike | Scores,
    *,
    control: object = None,
    budget: float | None = None,
    target_with_covariates: bool = True,
    R: int = 0,
    paired_inference: bool = True,
    sample_weights: VectorLike | None = None,
    clusters: VectorLike | None = None,
    tie_breaker: VectorLike | None = None,
    num_threads: int | None = None,
    seed: int = 42,
) -> Qini:
    """The Qini curve: the gain from spending each budget where `reward` per `cost` is highest.

    reward: each arm's estimated effect against control, a column per arm, from a model that did
        not see these rows.
    cost: above 0. One number, one for each arm (a list, or a mapping from arm), or one for each
        unit and arm.
    DR_scores: evaluation scores for the same contrasts, such as a forest's `get_scores()`; or
        scores under each arm and `control`, such as its `double_robust_scores()`.
    budget: the largest spend per unit to fit to.
    target_with_covariates: False gives the baseline that knows only mean rewards and costs.
    R: bootstrap replicates, for standard errors.
    paired_inference: keep the replicates, so that curves can be compared.
    tie_breaker: of units with equal priority, the lower value goes first. By default they
        go in a random order, drawn from `seed`, that does not depend on the order of the rows.

    Columns are matched to `reward` by label, or by position where they share none. Rows of zero
    weight are left out.
    """
    rows = Rows.of(reward := predicted_values(reward))
    rewards, arms = rows.matrix(reward, "reward")
    control = _parts(arms)[1] if control is None else control
    effects = effects_of(rows, DR_scores, len(arms), control)
    scores = _by_arm(rows, effects, "DR_scores", arms, has_column_names(reward))
    costs = _costs(rows, cost, arms, has_column_names(reward))
    if budget is not None:
        check_number("budget", budget, 0, strict=True)
    if num_threads is not None:
        check_number("num_threads", num_threads, 1, 4096, whole=True)
    check_number("seed", seed, 0, 2**31 - 1, whole=True)
    check_choice("target_with_covariates", target_with_covariates, (True, False))
    check_choice("paired_inference", paired_inference, (True, False))
    # A path has up to a step for each row and arm. maq holds the paired replicates twice over.
    check_replicates(R, "A Qini curve", len(rows), len(arms) * (16 if paired_inference else 8))
    if tie_breaker is None:
        # R serves the earlier row first, so a file sorted by outcome would seem well targeted.
        keys = np.column_stack([np.broadcast_to(costs, scores.shape), rewards, scores])
        tie_breaker = np.empty(len(rows))
        tie_breaker[np.lexsort(keys.T)] = generator(seed, "ties").permutation(len(rows))
    order = rows.numbers(tie_breaker, "tie_breaker")
    sample = Resampled.of(rows, sample_weights, clusters, DR_scores)
    kept = sample.kept
    handle = hold(
        "maq::maq",
        rewards[kept],
        costs if costs.ndim == 1 else costs[kept],
        scores[kept],
        budget=budget,
        target_with_covariates=bool(target_with_covariates),
        R=R,
        paired_inference=bool(paired_inference),
        sample_weights=sample.weights,
        clusters=sample.clusters,
        tie_breaker=order[kept].argsort(kind="stable").argsort() + 1,
        num_threads=num_threads,
        seed=seed,
    )
    spend, gain, std_err, complete = call("ranking.R::qini_path", handle).values()
    means = {
        name: np.average(np.broadcast_to(values, scores.shape)[kept], 0, sample.weights)
        for name, values in (("spend", costs), ("gain", scores))
    }
    return Qini(
        spend=spend,
        gain=gain,
        std_err=std_err if R else np.full(len(spend), np.nan),
        complete=bool(complete[0]),
        budget=budget,
        untargeted=pd.DataFrame(means, index=pd.Index(arms, tupleize_cols=False)),
        index=rows.index[kept],
        replicates=R,
        seed=seed,
        pairing=_pairing(rows.index[kept], sample, R, seed) if paired_inference else None,
        handle=handle,
    )


def _pairing(index: pd.Index, sample: Resampled, replicates: int, seed: int) -> str:
    """maq itself compares only the seeds, the replicates and the numbers of rows."""
    rows = pd.DataFrame({"weight": sample.weights, "cluster": sample.clusters}, index=index)
    digest = hashlib.sha256(pd.util.hash_pandas_object(rows).to_numpy().tobytes())
    return f"{replicates} {seed} {digest.hexdigest()}"


def _arm_order(labels: list[Hashable], arms: list[Hashable], name: str, named: bool) -> list[int]:
    if len(labels) != len(arms):
        raise InputError(
            f"reward has {len(arms)} arm(s), but {name} has {len(labels)}. Give one for each arm "
            "other than control; scores and rewards are contrasts with control."
        )
    (have, base), (want, control) = _parts(labels), _parts(arms)
    alike = base is None or control is None or level_key(base) == level_key(control)
    if named and alike and (order := match_arms(have, want)):
        return order
    if not alike or (named and set(map(level_key, have)) & set(map(level_key, want))):
        raise InputError(f"{name} is labelled {labels}, but reward {arms}. Label them alike.")
    return list(range(len(arms)))


def _parts(labels: list[Hashable]) -> tuple[list[Hashable], str | None]:
    """The arms and the control of contrasts named "arm - control". Other labels are the arms."""
    arms, _, controls = zip(*(str(label).rpartition(" - ") for label in labels), strict=True)
    return (list(arms), controls[0]) if all(arms) and len(set(controls)) == 1 else (labels, None)


def _by_arm(rows: Rows, table: TableLike, name: str, arms: list[Hashable], named: bool) -> Floats:
    values, labels = rows.matrix(table, name)
    return values[:, _arm_order(labels, arms, name, named and has_column_names(table))]


def _costs(rows: Rows, cost: TableLike, arms: list[Hashable], named: bool) -> Floats:
    """One cost for each arm, or a matrix of them."""
    if isinstance(cost, Real):
        cost = [cost] * len(arms)
    labelled = isinstance(cost, Mapping | pd.Series)
    entries = list(cost.values()) if isinstance(cost, Mapping) else cost
    if np.ndim(entries) == 1 and (len(entries) != len(rows) or len(entries) == len(arms)):
        each = pd.Series(cost)
        if len(arms) == 1 < len(each):
            raise InputError(f"cost has {len(each):,} rows, but the data have {len(rows):,}.")
        order = _arm_order(list(each.index), arms, "cost", named and labelled)
        costs = Rows.of(each).numbers(each, "cost")[order]
    else:
        costs = _by_arm(rows, cost, "cost", arms, named)
    if (costs <= 0).any():
        raise InputError(f"cost must be above 0, but goes down to {costs.min():g}.")
    return costs
