"""Whether the data refute the propensities that a trial declares."""

from collections import defaultdict

import numpy as np
from scipy.special import chdtrc

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError
from grovr.core.estimate import Estimate, Sample
from grovr.core.leftover import varies_within
from grovr.effects.cohort import Cohort

# For the share in an arm, and again for all else: a true trial is refused once in 5,000.
LEVEL = 1e-4
ADVICE = "A wrong propensity biases every effect."


def refuse_if_refuted(cohort: Cohort, declared: Floats) -> None:
    """Refuse if an arm's share departs from them: overall, by stratum or along a covariate."""
    sample = Sample.of(len(cohort), cohort.sample.weights, cohort.clusters)
    shares, tested = sample.weights / sample.weights.sum(), range(len(cohort.arms))
    tested = tested if len(tested) > 2 else tested[1:]
    # What was randomised: whole clusters, or else rows.
    by_row = varies_within(cohort.treatment, sample.clusters)
    drawn = np.arange(len(cohort)) if by_row else sample.clusters
    for arm in tested:
        chance, member = declared[:, arm], cohort.in_arm[:, arm]
        excess, spread = shares * (member - chance), shares * np.sqrt(chance * (1 - chance))
        gap = sample.estimate_mean(member - chance)
        gap = Estimate(gap.estimate, max(gap.std_err, np.sqrt(_variance(drawn, spread))), gap.df)
        if gap.p_value < LEVEL / len(tested):
            raise InputError(
                f"The given propensity for arm {cohort.arms[arm]!r} averages "
                f"{sample.average(chance):.3f}, but its share is {sample.average(member):.3f}. "
                f"{ADVICE} Give the chance among the study's rows and arms, or leave propensity= "
                "out to have it estimated."
            )
        squares = _squares(cohort, chance, excess, spread, sample.clusters, drawn)
        found = {name: chdtrc(len(each), sum(each)) for name, each in squares.items()}
        if found and min(found.values()) < LEVEL / len(tested) / len(found):
            raise InputError(
                f"The share in arm {cohort.arms[arm]!r} departs from the given propensity with "
                f"{min(found, key=found.__getitem__)}, by far more than randomisation allows. "
                f"{ADVICE} Leave propensity= out: name any blocks in strata=, or have it estimated."
            )


def _variance(units: Ints, parts: Floats) -> float:
    return float((np.bincount(units, parts) ** 2).sum())


def _variance_by_stratum(strata: Ints, units: Ints, parts: Floats) -> Floats:
    cells, cell = np.unique(units * (strata.max() + 1) + strata, return_inverse=True)
    return np.asarray(np.bincount(cells % (strata.max() + 1), np.bincount(cell, parts) ** 2))


def _squares(
    cohort: Cohort, chance: Floats, excess: Floats, spread: Floats, clusters: Ints, drawn: Ints
) -> dict[str, list[float]]:
    """Squared z statistics, by what they test. Each variance is at least the one declared."""
    found = defaultdict(list)
    features = zip(cohort.encoding.features, cohort.covariates.T, strict=True)
    columns = [(f"covariate {f.column.name!r}", f.level is None, x) for f, x in features]
    for name, is_number, values in [*columns, ("the propensity itself", True, chance)]:
        if not np.nanmax(values, initial=-np.inf) > np.nanmin(values, initial=np.inf):
            continue
        x = np.nan_to_num(values - np.nanmean(values) if is_number else values)
        variance = max(_variance(clusters, x * excess), _variance(drawn, x * spread))
        found[name].append((x @ excess) ** 2 / variance)
    if (strata := cohort.strata) is not None:
        seen = _variance_by_stratum(strata, clusters, excess)
        variances = np.maximum(seen, _variance_by_stratum(strata, drawn, spread))
        found["the strata"] = list(np.bincount(strata, excess) ** 2 / variances)
    return found
