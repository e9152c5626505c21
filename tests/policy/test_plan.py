import json
import tarfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import grovr
from grovr.cli.main import main


@pytest.mark.parametrize(
    ("options", "each"),
    [
        ({"effect": 0.5, "sd": 1}, 64),  # These two are from R's power.t.test.
        ({"effect": -2, "sd": 10, "power": 0.9}, 527),
        ({"effect": 0.05, "rate": 0.1}, 684),  # 7.85 × (0.09 + 0.1275) / 0.05², and one for t.
    ],
)
def test_plain_trials_have_the_textbook_size(options, each):
    assert grovr.plan_trial(**options).rows == 2 * each


def test_the_design_changes_the_size_by_the_textbook_factors():
    def ratio(**design):
        sizes = (grovr.plan_trial(effect=0.02, sd=1, **d).rows for d in (design, {}))
        return pytest.approx(np.divide(*sizes), rel=0.003)

    def z(alpha):
        return stats.norm.isf(alpha / 2) + stats.norm.ppf(0.8)

    assert ratio(cluster_size=21, icc=0.05) == 2
    assert ratio(drop_out=0.2, explained=0.4) == 0.6 / 0.8
    assert ratio(treated_share=0.2) == 0.25 / 0.16
    assert ratio(arms=3, outcomes=2) == 1.5 * (z(0.05 / 4) / z(0.05)) ** 2


@pytest.mark.parametrize(
    ("options", "effects", "rival"),
    [
        ({"share": 0.3}, (0.5, -0.15 / 0.7), "treat_all"),
        ({"share": 0.3, "average_effect": 0.3}, (1.5, -0.15 / 0.7), "treat_all"),
        ({"max_share": 0.3, "average_effect": 0.3}, (0.8, 0.06 / 0.7), "random"),
    ],
)
def test_a_fixed_rules_power_comes_true(options, effects, rival):
    rows = grovr.plan_trial(gain=0.15, sd=2, fixed_rule=True, **options).rows
    rng, treats = np.random.default_rng(1), np.arange(rows) < 0.3 * rows
    noisy = np.where(treats, *effects) + rng.normal(0, 4, (2000, rows))
    terms = treats, treats - (1 if rival == "treat_all" else treats.mean())
    shown = [stats.ttest_1samp(noisy * t, 0, axis=1).statistic > 1.96 for t in terms]
    assert np.all(shown, axis=0).mean() == pytest.approx(0.8, abs=0.035)


def test_finding_a_rule_takes_more_rows_than_confirming_one():
    plan = grovr.plan_trial(gain=0.2, sd=1, covariates=3, trials=24)
    assert plan.rows_if_fixed == grovr.plan_trial(gain=0.2, sd=1, fixed_rule=True).rows
    assert 1.1 < plan.rows / plan.rows_if_fixed < 2.5


def test_a_study_plans_as_its_true_figures_would():
    rng, site = np.random.default_rng(2), np.repeat(np.arange(300), 10)
    data = pd.DataFrame({"site": site, "w": site % 2, "x": rng.normal(size=3000)})
    data["y"] = rng.normal(0, 0.2**0.5, 300)[site] + rng.normal(0, 0.8**0.5, 3000)
    design = {"treatment": "w", "outcomes": ["y"], "covariates": ["x"], "cluster": "site"}
    study = grovr.run_study(data, **design, propensity=0.5, num_trees=50, engine="native")
    for aim in (
        {"effect": 0.1},
        {"gain": 0.05, "fixed_rule": True, "average_effect": 0, "share": 0.5},
    ):
        stated = grovr.plan_trial(sd=1, cluster_size=10, icc=0.2, **aim)
        assert grovr.plan_trial(study, **aim).clusters == pytest.approx(stated.clusters, rel=0.2)


def test_the_command_plans_from_a_study_in_format_1(tmp_path):
    with tarfile.open(Path(__file__).parents[1] / "study/study-format-1.tar.gz") as archive:
        archive.extractall(tmp_path, filter="data")
    error = grovr.load_study(tmp_path).results["outcomes"]["constant"]["ate"]["std_err"]
    # The study's own 400 rows have 80% power for this effect, at the level for three outcomes.
    effect = error * (stats.norm.isf(0.05 / 6) + stats.norm.ppf(0.8))
    options = ["plan", str(tmp_path), "--outcome", "constant"]
    run = CliRunner().invoke(main, [*options, "--effect", str(effect), "--json"])
    assert json.loads(run.stdout)["rows"] == pytest.approx(400, abs=5)
    assert "Enrol" in CliRunner().invoke(main, [*options, "--gain", "0.1", "--fixed-rule"]).stdout
    assert "sets --sd" in CliRunner().invoke(main, [*options, "--effect", "1", "--sd", "1"]).output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sd": 1}, "one of effect= and gain="),
        ({"effect": 1}, "one of sd="),
        ({"effect": 0, "sd": 1}, "must not be 0"),
        ({"effect": 5, "rate": 0.1}, "outside 0 to 1"),
        ({"effect": 1, "sd": 1, "icc": 0.1}, "both"),
        ({"effect": 1, "sd": 1, "share": 0.1}, "needs gain="),
        ({"effect": 1, "sd": 1, "power": 80}, "at most 0.99"),
        ({"effect": 1e-9, "sd": 1}, "No trial"),
        ({"gain": 0.6, "rate": 0.05}, "change the rate"),
        ({"gain": 0.1, "sd": 1, "share": 0.01}, "fixed_rule"),
        ({"gain": -1, "sd": 1}, "above 0"),
        ({"gain": 1, "sd": 1, "arms": 3}, "two arms"),
    ],
)
def test_wrong_input_is_refused(options, message):
    with pytest.raises(grovr.GrovrError, match=message):
        grovr.plan_trial(**options)
