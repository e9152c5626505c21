import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.stats import poisson, ttest_1samp

import grovr
from effects.cohorts import cohort_of, figures_of, fit_of
from grovr.core.estimate import Estimate, Sample
from grovr.core.scores import Assignment, Scores


def scores_of(Y, W, share, clusters=None):
    """Scores centred on the pooled mean."""
    residuals, chances = Y - Y.mean(), np.tile([1 - share, share], (len(Y), 1))
    assignment = Assignment(W * 1, chances, ((residuals**2).mean(), (residuals**3).mean()))
    values = Y.mean() + assignment.inverse * residuals[:, None]
    return Scores(
        values, ("control", "treated"), Sample.of(len(Y), None, clusters), assignment=assignment
    )


def gain(scores, treats=1):
    return scores.value(scores.chances(treats) - scores.chances(0))


@pytest.mark.parametrize("count", [1, 4, 15])
def test_a_rare_events_limits_are_near_the_mid_p_limits_of_its_count(count):
    W = np.arange(100_000) < 1000
    Y = 1.0 * np.where(W, np.arange(100_000) < count, np.arange(100_000) % 1000 < count)
    scores = scores_of(Y, W, 0.01)
    found = np.array(scores.sample.estimate(scores.level(1)).conf_int()) * 1000
    expected = [
        brentq(
            lambda mean, p=p: poisson.cdf(count, mean) - poisson.pmf(count, mean) / 2 - p, 1e-3, 99
        )
        for p in (0.975, 0.025)
    ]
    assert found.clip(0) == pytest.approx(expected, abs=0.4)


@pytest.mark.parametrize("spend", [False, True])
def test_a_rules_gain_on_a_rare_outcome_with_uneven_arms_is_seldom_falsely_found(spend):
    rng, ours, normal = np.random.default_rng(0), [], []
    for _ in range(600):
        W, Y = rng.random(3000) < 0.1, 1.0 * (rng.random(3000) < 0.02)
        Y *= rng.lognormal(size=3000) if spend else 1
        found = gain(scores_of(Y, W, 0.1), np.arange(3000) % 2)
        ours.append(found.excludes_zero())
        normal.append(Estimate(found.estimate, found.std_err).excludes_zero())
    assert 0.01 < np.mean(ours) < 0.06 < 0.09 < np.mean(normal)


def test_even_arms_keep_the_t_interval_however_skewed_the_outcome():
    rng = np.random.default_rng(0)
    scores = scores_of(rng.lognormal(0, 2, 500), rng.random(500) < 0.5, 0.5)
    expected = ttest_1samp(np.diff(scores.values)[:, 0], 0)
    assert gain(scores).conf_int() == pytest.approx(expected.confidence_interval())
    assert gain(scores).p_value == pytest.approx(expected.pvalue)


def test_thirty_unequal_clusters_give_few_false_findings():
    rng, found = np.random.default_rng(0), []
    for _ in range(1000):
        cluster = np.repeat(np.arange(30), np.ceil(10 * rng.lognormal(size=30)).astype(int))
        W = (rng.permutation(30) < 15)[cluster]
        Y = rng.normal(size=30)[cluster] + rng.normal(size=len(W))
        found.append(gain(scores_of(Y, W, 0.5, cluster)).excludes_zero())
    assert 0.015 < np.mean(found) < 0.065


def test_a_small_arm_of_clusters_has_about_welchs_degrees_of_freedom():
    rng, cluster = np.random.default_rng(0), np.arange(4000) // 100
    Y = rng.normal(size=40)[cluster]
    welch = (1 / 4 + 1 / 36) ** 2 / (1 / 4**2 / 3 + 1 / 36**2 / 35)
    assert gain(scores_of(Y, cluster < 4, 0.1, cluster)).df == pytest.approx(welch, abs=0.5)


def test_the_p_value_and_rescaling_agree_with_a_skewed_interval():
    found = Estimate(-0.8, 0.3, 40, 0.1, 0.2)
    assert found.conf_int(1 - found.p_value)[1] == pytest.approx(0, abs=1e-9)
    low, high = found.conf_int()
    assert found.scaled(-2).shifted(1).conf_int() == pytest.approx((1 - 2 * high, 1 - 2 * low))


def test_an_arm_without_events_proves_nothing_and_has_one_interval_everywhere():
    X, W = np.random.default_rng(0).normal(size=(1500, 1)), np.arange(1500) < 150
    cohort, Y = cohort_of(X, W, 0.1), np.arange(1500) >= 1485
    with pytest.warns(grovr.GrovrWarning, match="no risk ratio"):
        ate = figures_of(cohort, Y)["ate"]
    assert ate["ci_low"] < -0.015 and ate["ci_high"] > 0
    assert gain(fit_of(cohort, Y).scores).conf_int() == pytest.approx(
        (ate["ci_low"], ate["ci_high"])
    )


def test_only_estimates_from_one_sample_can_be_subtracted():
    values, sample = np.random.default_rng(0).normal(size=(2, 50)), Sample.of(50)
    first, second = (sample.paired(sample.mean(each)) for each in values.cumsum(axis=0))
    assert (second - first).conf_int() == pytest.approx(
        ttest_1samp(values[1], 0).confidence_interval()
    )
    with pytest.raises(grovr.InputError, match="from one fit"):
        first - Sample.of(50).paired(second.statistic)
