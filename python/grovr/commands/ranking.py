"""Priorities and the scores that judge them, kept apart so that a RATE or Qini curve is honest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from grovr.commands.model import Prepared
from grovr.core.arms import control_position, match_arms
from grovr.core.arrays import Floats
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.levels import distinct_levels, level_name
from grovr.core.seeds import derive_seed, generator
from grovr.core.splits import draw_test
from grovr.data.inputs import Rows
from grovr.forests.safeguards import is_binary
from grovr.ranking.qini import Qini, maq
from grovr.ranking.rate import Rate, rank_average_treatment_effect_fit

EFFECT_KINDS = ("causal", "multi_arm_causal", "instrumental", "causal_survival")

# One number or column for every arm, or one under each arm's name.
type ByArm = float | str | Mapping[str, float | str]


@dataclass(frozen=True)
class Evaluation:
    """Rows with a column of scores for each arm but control, from a forest grown on them alone.

    `predicted` holds their effects by a forest that saw none of them, if one was asked for.
    """

    data: Prepared
    scores: pd.DataFrame
    predicted: pd.DataFrame | None
    resampling: dict[str, Any]

    @classmethod
    def of(cls, data: Prepared, *, test_share: float | None, lower_is_better: bool) -> "Evaluation":
        """With a `test_share`, only that share is scored, and the other rows grow the ranking."""
        if data.kind not in EFFECT_KINDS:
            raise InputError(
                "A ranking is judged by the effects of a treatment: give --treatment. "
                f"A {data.kind} forest has no scores for them."
            )
        if data.kind == "multi_arm_causal":
            arms = distinct_levels(data.columns["W"])[1]
            control = arms[control_position(arms, data.options.get("control"))]
            data = replace(data, options=data.options | {"control": control})
        if pd.DataFrame(data.columns["Y"]).shape[1] > 1:
            raise InputError("A ranking is judged on one outcome at a time.")
        seed, sign, predicted = data.options["seed"], -1 if lower_is_better else 1, None
        treated = data.options.get("treated", "treated")
        if test_share is not None:
            check_number("test_share", test_share, 0, 1, strict=True)
            clusters = Rows.of(data.frame).clusters(data.columns.get("clusters"))
            units = Sample.of(len(data.frame), None, clusters).clusters
            test = draw_test(units, test_share, generator(seed, "split"))
            training, data = data.take(~test), data.take(test)
            with training.grow(seed=derive_seed(seed, "ranking")) as ranker:
                effects = ranker.predict(data.columns["X"])["predictions"]
                predicted = sign * _by_arm(ranker, effects, treated)
        with data.grow() as forest:
            if "arms" not in forest.labels and not is_binary(forest.field("W.orig")):
                raise InputError("A ranking needs arms to choose between, and not a dose.")
            scores = sign * _by_arm(forest, forest.get_scores(), treated)
            resampling = {"sample_weights": forest.observation_weights, "clusters": forest.clusters}
        if predicted is not None and not predicted.columns.equals(scores.columns):
            raise InputError("An arm is too small to be in both halves of the data. Leave it out.")
        resampling["seed"] = derive_seed(seed, "bootstrap")
        return cls(data, scores, predicted, resampling)

    def rate(self, priorities: Sequence[str], **options: Any) -> Rate:
        """The RATE of the forest's ranking, if there is one, and of these columns."""
        if self.scores.shape[1] > 1:
            raise InputError("A RATE compares two arms. Choose them with --treated and --control.")
        rankings = [self.data.known_before(name) for name in priorities]
        if self.predicted is not None:
            rankings.insert(0, self.predicted.iloc[:, 0].rename("forest"))
        return rank_average_treatment_effect_fit(
            self.scores, pd.concat(rankings, axis=1), **self.resampling, **options
        )

    def qini(self, priority: ByArm | None, cost: ByArm, *, R: int) -> tuple[Qini, Qini]:
        """The Qini curve, and the baseline that knows nothing about single rows.

        With one arm that is random allocation. Several are chosen among by their mean priority.
        """
        reward = self.predicted if priority is None else self._per_arm(priority, "priority")
        # maq's baseline treats no one when the mean priority is below 0, as a z-score's may be.
        average = reward if self.scores.shape[1] > 1 else np.ones(len(self.scores))
        data, options = (self._per_arm(cost, "cost"), self.scores), {"R": R, **self.resampling}
        baseline = maq(average, *data, target_with_covariates=False, **options)
        return maq(reward, *data, **options), baseline

    def _per_arm(self, given: ByArm, what: str) -> pd.DataFrame:
        arms = list(self.scores.columns)
        if not isinstance(given, Mapping):
            given = dict.fromkeys(arms, given)
        if (order := match_arms(list(given), arms)) is None:
            raise InputError(f"--{what} needs ARM=VALUE for each of the arms {listing(arms)}.")
        values = [self._numbers(value, f"--{what}") for value in given.values()]
        columns = {arm: values[at] for arm, at in zip(arms, order, strict=True)}
        return pd.DataFrame(columns, self.scores.index)

    def _numbers(self, given: float | str, option: str) -> Floats | float:
        if isinstance(given, str):
            return Rows.of(self.scores).numbers(self.data.known_before(given), option)
        check_number(option, given)
        return given


def columns_in(given: ByArm | None) -> list[str]:
    values = given.values() if isinstance(given, Mapping) else [given]
    return [value for value in values if isinstance(value, str)]


def _by_arm(forest: Any, contrasts: pd.Series | pd.DataFrame, treated: str) -> pd.DataFrame:
    arms = forest.labels.get("arms", ["control", treated])[1:]
    return pd.DataFrame(contrasts).set_axis([level_name(arm) for arm in arms], axis=1)


def gains_table(curve: Qini, baseline: Qini, spends: Sequence[float]) -> pd.DataFrame:
    """The gain at each spend, and its paired lead over the baseline. By default, ten spends."""
    if not spends:
        spends = (np.arange(1, 11) * curve.untargeted["spend"].max() / 10).round(12).tolist()
    rows = []
    for spend in spends:
        gain = curve.average_gain(spend).to_dict()
        lead = curve.difference_gain(baseline, spend).to_dict()
        rows.append(
            {"spend": spend, "gain": gain.pop("estimate"), **gain}
            | {"over_untargeted": lead.pop("estimate")}
            | {f"over_untargeted_{name}": value for name, value in lead.items()}
        )
    return pd.DataFrame(rows)
