"""Each design through a whole study: its effect, its rule, its files, and plain R."""

import json
from functools import cache

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from study.trials import DESIGNS, rich_trial, run

PEOPLE, NEW = rich_trial(), rich_trial(20_000, seed=1)


@cache
def study(name):
    return run(PEOPLE, **DESIGNS[name])


def near(found, truth):
    return abs(found["estimate"] - truth) < 3.5 * found["std_err"]


@pytest.mark.parametrize("name", DESIGNS)
def test_plain_r_recomputes_each_design(name, tmp_path, monkeypatch):
    monkeypatch.setattr("grovr.report.write_report", lambda *_: None)  # It has tests of its own.
    study(name).save(tmp_path)
    found = grovr.check_study(tmp_path)
    assert [check.name for check in found.checks if not check.passed] == []
    parts = {check.name.rpartition(": ")[2] for check in found.checks}
    assert {"ATE", "E-values", "values of the rule", "shares treated"} <= parts
    assert ("subgroup" in parts, "effect on compliers" in parts) == (
        name == "arms",
        name == "take_up",
    )


def test_several_arms_share_one_correction_one_rule_and_one_budget():
    found = study("arms")
    assert found.results["adjusted_level"] == pytest.approx(1 - 0.05 / 4)
    assert all(near(effect, 0.4) for effect in found.outcomes["score"]["contrasts"].values())
    assert found.to_frame().index.tolist()[:2] == [("score", "call"), ("score", "visit")]
    assert found.outcomes["score"].verdict == "target"
    chances = found.rule("score").chances(NEW)
    assert 1.8 < (2 * chances["call"] + 6 * chances["visit"]).mean() < 2.1
    assert (
        chances["call"][NEW.x1 > 0.2].mean() > 0.95 > 0.05 > chances["visit"][NEW.x1 > 0.2].mean()
    )
    assert {"score:none", "effect:call", "action:visit"} <= set(found.rows["score"])


def test_a_budget_is_filled_by_lottery_where_all_gain_alike():
    found = study("money")
    assert found.outcomes["constant"].verdict == "lottery"
    np.testing.assert_allclose(found.rule("constant").chances(NEW)["treated"], 0.3)
    assert found.outcomes["constant"]["policy"]["money"]["recommended"]["spend"] == pytest.approx(
        30
    )


def test_a_price_over_a_worth_is_a_cost():
    found = study("money").outcomes["targeted"]
    net = found["policy"]["net_effect"]["estimate"]
    assert net == pytest.approx(found.ate.estimate - 100 / 400)
    assert found.gain["current"].ci_low > 0


def test_each_rules_effect_on_the_other_outcomes_is_in_their_own_units():
    found = study("money")
    assert near(found.outcomes["targeted"]["policy"]["other_outcomes"]["constant"], 0.3)
    by_lottery = found.outcomes["constant"].other_outcomes["targeted"]
    assert by_lottery.estimate == pytest.approx(0.3 * found.outcomes["targeted"].ate.estimate)
    assert set(found.overall.other_outcomes) == {"targeted", "constant", "well"}


def test_the_overall_rule_is_for_the_weighted_sum_in_sds():
    found = study("money")
    in_sds = {name: outcome["ate_sd"]["estimate"] for name, outcome in found.outcomes.items()}
    assert found.overall.ate.estimate == pytest.approx(2 * in_sds["targeted"] + in_sds["constant"])
    assert (NEW.x1[found.rule("overall").predict(NEW) == "treated"] > 0).mean() > 0.95


def test_an_outcome_to_be_lowered_counts_against_the_overall_sum():
    options = {"outcomes": ["constant"], "lower_is_better": ["constant"], "propensity": 0.5}
    assert run(PEOPLE[:400], overall={"constant": 1}, **options).overall.verdict == "treat_none"


def test_everyone_enrolled_is_covered():
    found = study("dropout")
    assert near(found.outcomes["followed"]["ate"], 0.5)
    assert (~found.rows["followed"]["known"]).sum() == PEOPLE.followed.isna().sum()


def test_a_censored_time_gives_the_restricted_mean():
    truth = 8 * (1 - np.exp(-6 / 8)) - 4 * (1 - np.exp(-6 / 4))
    found = study("censored").outcomes["days"]
    assert found["kind"] == "restricted_mean" and near(found["ate"], truth)


def test_only_those_who_take_it_up_cost_anything():
    found = study("take_up").outcomes["earned"]
    assert near(found["compliers"], 2) and near(found["ate"], 1.2)
    assert found["policy"]["spend"] == pytest.approx(6, abs=0.5)


def test_own_scores_are_matched_by_name_and_own_predictions_are_the_ranking():
    found = study("own")
    assert found.outcomes["constant"].ate.estimate == pytest.approx((PEOPLE.y1 - PEOPLE.y0).mean())
    ranked = found.rows["targeted"].priority.dropna()
    np.testing.assert_allclose(ranked, PEOPLE.guess[ranked.index])
    assert found.outcomes["targeted"]["ranking"]["recovered"] > 1


def test_the_saved_rule_is_the_recommended_one(tmp_path):
    small = PEOPLE[:400]
    found = run(small, outcomes=["constant", "null"], policy_outcomes=["null"], out=tmp_path)
    assert set(grovr.load_rule(tmp_path / "rules/constant.json").predict(NEW)) == {"treated"}
    assert found.outcomes["null"].verdict == "inconclusive"
    for opening in (
        lambda: found.rule("null"),
        lambda: grovr.load_rule(tmp_path / "rules/null.json"),
    ):
        with pytest.raises(grovr.InputError, match="recommends no rule"):
            opening()


def test_a_kept_forest_is_grfs_and_predicts_for_new_people(tmp_path):
    small = PEOPLE[:500]
    run(small, propensity=0.5, keep_forests=True, out=tmp_path)
    X = ["x1", "x2", "region"]
    in_r = grovr.causal_forest(
        small[X], small.targeted, small.w, w_hat=0.5, num_trees=100, seed=1, engine="r"
    )
    kept = grovr.load_study(tmp_path).forest("targeted")
    pd.testing.assert_frame_equal(kept.predict(NEW[:50]), in_r.predict(NEW[X][:50]))
    with pytest.raises(grovr.InputError, match="keep_forests=True"):
        study("dropout").forest("followed")


def test_each_arm_keeps_its_own_forest():
    found = run(PEOPLE, **DESIGNS["arms"] | {"outcomes": ["score"], "keep_forests": True})
    for arm, sign in (("Call", 1), ("visit", -1)):
        effects = found.forest("score", arm).predict(NEW)["predictions"]
        assert sign * np.corrcoef(effects, NEW.x1)[0, 1] > 0.7


def test_the_shell_gives_the_same_study_of_several_arms(tmp_path):
    PEOPLE.to_parquet(tmp_path / "t.parquet")
    typed = """--treatment arm --control none --outcomes score,null --covariates x1,x2,region
        --propensity equal --price call=2,visit=6 --budget 2 --protected group --subgroups region
        --num-trees 100 --refits 20 --json --out"""
    command = ["study", str(tmp_path / "t.parquet"), *typed.split(), str(tmp_path / "s")]
    printed = CliRunner().invoke(main, command, catch_exceptions=False)
    assert json.loads(printed.stdout)["outcomes"] == study("arms").outcomes
    pd.testing.assert_frame_equal(
        grovr.load_study(tmp_path / "s").rows["score"].reset_index(drop=True),
        study("arms").rows["score"],
    )
