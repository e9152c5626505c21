import numpy as np
import pytest
from scipy import stats

from grovr.core.estimate import Sample


def test_plain_mean_has_the_t_interval():
    values = np.random.default_rng(0).normal(size=17)
    found = Sample.of(17).estimate_mean(values).conf_int(0.9)
    assert found == pytest.approx(tuple(stats.ttest_1samp(values, 0).confidence_interval(0.9)))


def test_equal_clusters_give_the_t_interval_of_their_means():
    values = np.random.default_rng(1).normal(size=(12, 5))
    found = Sample.of(60, None, np.repeat(np.arange(12), 5)).estimate_mean(values.ravel())
    expected = stats.ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert found.conf_int() == pytest.approx(tuple(expected))


def test_a_difference_between_groups_has_welchs_standard_error():
    values, first = np.random.default_rng(2).normal(size=50), np.arange(50) < 20
    sample = Sample.of(50)
    found = sample.estimate(sample.mean(values, first) - sample.mean(values, ~first))
    welch = stats.ttest_ind(values[first], values[~first], equal_var=False)
    assert found.estimate / found.std_err == pytest.approx(welch.statistic)


def test_intervals_cover_with_uneven_weights_and_clusters():
    rng, covered = np.random.default_rng(3), []
    for _ in range(2000):
        clusters = np.repeat(np.arange(30), rng.integers(1, 20, 30))
        values = rng.normal(size=30)[clusters] + rng.normal(size=len(clusters))
        sample = Sample(rng.lognormal(0, 0.7, len(clusters)), clusters)
        low, high = sample.estimate_mean(values).conf_int()
        covered.append(low < 0 < high)
    assert 0.93 < np.mean(covered) < 0.97


def test_one_cluster_has_no_standard_error():
    found = Sample.of(4, None, np.zeros(4, dtype=int)).estimate_mean(np.arange(4.0))
    assert found.estimate == 1.5
    assert np.isnan(found.std_err)
