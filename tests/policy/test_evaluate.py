import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

import grovr
from grovr.cli.main import main
from policy.planted import one_question, scores

X, Gamma = scores(one_question, n=600)
EFFECT = Gamma.treated - Gamma.control
RULE = grovr.policy_tree(*scores(one_question, seed=1), depth=1, engine="native")
TREATS = RULE.predict(X) == "treated"


def three_arms(X):
    return {"B": one_question(X), "C": -one_question(X)}


def test_a_difference_has_the_paired_t_tests_estimate_and_error():
    found = grovr.evaluate_policy({"ours": RULE, "today": X.b > 0}, Gamma, X=X[::-1])
    ours, today = (Gamma.treated.where(t, Gamma.control) for t in (TREATS, X.b > 0))
    difference = found.difference("ours", "today")
    assert difference.estimate / difference.std_err == pytest.approx(
        stats.ttest_rel(ours, today).statistic
    )
    assert found.value["ours"].estimate == pytest.approx(ours.mean())
    gains = {over: gain.estimate for over, gain in found.gain["ours"].items()}
    assert gains == pytest.approx(
        {
            "treat_none": (EFFECT * TREATS).mean(),
            "treat_all": -(EFFECT * ~TREATS).mean(),
            "random": np.cov(TREATS, EFFECT, ddof=0)[0, 1],
        }
    )


def test_a_ranking_treats_its_top_share_and_ties_draw_lots():
    rankings = {"a": X.a.rank(method="first"), "flat": np.zeros(600)}
    found = grovr.evaluate_policy(None, Gamma, rankings=rankings, share=[0.1, 0.25])
    top = rankings["a"].nlargest(150).index
    assert found.gain["a, top 25%"]["treat_none"].estimate == pytest.approx(EFFECT[top].sum() / 600)
    assert found.gain["flat, top 10%"]["treat_none"].estimate == pytest.approx(EFFECT.mean() / 10)
    assert found.adjusted_level == 1 - 0.05 / 6


def test_several_arms_are_matched_by_name_and_charged_their_own_price():
    X, Gamma = scores(three_arms, n=500)
    X["a"] = X.a.replace(0, 0.01)
    given = pd.Series(np.where(X.a > 0, "B", "C"))
    found = grovr.evaluate_policy(
        {"both": given, "all C": "C"},
        Gamma[["C", "control", "B"]],
        rankings={"model": {"C": -X.a, "B": X.a}},
        share=1,
        price={"B": 1, "C": 5},
        worth=10,
        lower_is_better=True,
    )
    price = given.map({"B": 1, "C": 5})
    net = Gamma.control - Gamma.B.where(given == "B", Gamma.C) - price / 10
    assert found.gain["both"]["treat_none"].estimate == pytest.approx(net.mean())
    assert found.to_dict()["policies"]["both"]["spend"] == pytest.approx(price.mean())
    assert found.difference("both", "model, top 100%").estimate == 0
    assert len(found.to_frame()) == 3 * 4 + 3


def test_intervals_cover_with_clusters_and_for_the_best_looking_of_six_arms():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        site = np.repeat(np.arange(40), 5)
        noise = rng.normal(size=(200, 6)) + rng.normal(size=(40, 6))[site]
        found = grovr.evaluate_policy({"none": 0, "half": site % 2}, noise, clusters=site)
        estimates = found.difference("none", "half"), found.gain["none"]["treat_all"]
        covered.append([not estimate.excludes_zero() for estimate in estimates])
    assert np.mean(covered, axis=0) == pytest.approx([0.96, 0.96], abs=0.035)


def test_a_difference_of_three_people_is_not_for_publishing():
    with pytest.warns(grovr.GrovrWarning, match="fewer than 10 people"):
        grovr.evaluate_policy({"a": TREATS, "b": TREATS ^ (X.index < 3)}, Gamma)


@pytest.mark.parametrize(
    ("policies", "options", "message"),
    [
        (RULE, {}, "X="),
        ({}, {}, "at least one"),
        ({"a": None}, {}, "inconclusive"),
        ({"a": X.a}, {}, "chances between 0 and 1"),
        ({"a": TREATS[:5]}, {}, "5 rows"),
        (None, {"rankings": {"a": X.a}}, "go together"),
        (None, {"rankings": {"a": X.a}, "share": 30}, "at most 1"),
        (None, {"rankings": {"a": {"control": X.a}}, "share": 0.3}, "must be for"),
        (TREATS, {"clusters": np.zeros(600)}, "cluster"),
    ],
)
def test_wrong_input_is_refused(policies, options, message):
    with pytest.raises(grovr.InputError, match=message):
        grovr.evaluate_policy(policies, Gamma, **options)


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    RULE.save("ours.json")
    arm = np.random.default_rng(5).random(600) < 0.5
    y = Gamma.treated.where(arm, Gamma.control).where(X.index >= 5)
    more = {"today": np.where(X.b > 0, "yes", "no"), "w": arm * 1, "y": y}
    pd.concat([X, Gamma], axis=1).assign(**more).to_csv("rows.csv", index=False)
    return lambda options: CliRunner().invoke(main, ["evaluate", "rows.csv", *options.split()])


def test_the_command_gives_pythons_figures(evaluate):
    run = evaluate(
        "--scores treated,control --rule ours.json --decision today --priority a --share 0.3 "
        "--cost 0.1 --json --out table.csv --plot gains.png"
    )
    policies, ranked = {"ours": RULE, "today": X.b > 0}, {"rankings": {"a": X.a}, "share": 0.3}
    expected = grovr.evaluate_policy(policies, Gamma, X=X, cost=0.1, **ranked)
    found = json.loads(run.stdout)["differences"]
    assert found == [pytest.approx(each) for each in expected.to_dict()["differences"]]
    assert (
        "is a score" in evaluate("--scores control,treated --priority treated --share 0.5").output
    )
    assert list(pd.read_csv("table.csv").estimate) == pytest.approx(
        list(expected.to_frame().estimate)
    )


def test_the_table_is_for_its_owner_as_two_policies_may_differ_by_one_person(evaluate, tmp_path):
    evaluate("--scores treated,control --rule ours.json --decision today --out table.csv")
    assert (tmp_path / "table.csv").stat().st_mode & 0o077 == 0


def test_fitted_scores_recover_the_gain_and_nothing_decides_by_the_outcome(evaluate):
    fitted = "--treatment w --outcome y --covariates a,b --propensity 0.5 --num-trees 50"
    found = json.loads(evaluate(f"{fitted} --rule ours.json --decision w --json").stdout)
    gain = found["policies"]["ours"]["gain"]["treat_none"]
    assert abs(gain["estimate"] - 0.5) < 3 * gain["std_err"] < 0.3
    assert found["policies"]["w"]["gain"]["random"]["estimate"] == 0
    refused = evaluate(f"{fitted} --priority y --share 0.5")
    assert (refused.exit_code, "not known before treatment" in refused.output) == (2, True)
