"""The rows or clusters that a trial needs, to show an effect or a gain from targeting."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Literal, Protocol

import pandas as pd

from grovr.core.checks import check_number
from grovr.core.columns import find, listing
from grovr.core.errors import InputError, InputTypeError, LimitError
from grovr.core.files import Json
from grovr.core.result import Result
from grovr.data.arms import MOST_ARMS
from grovr.display.phrases import confidence, count, percent
from grovr.policy.judging.folds import FEWEST_CLUSTERS
from grovr.policy.planning.noise import contrasts, stated_noise, study_noise
from grovr.policy.planning.power import Targeting, power_for_effect, power_for_rule, units_for
from grovr.policy.planning.rehearsal import SMALLEST_SIDE, Rehearsal

COVARIATES, MOST_COVARIATES = 10, 100
FEWEST_IN_ARM = {"rows": 10, "clusters": 4}  # What a study needs for an effect.


class Finished(Protocol):
    """A `Study`."""

    @property
    def results(self) -> Json: ...


@dataclass(frozen=True, repr=False)
class Plan(Result):
    """The `rows` to enrol over all arms, in so many `clusters`, and what that assumes.

    `rows_if_fixed` is the smaller number that would confirm a rule that is chosen beforehand.
    """

    rows: int
    clusters: int | None
    aim: Literal["effect", "fixed_rule", "learnt_rule"]
    size: float
    power: float
    level: float
    arms: int
    outcome: str | None = None
    share: float | None = None
    budget: bool | None = None
    average_effect: float | None = None
    covariates: int | None = None
    rows_if_fixed: int | None = None

    def to_dict(self) -> Json:
        return asdict(self)

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame([self.to_dict()]).dropna(axis=1)

    def _heading(self) -> str:
        where = f" in {count(self.clusters, 'cluster')}" if self.clusters else ""
        on = f" on {self.outcome!r}" if self.outcome else ""
        aim = f"an effect of {self.size:g}{on}"
        if self.aim != "effect":
            rival = "a lottery" if self.budget else "treating everyone"
            aim = f"that a rule gains {self.size:g} a person{on} over {rival} and over no one"
        lines = [
            f"Enrol {self.rows:,} people{where}, over {self.arms} arms.",
            f"That has {confidence(self.power)} power to show {aim}, "
            f"with {confidence(self.level)} intervals.",
        ]
        if self.aim != "effect":
            lines.append(
                f"The rule treats {percent(self.share)}, and treating everyone has a net effect "
                f"of {self.average_effect:.3g}."
            )
        if self.aim == "learnt_rule":
            lines.append(
                f"The study has to find the rule, as one question among {self.covariates} "
                f"covariates. To confirm a rule chosen beforehand, enrol {self.rows_if_fixed:,}."
            )
        return "\n".join(lines)

    def __repr__(self) -> str:
        return self._heading()


def plan_trial(
    study: Finished | None = None,
    *,
    effect: float | None = None,
    gain: float | None = None,
    outcome: str | None = None,
    arm: str | None = None,
    sd: float | None = None,
    rate: float | None = None,
    explained: float | None = None,
    arms: int | None = None,
    treated_share: float | None = None,
    drop_out: float | None = None,
    cluster_size: float | None = None,
    icc: float | None = None,
    cluster_cv: float | None = None,
    share: float | None = None,
    max_share: float | None = None,
    average_effect: float | None = None,
    covariates: int | None = None,
    whole_clusters: bool = False,
    fixed_rule: bool = False,
    outcomes: int | None = None,
    alpha: float | None = None,
    power: float = 0.8,
    trials: int = 256,
    seed: int = 1,
) -> Plan:
    """The rows or clusters needed to show an `effect`, or a `gain` from targeting, of that size.

    With a finished `study`, the next one is taken to be like it: in its noise, covariates, arms,
    clusters and drop-out. Without one, state `sd` or `rate`, and any of the design.

    Args:
        effect: An arm's average effect, in the outcome's units and with its sign.
        gain: What a rule gains for each person enrolled, over the better of treating everyone (or
            a lottery, with `max_share`) and no one. The plan is for two arms.
        outcome, arm: Which of the study's. By default its only outcome, and its noisiest arm.
        sd: The outcome's standard deviation.
        rate: For a yes-or-no outcome, the share of controls with it.
        explained: The share of the outcome's variance that covariates explain.
        arms: With the control. By default 2.
        treated_share: The share assigned to any treatment. By default the arms are equal.
        drop_out: The share whose outcome will be missing.
        cluster_size, icc, cluster_cv: For clusters that are assigned whole: their mean size, the
            correlation of outcomes within them, and the SD of their sizes over the mean.
        share: The share that the rule treats. By default the study's tree's, or half.
        max_share: A budget that the rule fills, in place of `share`.
        average_effect: The net gain from treating everyone. By default the study's, or 0.
        covariates: How many the rule has to be found among. By default the study's, or 10.
        whole_clusters: The rule treats all of a cluster or none of it.
        fixed_rule: The rule is chosen before the trial, and judged by `evaluate_policy`. Otherwise
            the study must find it too, and the plan runs the learner on `trials` simulated trials.
        outcomes, alpha: The size of the family and its error rate. By default the study's, or 1
            and 0.05.
    """
    if (effect is None) == (gain is None):
        raise InputError("Give one of effect= and gain=: the size that the trial should show.")
    stated = _given(sd=sd, rate=rate, explained=explained, treated_share=treated_share)
    stated |= _given(drop_out=drop_out, cluster_size=cluster_size, icc=icc, cluster_cv=cluster_cv)
    of_rule = _given(share=share, max_share=max_share, average_effect=average_effect)
    of_rule |= _given(covariates=covariates)
    flags = _given(whole_clusters=whole_clusters or None, fixed_rule=fixed_rule or None)
    if gain is None and (of_rule or flags):
        raise InputError(f"{next(iter(of_rule | flags))}= describes a rule, so it needs gain=.")
    if share is not None and max_share is not None:
        raise InputError("Give share= or max_share, not both: a rule fills its budget.")
    for name, value in _given(effect=effect, average_effect=average_effect).items():
        check_number(name, value)
    if effect == 0:
        raise InputError("effect must not be 0: no trial can show that.")
    check_number("power", power, 0.5, 0.99)

    if study is None:
        if outcome is not None or arm is not None:
            raise InputError("outcome= and arm= choose from a finished study. Give one.")
        arms = 2 if arms is None else arms
        check_number("arms", arms, 2, MOST_ARMS, whole=True)
        if gain is not None and arms > 2:
            raise InputError("A gain is planned for two arms. Plan each treatment on its own.")
        change = effect or 0.0
        if rate is not None and gain is not None:
            change = _change_in_rate(rate, _targeting(gain, **of_rule))
        noise, family = stated_noise(change, arms, **stated), {"outcomes": 1, "alpha": 0.05}
    else:
        if clash := [*stated, *_given(arms=arms)]:
            raise InputError(f"The study sets {clash[0]}=. To state the design, leave it out.")
        results, outcome, arm = _chosen(study, outcome, arm)
        figures, data = results["outcomes"][outcome], results["data"]
        _check_in_shares(figures, effect or gain)
        planned = contrasts(figures)[arm]["estimate"] if effect is None else effect
        noise = study_noise(data, figures, arm, planned, pair=gain is not None)
        arms = len(data["arms"]) if gain is None else 2
        family = {"outcomes": results["family_size"], "alpha": results["spec"]["alpha"]}
        of_rule = _rule_of(results["spec"], figures, arm, own_share=share is not None) | of_rule
    family |= _given(outcomes=outcomes, alpha=alpha)
    check_number("outcomes", family["outcomes"], 1, whole=True)
    check_number("alpha", family["alpha"], 0, 0.5, strict=True)
    level = 1 - family["alpha"] / (family["outcomes"] * (arms - 1))

    def rounded(units: float) -> tuple[int, int | None]:
        whole = arms * math.ceil(units / arms - 1e-9)
        return math.ceil(whole * (noise.size or 1) - 1e-9), whole if noise.size else None

    if effect is not None:
        fewest = arms * FEWEST_IN_ARM["clusters" if noise.size else "rows"]
        units = units_for(power, lambda n: power_for_effect(effect, noise, n, level), fewest)
        return Plan(*rounded(units), "effect", effect, power, level, arms, outcome)

    rule = _targeting(gain, **of_rule)
    whole_clusters = whole_clusters and noise.size is not None
    noise = noise.in_whole_clusters() if whole_clusters else noise
    units = units_for(power, lambda n: power_for_rule(rule, noise, n, level), 2 * FEWEST_CLUSTERS)
    fixed = Plan(*rounded(units), "fixed_rule", rule.gain, power, level, arms, outcome)
    fixed = replace(fixed, share=rule.share, budget=rule.budget, average_effect=rule.average)
    if fixed_rule:
        return fixed
    if not SMALLEST_SIDE <= rule.share <= 1 - SMALLEST_SIDE:
        raise LimitError(
            f"Finding a rule can be planned if it treats {SMALLEST_SIDE:.0%} to "
            f"{1 - SMALLEST_SIDE:.0%}. Give another share=, or plan with fixed_rule=True."
        )
    among = of_rule.get("covariates", COVARIATES)
    check_number("covariates", among, 1, MOST_COVARIATES, whole=True)
    check_number("trials", trials, 20, 10_000, whole=True)
    rehearsal = Rehearsal(rule, noise, among, whole_clusters, level)
    rows, clusters = rounded(rehearsal.units_for(power, units, trials, seed))
    learnt = replace(fixed, aim="learnt_rule", covariates=among, rows_if_fixed=fixed.rows)
    return replace(learnt, rows=rows, clusters=clusters)


def _given(**options: object) -> Json:
    return {name: value for name, value in options.items() if value is not None}


def _chosen(study: Finished, outcome: str | None, arm: str | None) -> tuple[Json, str, str]:
    if not hasattr(study, "results"):
        raise InputTypeError(f"study must be a Study, such as load_study gives; got {study!r}.")
    results = study.results
    names = list(results["outcomes"])
    if outcome is None and len(names) != 1:
        raise InputError(f"Name one of the study's outcomes in outcome=: {listing(names)}.")
    outcome = names[0] if outcome is None else find(names, outcome)
    errors = {k: v["std_err"] or 0 for k, v in contrasts(results["outcomes"][outcome]).items()}
    if arm is not None and arm not in errors:
        raise InputError(f"arm must be one of {listing(list(errors))}; got {arm!r}.")
    return results, outcome, arm or max(errors, key=errors.__getitem__)


def _check_in_shares(figures: Json, size: float | None) -> None:
    """A report gives a chance in percentage points, which are easily copied from it."""
    if (ends := figures.get("values")) and size and abs(size) >= (span := ends[1] - ends[0]):
        raise InputError(
            f"The outcome is a chance, which cannot move by {size:g}. For that many percentage "
            f"points, give {size * span / 100:g}."
        )


def _rule_of(spec: Json, figures: Json, arm: str, *, own_share: bool) -> Json:
    """What a study suggests of the next rule."""
    policy, sign = figures["policy"] or {}, -1 if figures["lower_is_better"] else 1
    cost = figures.get("by_arm", {}).get(arm, figures)["mean_cost"]
    found: Json = {"average_effect": sign * contrasts(figures)[arm]["estimate"] - cost}
    found["covariates"] = min(max(len(spec["policy_covariates"]), 1), MOST_COVARIATES)
    if own_share:
        return found
    if 0 < (spec["max_share"] or 0) < 1:
        return found | {"max_share": spec["max_share"]}
    if SMALLEST_SIDE <= (share := policy.get("share_treated", 0)) <= 1 - SMALLEST_SIDE:
        found["share" if spec.get("budget") is None else "max_share"] = share
    return found


def _change_in_rate(rate: float, rule: Targeting) -> float:
    """A gain does not say which way the rate moves, so it takes the way that adds more noise."""
    check_number("rate", rate, 0, 1, strict=True)
    if (most := max(abs(rule.parts / [rule.share, 1 - rule.share]))) > max(rate, 1 - rate):
        raise InputError(
            f"For that gain, treatment would have to change the rate by {most:.3g} for some. "
            "Give it as a share: 0.01 is one more person in a hundred."
        )
    return math.copysign(min(abs(rule.average), abs(0.5 - rate)), 0.5 - rate)


def _targeting(
    gain: float | None,
    share: float = 0.5,
    max_share: float | None = None,
    average_effect: float = 0.0,
    **_: object,
) -> Targeting:
    check_number("gain", gain, 0, strict=True)
    share = share if max_share is None else max_share
    check_number("share" if max_share is None else "max_share", share, 0.01, 0.99)
    return Targeting(gain or 0.0, share, average_effect, budget=max_share is not None)
