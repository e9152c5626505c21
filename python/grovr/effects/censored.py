"""The design for a time to an event that some rows were not followed long enough to have.

Each row gets a doubly robust stand-in for its survival curve, which is right on average if either
the hazard of the event or that of censoring is. The outcome follows from that curve, and is then
scored like any other.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.checks import check_choice
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.rounding import in_tens
from grovr.core.seeds import generator
from grovr.effects import growing
from grovr.effects.cohort import Cohort, Fitting
from grovr.effects.fit import Fit
from grovr.effects.hazards import hazards
from grovr.effects.measured import Measured
from grovr.forests.survival import causal_survival_forest

TARGETS = {"restricted_mean": "RMST", "survival_chance": "survival.probability"}
CELLS, CURVE_POINTS = 200, 20
# A row's weight is its inverse chance of being followed, up to this chance.
LEAST_FOLLOWED, MOST_UNFOLLOWED = 0.02, 0.05


@dataclass(frozen=True)
class Curves:
    """At `times`: each row's `corrected` survival, and its `expected` survival in each arm."""

    times: Floats
    corrected: Floats
    expected: Floats
    area: Floats
    mean_square: Floats


@dataclass(frozen=True)
class Censored:
    """`events` is 1 where the event ended the time, and 0 where follow-up did. NaN is unknown.

    The `target` "restricted_mean" is the mean time free of the event up to the `horizon`, and
    "survival_chance" is the chance of being free of it at the horizon.
    """

    times: Floats
    events: Floats
    horizon: float
    target: str = "restricted_mean"

    def fit(self, cohort: Cohort, fitting: Fitting) -> Fit:
        known = ~np.isnan(self.times + self.events)
        self._check(known)
        curves = self._curves(cohort, fitting, known)
        is_mean = self.target == "restricted_mean"
        values = np.where(known, curves.area if is_mean else curves.corrected[-1], np.nan)
        fit = Measured(values).fit(cohort, fitting)
        seen = fit.scores.sample.take(fit.known)
        mean = seen.average(values[fit.known])
        square = seen.average(curves.mean_square[fit.known]) if is_mean else mean
        happened = known & (self.events == 1) & (self.times <= self.horizon)
        figures = {
            "horizon": self.horizon,
            "events": dict(zip(cohort.arms, cohort.in_arm[happened].sum(0, int), strict=True)),
            "curves": self._by_arm(cohort, fit, curves),
        }
        sd = math.sqrt(square - mean**2) if square > mean**2 else fit.sd
        fit = replace(fit, kind=self.target, sd=sd, figures=figures)
        fit = replace(fit, ends=None if is_mean else (0.0, 1.0))
        whole = fit.known.sum() == fit.covered.sum()
        if fitting.plain and len(cohort.arms) == 2 and whole:
            return self._as_grf(cohort, fitting, fit)
        return fit

    def _check(self, known: Bools) -> None:
        check_choice("target", self.target, tuple(TARGETS))
        times, events = self.times[known], self.events[known]
        if not np.isin(events, (0, 1)).all():
            raise InputError("The event column must be 1 for an event and 0 for a censored time.")
        if (times < 0).any():
            raise InputError("Times cannot be negative. Correct them, or make them missing.")
        if not 0 < self.horizon < math.inf:
            raise InputError(f"horizon must be a time above zero; got {self.horizon:g}.")
        if (count := events[times <= self.horizon].sum()) < FEWEST_PUBLISHED:
            raise InputError(
                f"Only {count:.0f} events come by the horizon of {self.horizon:g}, and "
                f"{FEWEST_PUBLISHED} are needed. Check its unit, and that an event is coded 1."
            )
        if self.target == "survival_chance" and not (times + 1 - events > self.horizon).any():
            raise InputError(
                f"Nobody is known to last to {self.horizon:g}. Use an earlier horizon."
            )

    def _curves(self, cohort: Cohort, fitting: Fitting, known: Bools) -> Curves:
        horizon, weights = self.horizon, cohort.sample.weights * known
        times = np.where(known, np.minimum(self.times, horizon), horizon)
        died = known & (self.events == 1) & (self.times <= horizon)
        lost = known & ~died & (times < horizon)
        shown, grid = np.linspace(0, horizon, CURVE_POINTS + 1)[1:], np.unique(times)
        if len(grid) > CELLS:
            grid = np.quantile(times[died | lost], np.linspace(0, 1, CELLS), method="lower")
        grid = np.union1d(grid, shown)
        last, rng = np.searchsorted(grid, times), generator(fitting.seed, "hazards")
        event = hazards(cohort, weights, last, died, len(grid), rng)
        # Where both fall in one cell, the event comes first.
        censoring = hazards(cohort, weights, last - died, lost, len(grid), rng)
        own = np.arange(len(times)), cohort.treatment
        corrected, followed = np.ones(len(times)), np.ones(len(times))
        expected, area, square = np.ones(cohort.in_arm.shape), 0 * times, 0 * times
        unfollowed, kept = np.zeros(len(times), np.bool_), []
        for cell, (start, end) in enumerate(zip([0, *grid], grid, strict=False)):
            hazard, ends = event.at(cell), died & (last == cell)
            inverse = 1 / np.maximum(followed, LEAST_FOLLOWED)
            unfollowed |= (followed < LEAST_FOLLOWED) & (expected[own] > LEAST_FOLLOWED)
            area += corrected * (end - start) - ends * inverse * (end - times)
            square += corrected * (end**2 - start**2) - ends * inverse * (end**2 - times**2)
            surprise = ends - (last >= cell) * hazard[own]
            corrected = corrected * (1 - hazard[own]) - surprise * inverse
            expected, followed = expected * (1 - hazard), followed * (1 - censoring.at(cell)[own])
            if end in shown:
                kept.append((corrected, expected))
            self._check_follow_up(cohort, weights, unfollowed, start)
        corrected, expected = map(np.array, zip(*kept, strict=True))
        return Curves(shown, corrected, expected, area, square)

    def _check_follow_up(
        self, cohort: Cohort, weights: Floats, unfollowed: Bools, time: float
    ) -> None:
        shares = np.bincount(cohort.treatment, weights * unfollowed)
        shares /= np.bincount(cohort.treatment, weights)
        if shares.max() > MOST_UNFOLLOWED:
            raise InputError(
                f"horizon must lie within follow-up; got {self.horizon:g}. For {shares.max():.0%} "
                f"of arm {cohort.arms[shares.argmax()]!r}, almost nobody like them was followed "
                f"past {time:g}, so the data do not say how long they last. Use a horizon before "
                "that."
            )

    def _by_arm(self, cohort: Cohort, fit: Fit, curves: Curves) -> Json:
        """Adjusted as the effect is, and at even times, which give away nobody's own."""
        assert fit.scores.assignment is not None
        found, inverse = {}, fit.scores.assignment.inverse
        for arm, name in enumerate(cohort.arms):
            expected = curves.expected[:, :, arm]
            scores = expected + inverse[:, arm] * (curves.corrected - expected)
            means = [fit.scores.sample.estimate_mean(each) for each in scores]
            lines = np.array([(1, 1, 1), *((e.estimate, *e.conf_int()) for e in means)])
            lines = np.minimum.accumulate(lines.clip(0, 1))
            times = self.times[fit.known & (cohort.treatment == arm)]
            at_risk = [int((times >= time).sum()) for time in (0, *curves.times)]
            found[name] = dict(zip(("survival", "low", "high"), lines.T, strict=True))
            # Exact counts would show the day on which one person left.
            later = [in_tens(n) if n >= FEWEST_PUBLISHED else None for n in at_risk[1:]]
            found[name]["at_risk"] = [at_risk[0], *later]
        return {"times": [0, *curves.times], "arms": found}

    def _as_grf(self, cohort: Cohort, fitting: Fitting, fit: Fit) -> Fit:
        """grf's own scores, which are differences, on top of the control's level."""
        rows, X = fit.known, growing.covariates(cohort, fit.known)
        given = (values[rows] for values in (X, self.times, cohort.treatment, self.events))
        options = growing.options(cohort, fitting, rows)
        options |= {"target": TARGETS[self.target], "horizon": self.horizon}
        values, options["w_hat"] = fit.scores.values.copy(), fit.propensities[rows, 1]
        with causal_survival_forest(*given, **options) as forest:
            values[rows, 1] = values[rows, 0] + forest.get_scores().to_numpy()
        return replace(fit, scores=replace(fit.scores, values=values), method=forest.kind)
