"""Priorities and the scores that judge them, kept apart so that a RATE or Qini curve is honest."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from grovr.commands.model import MULTI_ARM, Prepared
from grovr.commands.scores import by_own_forest, cohort_of, fit_design, own_settings, score
from grovr.core.arrays import Floats
from grovr.core.checks import check_number
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.scores import Scores
from grovr.core.seeds import derive_seed, generator
from grovr.core.splits import draw_test
from grovr.data.arms import ByArm, per_row
from grovr.ranking.qini import Qini, maq
from grovr.ranking.rate import Rate, rank_average_treatment_effect_fit


@dataclass(frozen=True)
class Evaluation:
    """Rows with scores that were fitted on them alone.

    `predicted` holds each arm's benefit by a forest that saw none of them, if one was asked for.
    """

    data: Prepared
    scores: Scores
    predicted: Floats | None

    @classmethod
    def of(cls, data: Prepared, *, test_share: float | None, lower_is_better: bool) -> "Evaluation":
        """With a `test_share`, only that share is scored, and the other rows grow the ranking."""
        predicted = None
        if test_share is not None:
            check_number("test_share", test_share, 0, 1, strict=True)
            cohort = cohort_of(data)
            test = draw_test(
                cohort.sample.clusters, test_share, generator(data.model.seed, "split")
            )
            for part in (test & data.complete, ~test & data.complete):
                if not cohort.in_arm[part].any(axis=0).all():
                    raise InputError("An arm is too small to be in both halves. Leave it out.")
            training, data = data.take(~test), data.take(test)
            predicted = _effects(training, data.columns["X"]) * (-1 if lower_is_better else 1)
        elif own_settings(data) and not by_own_forest(data):
            raise InputError(
                f"No forest ranks these rows, so --set {own_settings(data)[0]} would do nothing. "
                "With --nuisance grf it applies to the forest that scores them."
            )
        return cls(data, score(data, lower_is_better=lower_is_better).scores, predicted)

    @property
    def seed(self) -> int:
        return derive_seed(self.data.model.seed, "bootstrap")

    def rate(self, priorities: Sequence[str], **options: Any) -> Rate:
        """The RATE of the forest's ranking, if there is one, and of these columns."""
        rankings = [self.data.known_before(name) for name in priorities]
        if self.predicted is not None:
            rankings.insert(
                0, pd.Series(self.predicted[:, 0], self.data.frame.index, name="forest")
            )
        table = pd.concat(rankings, axis=1)
        return rank_average_treatment_effect_fit(self.scores, table, seed=self.seed, **options)

    def qini(self, priority: ByArm | None, cost: ByArm, *, R: int) -> tuple[Qini, Qini]:
        """The Qini curve, and the baseline that knows nothing about single rows.

        With one arm that is random allocation. Several are chosen among by their mean priority.
        """
        given = self.predicted if priority is None else per_arm(self.data, priority, "--priority")
        reward = pd.DataFrame(given, self.data.frame.index, list(self.scores.arms[1:]))
        # maq's baseline treats no one when the mean priority is below 0, as a z-score's may be.
        average = reward if reward.shape[1] > 1 else reward * 0 + 1
        data = per_arm(self.data, cost, "--cost"), self.scores
        baseline = maq(average, *data, target_with_covariates=False, R=R, seed=self.seed)
        return maq(reward, *data, R=R, seed=self.seed), baseline


def _effects(training: Prepared, X: pd.DataFrame) -> Floats:
    """Each arm's effect for the rows of `X`, by a forest that is adjusted as the scores are."""
    model, cohort = training.model, cohort_of(training)
    rows, given, several = training.complete, dict[str, Any](), len(cohort.arms) > 2
    if censored := several and model.event is not None:
        # grf has no survival forest for several arms, so the corrected times stand as outcomes.
        columns = {name: values for name, values in training.columns.items() if name != "D"}
        options = {k: x for k, x in training.options.items() if k not in ("horizon", "target")}
        ranking = replace(training, kind=MULTI_ARM, columns=columns, options=options)
    else:
        ranking = training
    simple = (cohort.propensities is not None or model.nuisance == "grf") and not model.strata
    if model.before or censored or not (simple or by_own_forest(training)):
        fit = fit_design(training, cohort)
        rows = fit.known
        given["w_hat"] = fit.propensities[rows, slice(None) if ranking.kind == MULTI_ARM else 1]
        if ranking.kind != "causal_survival":
            given["Y"] = fit.values[rows]
            given["y_hat"] = (fit.propensities * fit.nuisances["means"]).sum(axis=1)[rows]
        if cohort.units is not None:
            given["clusters"] = cohort.units[rows]
    with ranking.take(rows).grow(seed=derive_seed(model.seed, "ranking"), **given) as forest:
        effects: Floats = forest.predict(X)["predictions"].to_numpy().reshape(len(X), -1)
    return effects


def per_arm(data: Prepared, given: ByArm, option: str) -> Floats:
    """By row and by arm but for the control: one number or column for all, or one for each arm."""
    assert data.arms is not None
    arms = data.arms.labels[1:]
    if not isinstance(given, Mapping):
        given = dict.fromkeys(arms, given)
    positions = [data.arms.position(name) for name in given]
    if sorted(positions) != list(range(1, len(arms) + 1)):
        raise InputError(f"{option} needs ARM=VALUE once for each of the arms {listing(arms)}.")
    for value in given.values():
        if isinstance(value, str):
            data.known_before(value)
        else:
            check_number(option, value)
    columns = [per_row(data.frame, value, option) for value in given.values()]
    return np.column_stack(columns)[:, np.argsort(positions)]


def require_one_ranking(data: Prepared, priorities: Sequence[str]) -> None:
    """Refuse what a RATE cannot judge, before any forest is grown."""
    if data.arms and len(data.arms.labels) > 2:
        raise InputError(
            "A RATE compares two arms. Choose one with --treated, or pool some as --treated B+C."
        )
    for name in priorities:
        data.known_before(name)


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
