import numpy as np
import pytest

from grovr import audit_fairness
from grovr.report import findings, methods, summary
from report.studies import LONG, PURPOSE, results


def figure(estimate, low, high):
    limits = {"ci_low": low, "ci_high": high, "adjusted_low": low, "adjusted_high": high}
    return {"estimate": estimate, **limits}


def said(content):
    return " ".join(summary(content).split())


def test_the_summary_gives_each_verdict_and_the_rule_in_words():
    content = results()
    text, rule = said(content), content["outcomes"][PURPOSE]["policy"]["rule"]
    assert f"{PURPOSE}: Target Treat where {' '.join(rule.split())}." in text
    assert f"{LONG}: Treat everyone" in text and "life_satisfaction: No rule" in text
    assert "carries ethnicity" in text and "not thereby causes" in text


@pytest.mark.parametrize(
    ("estimate", "lower_is_better", "claim", "verb"),
    [
        (1, False, "improves", "raises"),
        (1, True, "worsens", "raises"),
        (-1, False, "worsens", "lowers"),
        (-1, True, "improves", "lowers"),
    ],
)
def test_good_and_bad_follow_the_outcomes_direction(estimate, lower_is_better, claim, verb):
    content = results(LONG)
    outcome = content["outcomes"][LONG]
    outcome |= {"ate": figure(estimate, estimate - 0.5, estimate + 0.5)}
    outcome |= {"lower_is_better": lower_is_better}
    assert findings.headline(content)[0] == f"On average, treatment {claim} {LONG}."
    assert findings.effect("y", outcome, 0.95).startswith(
        f"Treatment {verb} y by 1.0 (95% interval 0.5 to 1.5)"
    )


def test_poor_overlap_supports_no_claim():
    content = results(LONG)
    content["outcomes"][LONG]["policy"] = None
    content["outcomes"][LONG]["overlap"] |= {"poor": True, "ate": figure(0.7, 0.2, 1.2)}
    text = said(content)
    assert "improves" not in text and "0.70 (0.20 to 1.20)" in text


def test_a_rule_that_is_not_recommended_says_why_and_what_could_have_been_found():
    content = results(PURPOSE)
    policy = content["outcomes"][PURPOSE]["policy"]
    policy |= {"verdict": "inconclusive", "baselines": ["treat_none", "random"]}
    policy |= {"net_effect": figure(1, 0.5, 1.5), "detectable_gain": 0.123}
    policy["gain"]["random"], policy["stability"]["stable"] = figure(0.1, -0.1, 0.3), False
    text = said(content)
    assert "does not reliably beat treating the same share at random, and changes too much" in text
    assert "the budget does not allow it" in text and "detect a targeting gain of 0.12 " in text
    assert "not recommended" in text


def test_a_gap_that_only_an_intersection_shows_reaches_the_findings():
    cells = {"sex": np.tile(["f", "m"], 200), "area": np.repeat(["city", "town"], 200)}
    treats = (cells["sex"] == "f") == (cells["area"] == "city")
    outcome = results(PURPOSE)["outcomes"][PURPOSE]
    outcome["fairness"] = audit_fairness(treats, np.tile([0, 1], (400, 1)), cells).to_dict()
    (sentence,) = findings.equity(outcome)
    assert sentence.startswith("By sex × area, it treats 100% of")


def test_a_ranking_that_picks_the_rules_own_rows_is_said_to():
    outcome = results(PURPOSE)["outcomes"][PURPOSE]
    assert findings.ranking(outcome)[-1].startswith("The difference is")
    outcome["ranking"]["difference"] = figure(0, 0, 0) | {"std_err": 0}
    assert findings.ranking(outcome)[-1] == "The two treat the same held-out rows."


def test_the_methods_follow_the_settings():
    content = results()
    plain = " ".join(methods.methods(content))
    content["spec"] |= {"weight": "w", "cluster": "school", "propensity": 0.5, "max_share": 0.25}
    content["spec"] |= {"cost": {PURPOSE: 0.2}, "depth": 1, "keep": {"sex": ["f"]}}
    changed = " ".join(methods.methods(content))
    for phrase in (
        "weighted by w",
        "clustered by school",
        "fixed at 0.5",
        "at most 25%",
        f"0.2 for {PURPOSE}",
        "Depth was fixed at 1",
        "sex is f",
    ):
        assert phrase in changed and phrase not in plain


def test_a_rule_that_is_not_proved_best_says_how_far_off_it_can_be():
    outcome = results(PURPOSE)["outcomes"][PURPOSE]
    assert "not proved" not in " ".join(findings.doubts(outcome))
    outcome["policy"]["tree"] |= {"exact": False, "reward": 1.0, "bound": 1.025}
    assert "none gains over 0.025 more" in " ".join(findings.doubts(outcome))
