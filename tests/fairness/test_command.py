import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from fairness.scenario import deprivation_rule, population
from grovr.cli.main import main

X, Gamma, groups = population(1200)
rule = deprivation_rule(X)
SCORED = ["--scores", "control,treated", "--protected", "ethnicity,sex"]
FITTED = ["--treatment", "arm", "--treated", "new", "--covariates", "noise", "--protected", "sex"]


@pytest.fixture
def audit(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rule.save("rule.json")
    arm = np.random.default_rng(0).random(len(X)) < 0.5
    extra = {"chosen": rule.predict(X), "arm": np.where(arm, "new", "old"), "w": X.noise.abs()}
    extra |= {"y": Gamma.treated.where(arm, Gamma.control).where(X.index >= 5)}
    pd.concat([X, Gamma, groups], axis=1).assign(**extra).to_csv("rows.csv", index=False)
    return lambda *options: CliRunner().invoke(main, ["audit", "rows.csv", *options])


def figures(run):
    assert run.exit_code == 0, run.output
    return json.loads(run.stdout)


def test_the_command_gives_pythons_figures_and_starts_no_r(audit):
    options = ["--rule", "rule.json", *SCORED, "--weight", "w", "--cost", "0.1", "--json"]
    options += ["--reference", "Ethnicity=c", "--current", "0.3", "--out", "table.csv"]
    script = (
        "import sys; from grovr.cli.main import main; main(sys.argv[1:], standalone_mode=False); "
        "assert 'rpy2' not in sys.modules"
    )
    printed = subprocess.check_output([sys.executable, "-c", script, "audit", "rows.csv", *options])
    design = {"sample_weights": X.noise.abs(), "cost": 0.1, "current": 0.3}
    expected = grovr.audit_fairness(
        rule, Gamma, groups, X=X, reference={"ethnicity": "C"}, **design
    )
    assert json.loads(printed) == expected.to_dict() | {"frontiers": {}}
    assert Path("table.csv").stat().st_mode & 0o077 == 0
    assert len(pd.read_csv("table.csv")) == len(expected.to_frame())


def test_decisions_and_rankings_are_audited_for_proxies(audit):
    for allocation in (["--decision", "chosen"], ["--priority", "deprivation", "--share", "0.3"]):
        run = audit(*allocation, *SCORED, "--covariates", "deprivation,noise")
        assert "follow deprivation, which carries ethnicity" in run.stdout


def test_fitted_scores_recover_the_effect_and_observed_treatment_is_not_taken_at_face_value(audit):
    fit = ["--treatment", "arm", "--treated", "new", "--outcome", "y", "--num-trees", "100"]
    fit += ["--covariates", "deprivation,noise", "--protected", "sex", "--propensity", "0.5"]
    run = audit("--decision", "arm", "--current", "arm", *fit, "--json")
    overall = figures(run)["overall"]
    assert overall["benefit"]["estimate"] == pytest.approx(1, abs=0.25)
    assert overall["gain"]["estimate"] == pytest.approx(overall["benefit"]["estimate"] / 2)
    assert overall["gain_over_current"]["estimate"] == 0
    assert "5 of 1,200 rows lack the outcome" in run.stderr


def test_a_rule_with_covariates_gets_the_cost_of_closing_its_gap(audit):
    run = audit("--rule", "rule.json", *SCORED, "--covariates", "deprivation,noise,sex")
    assert "What would closing the gap by ethnicity cost?" in run.stdout
    assert "Treat where sex" not in run.stdout


def test_closing_a_gap_costs_value_when_benefit_follows_the_proxy():
    benefit = np.where(rule.predict(X) == "treated", 1.0, -1.0)
    scores = Gamma.assign(treated=Gamma.control - benefit)
    frontier = grovr.cost_of_closing_gap(
        rule, X[["noise", "deprivation"]], scores, groups.ethnicity, lower_is_better=True
    )
    tight, *_, loose, own = frontier.points
    assert tight["gap_train"] <= 0.02 < 0.2 < own["gap"]
    assert tight["change"]["ci_high"] < loose["change"]["ci_low"] < 0
    # With no cap the rule is found again, but for a handful whom its figures would give away.
    assert (loose["cap"], frontier.withheld) == (0.2, 1)
    assert own["gain"]["estimate"] == pytest.approx(own["share_treated"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (SCORED, "one allocation"),
        (["--priority", "noise", *SCORED], "go together"),
        (["--decision", "chosen", "--protected", "sex"], "--scores"),
        (["--decision", "chosn", *SCORED], "Did you mean 'chosen'"),
        (["--decision", "chosen", *SCORED, "--bands", "age"], "NAME=VALUE"),
        (["--decision", "chosen", *SCORED, "--out", "rows.csv"], "rows.csv"),
        (["--priority", "y", "--share", "0.2", "--outcome", "y", *FITTED], "not known before"),
        (["--decision", "chosen", "--outcome", "arm", *FITTED], "two roles"),
        (["--rule", "rule.json", "--outcome", "deprivation", *FITTED], "not known before"),
    ],
)
def test_mistakes_exit_with_advice(audit, options, message):
    run = audit(*options)
    assert run.exit_code == 2 and message in run.stderr


def test_a_rule_is_audited_as_it_is_applied(audit):
    country = np.resize(["NA", "ZA", "ZA", "ZM"], len(X))
    countries = pd.DataFrame({"country": pd.Categorical(country)})
    rewards = pd.DataFrame({"control": 0, "treated": np.where(country == "NA", 1, -1)})
    grovr.policy_tree(countries, rewards, depth=1, engine="native").save("study/rules/y.json")
    country[1] = "XX"
    pd.read_csv("rows.csv").assign(country=country).to_csv("rows.csv", index=False)
    run = audit("--rule", "study", *SCORED, "--json")
    assert figures(run)["overall"]["share_treated"]["estimate"] == pytest.approx(0.25)
    assert "never saw ('XX')" in run.stderr


def test_several_arms_are_scored_and_costed_by_name(audit):
    rows = pd.read_csv("rows.csv").assign(arm=np.resize(["none", "letter", "call"], len(X)))
    rows["y"] = Gamma.control + rows.arm.map({"none": 0, "letter": 1, "call": 3})
    rows.assign(chosen=np.where(X.noise > 0, "Call", "none")).to_csv("rows.csv", index=False)
    fit = ["--treatment", "arm", "--control", "none", "--outcome", "y", "--num-trees", "100"]
    fit += ["--covariates", "deprivation,noise", "--protected", "sex", "--propensity", "equal"]
    run = audit("--decision", "chosen", "--cost", "letter=0.1,call=1", *fit, "--json")
    overall = figures(run)["overall"]
    assert overall["gain"]["estimate"] == pytest.approx(2 * (X.noise > 0).mean(), abs=0.15)
    assert overall["share_arms"]["letter"]["estimate"] == 0
    assert "current" not in run.stdout


def test_scores_whose_names_leave_the_control_in_doubt_need_it_named(audit):
    rows = pd.read_csv("rows.csv").rename(columns={"treated": "letter", "control": "nothing"})
    rows.assign(chosen=rows.chosen == "treated").to_csv("rows.csv", index=False)
    given = ["--decision", "chosen", "--scores", "letter,nothing", "--protected", "sex", "--json"]
    assert "--control" in audit(*given).stderr
    benefit = figures(audit(*given, "--control", "Nothing"))["overall"]["benefit"]["estimate"]
    assert benefit == pytest.approx((Gamma.treated - Gamma.control).mean())
