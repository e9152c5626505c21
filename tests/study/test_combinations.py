"""Options given together, against figures that can be worked out by hand."""

import re
from dataclasses import replace

import numpy as np
import pytest

from grovr import InputError, plan_trial
from grovr.report import evidence
from grovr.report.view import StudyView
from grovr.study.checks import cautions, prepare
from grovr.study.spec import StudySpec
from study.trials import COLUMNS, rich_trial, run

PEOPLE = rich_trial()
PEOPLE["open_to"] = PEOPLE.arm.mask((PEOPLE.arm == "visit") & (PEOPLE.x1 < 0.5), "call")
ARMS = {"treatment": "arm", "control": "none", "propensity": "equal"}


def said(study):
    return " ".join(str(study).split())


def test_with_take_up_the_break_even_price_is_for_those_who_take_it():
    study = run(PEOPLE, outcomes=["earned"], received="took", propensity=0.5, price=150, worth=100)
    earned = study.outcomes["earned"]
    even = earned["policy"]["money"]["recommended"]["break_even_price"]
    compliers = earned["by_arm"]["treated"]["compliers"]["estimate"]
    assert earned.verdict == "treat_all"
    assert even["estimate"] == pytest.approx(100 * compliers, rel=0.03)
    assert 150 < even["ci_low"] < 200 < even["ci_high"]
    prices = [row["price"]["treated"] for row in earned["policy"]["by_price"]]
    assert prices == pytest.approx([0, 75, 150, 300, 600])


def test_a_lottery_that_is_worse_than_current_practice_says_so():
    people = PEOPLE.assign(today=(PEOPLE.x1 > 0.5) * 1)
    options = {"policy_covariates": ["region"], "max_share": 0.3, "current": "today"}
    study = run(people, propensity=0.5, **options)
    found = study.outcomes["targeted"]
    truth = 0.3 * np.where(people.x1 > 0, 2, -1).mean() - 2 * people.today.mean()
    gain = found["policy"]["over_current"]
    assert found.verdict == "lottery"
    assert abs(gain["estimate"] - truth) < 3 * gain["std_err"] < 0.2
    printed = re.search(r"worse than current practice, by (\S+)", said(study))[1]
    assert float(printed) == pytest.approx(-gain["estimate"], abs=0.005)


def test_current_practice_is_read_in_the_treatments_own_codes():
    people = PEOPLE.assign(w=2 - PEOPLE.w, today=np.where(PEOPLE.x1 > -1, 1, 2))
    options = {"treated": 1, "current": "today", "max_share": 0.3, "propensity": 0.5}
    study = run(people, outcomes=["constant"], **options)
    gain = study.outcomes["constant"]["policy"]["over_current"]
    assert gain["estimate"] == pytest.approx(0.3 - (people.today == 1).mean(), abs=0.08)
    assert "But current practice goes well over the budget." in said(study)


def test_a_price_that_the_rule_cannot_ask_about_is_pointed_out():
    options = StudySpec(**COLUMNS, price="weight", budget=0.5)
    assert "may not ask about the price, 'weight'" in cautions(prepare(PEOPLE, options))[0]
    assert not cautions(prepare(PEOPLE, replace(options, covariates=["x1", "weight"])))


def test_a_ranking_is_held_to_the_rules_budget():
    """The dear arm is best for all, but a budget of 1 buys at most 1 + 0.03 with it."""
    gains = (PEOPLE.arm == "call") * (PEOPLE.x1 > 0) * 2 + (PEOPLE.arm == "visit") * 3
    people = PEOPLE.assign(y=PEOPLE.earlier + gains)
    study = run(people, **ARMS, outcomes=["y"], price={"call": 2, "visit": 100}, budget=1)
    ranking = study.outcomes["y"]["ranking"]
    assert ranking["ranking_gain"]["estimate"] == pytest.approx(1, abs=0.12)
    assert ranking["recovered"] == pytest.approx(1, abs=0.12)
    assert "Spending the budget" in " ".join(evidence.ranking(StudyView(study.results).outcomes[0]))


def test_a_lottery_between_two_treatments_is_one_draw_among_everyone():
    people = PEOPLE.assign(y=PEOPLE.earlier + PEOPLE.arm.map({"none": 0, "call": 1, "visit": 2}))
    prices = {"none": 5, "call": 15, "visit": 55}
    words = said(run(people, **ARMS, outcomes=["y"], price=prices, budget=20))
    assert "Give 'visit' to 25% of people, chosen by lottery, and 'call' to the rest" in words
    assert "Everyone. 75% get 'call' and 25% get 'visit'." in words
    assert "20 per person. This is on top of the control's price" in words
    assert "covers only some" not in words


def test_a_treatment_that_costs_too_much_is_given_the_price_at_which_it_would_pay():
    study = run(PEOPLE, outcomes=["constant"], propensity=0.5, price=300, worth=100)
    effect = study.outcomes["constant"].ate.estimate
    assert f"Treating everyone loses {3 - effect:.2f} (" in said(study)
    assert f"It would break even at a price of {100 * effect:.0f}" in said(study)


def test_an_outcome_coded_1_and_2_says_which_is_counted():
    study = run(PEOPLE.assign(job=2 - PEOPLE.well), outcomes=["job"], propensity=0.5)
    assert "Treatment lowers job (chance of 2) by" in said(study)


def test_a_decision_says_when_it_rests_on_only_some_of_those_enrolled():
    first, second = PEOPLE.constant.mask(PEOPLE.x1 > 0.5), PEOPLE.earned.mask(PEOPLE.x1 < -0.5)
    people = PEOPLE.assign(first=first, second=second)
    weights = {"first": 1, "second": 1}
    study = run(people, outcomes=list(weights), overall=weights, propensity=0.5)
    share = re.search(r"could be measured for only (\d+)%", said(study))[1]
    assert int(share) == pytest.approx(100 * (PEOPLE.x1.abs() <= 0.5).mean(), abs=3)


def test_poor_overlap_in_one_arm_is_not_said_of_the_others():
    words = said(run(PEOPLE, treatment="open_to", control="none", outcomes=["score"]))
    assert "'call' improves score. The control cannot be compared with 'visit' on score." in words
    assert "For a decision among the other arms, run the study without 'visit'." in words


def test_a_plan_refuses_percentage_points_for_a_chance_of_surviving():
    study = run(PEOPLE, outcomes=["days"], event={"days": "died"}, horizon=6, surviving=["days"])
    with pytest.raises(InputError, match=r"percentage points, give 0\.1\."):
        plan_trial(study, effect=10)
    assert 500 < plan_trial(study, effect=0.1).rows < 1200  # 785, with no censoring


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"price": 30, "budget": 20_000, "population": 2000}, "total for 2,000 people, give 10"),
        (
            ARMS | {"treated": "call+visit", "price": {"call": 10, "visit": 60}},
            r"only a part of the arm 'call\+visit'",
        ),
        (
            {"cluster": "site", "equalize_cluster_weights": True, "population": 100},
            "count people",
        ),
        (
            {"treatment": "open_to", "control": "none", "nuisance": "grf"},
            "rule out an arm .* most often 'visit'",
        ),
        ({"treated": 0, "current": "today"}, "1 could mean treated"),
    ],
)
def test_options_that_would_be_misread_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        run(PEOPLE, **options)
