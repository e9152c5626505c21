import itertools

import numpy as np
import pytest
from scipy import integrate, sparse, stats

from grovr.modifiers.evidence import log_tail
from grovr.modifiers.inputs import prepare
from grovr.modifiers.linear import LinearTest
from grovr.modifiers.noise import Noise, skewness
from grovr.modifiers.regression import Regression
from grovr.modifiers.robust import RobustTest
from grovr.modifiers.sandwich import Sandwich
from grovr.modifiers.scan import Scan
from modifiers.oracles import cr2, design_matrix, least_squares, small_trial

FEATURES = ("clusters", "strata", "weights", "scores")
DESIGNS = [
    design
    for size in range(4)
    for design in itertools.combinations(FEATURES, size)
    if not {"strata", "scores"} <= set(design)
]
every_design = pytest.mark.parametrize("design", DESIGNS, ids="+".join)


def cases(design):
    """Each design with nothing given and with two columns given, and the other candidates."""
    for seed, given in enumerate([[], [0, 3]]):
        data = small_trial(seed, **dict.fromkeys(design, True))
        trial, pool = prepare(**data)
        yield trial, pool, data["Z"][:, given], np.delete(data["Z"], given, axis=1)


@every_design
def test_linear_matches_least_squares(design):
    for trial, pool, given, others in cases(design):
        test = LinearTest(trial, pool)(given)
        for candidate in others.T:
            found = test(candidate)
            expected = least_squares(trial, design_matrix(trial, given, candidate))
            assert (found.statistic, found.p_value) == pytest.approx(expected, rel=1e-8)


@every_design
def test_cr2_and_its_degrees_of_freedom_match_the_textbook(design):
    for trial, _, given, others in cases(design):
        for candidate in others.T[::2]:
            contrast = Regression.given(trial, given).modification(candidate)
            variance = Sandwich(trial).variance(contrast)
            expected = cr2(trial, design_matrix(trial, given, candidate))
            found = (contrast.estimate, variance.value, variance.df)
            assert found == pytest.approx(expected, rel=1e-8)


@pytest.mark.parametrize("weights", [False, True])
def test_a_site_level_candidate_is_testable_within_site_strata(weights):
    data = small_trial(3, weights=weights)
    site = np.arange(120) // 6
    trial, _ = prepare(**data, clusters=site, strata=site)
    candidate, nothing = data["Z"][site, 1], np.empty((120, 0))
    contrast = Regression.given(trial, nothing).modification(candidate)
    variance = Sandwich(trial).variance(contrast)
    expected = cr2(trial, np.delete(design_matrix(trial, nothing, candidate), -2, axis=1))
    assert (contrast.estimate, variance.value, variance.df) == pytest.approx(expected, rel=1e-8)
    classical = np.sqrt(np.sum(contrast.residuals**2) / contrast.residual_df)
    t = contrast.estimate / classical / np.linalg.norm(contrast.loadings)
    assert Scan(trial, candidate[:, None]).statistics(contrast.regression) == pytest.approx(abs(t))


@every_design
@pytest.mark.parametrize("storage", [np.asarray, sparse.csc_array])
def test_the_scan_agrees_with_one_regression_at_a_time(design, storage):
    for trial, _, given, others in cases(design):
        regression, scan = Regression.given(trial, given), Scan(trial, storage(others))
        noise = Noise.of(trial, regression.residuals, regression.leverage)
        classical, pooled = [], []
        for candidate in others.T:
            contrast = regression.modification(candidate)
            b, c, left = contrast.estimate, contrast.loadings, np.sum(contrast.residuals**2)
            classical.append(abs(b) / np.sqrt(left / contrast.residual_df * (c @ c)))
            kept = (left + b**2 / (c @ c)) / np.sum(regression.residuals**2)
            variance = noise.variances(contrast)[0] * kept - b**2 / trial.smallest_arm
            pooled.append(b**2 / variance if variance > 0 else np.inf)
        assert scan.statistics(regression) == pytest.approx(classical, rel=1e-8)
        assert 1 / scan.statistics(regression, noise) ** 2 == pytest.approx(1 / np.array(pooled))


@every_design
def test_the_screen_is_no_stricter_than_the_robust_test(design):
    for seed in range(4):
        trial, pool = prepare(**small_trial(seed, n=240, **dict.fromkeys(design, True)))
        test = RobustTest(trial, pool)(np.empty((240, 0)))
        p = np.array([test(pool.column(j)).p_value for j in range(len(pool))])
        assert (2 * stats.norm.sf(test.screen()) <= p)[p < 0.1].all()


def test_pooled_noise_recovers_its_components():
    rng = np.random.default_rng(0)
    site, W = np.arange(40_000) // 10, rng.integers(0, 2, 40_000)
    shared = np.array([[1.0, 0.5], [0.5, 2.0]])
    Y = rng.multivariate_normal([0, 0], shared, 4000)[site, W] + rng.normal(size=40_000) * (1 + W)
    weights = rng.uniform(0.5, 2, 40_000)
    trial, _ = prepare(rng.random(40_000), Y=Y, W=W, clusters=site, sample_weights=weights)
    regression = Regression.given(trial, np.empty((40_000, 0)))
    noise = Noise.of(trial, regression.residuals, regression.leverage)
    assert noise.own == pytest.approx([1, 4], rel=0.05)
    assert noise.shared == pytest.approx(shared, abs=0.15)


def test_a_contrast_has_the_skewness_of_a_mean_of_its_rows():
    scores = np.random.default_rng(0).exponential(size=400_000)
    scores[:10] += 1
    candidate = 1.0 * (np.arange(400_000) < 10)
    trial, _ = prepare(candidate, scores=scores)
    contrast = Regression.given(trial, np.empty((400_000, 0))).modification(candidate)
    assert skewness(contrast) == pytest.approx(2 / np.sqrt(10), rel=0.05)


def test_one_row_that_decides_the_contrast_gives_no_evidence():
    data = small_trial(0)
    trial, pool = prepare(**data)
    candidate = np.zeros(120)
    candidate[[0, 2, 4, 6, 8, 1]] = 1  # Only row 1 is treated.
    trial.outcome[1] = 1e3
    assert LinearTest(trial, pool)(np.empty((120, 0)))(candidate).p_value < 1e-20
    assert RobustTest(trial, pool)(np.empty((120, 0)))(candidate).p_value == 1


@pytest.mark.parametrize(("t", "df"), [(2, 5), (30, 100), (45, 5000), (300, 2000), (40, 1e6)])
def test_tails_are_right_even_where_they_underflow(t, df):
    peak = stats.t.logpdf(t, df)
    area = integrate.quad(lambda x: np.exp(stats.t.logpdf(x, df) - peak), t, np.inf)[0]
    assert log_tail(-t, df) == pytest.approx(np.log(2 * area) + peak, abs=1e-3)
