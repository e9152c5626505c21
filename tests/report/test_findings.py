import numpy as np
import pytest

from grovr import audit_fairness
from grovr.report import checks, equity, evidence, findings, methods, summary
from grovr.report.view import StudyView
from report.studies import LONG, PURPOSE, results, results_of, written


def figure(estimate, low, high):
    limits = {"ci_low": low, "ci_high": high, "adjusted_low": low, "adjusted_high": high}
    return {"estimate": estimate, **limits}


def said(content):
    return " ".join(summary(content).split())


def first(content):
    return StudyView(content).outcomes[0]


def test_the_summary_gives_each_verdict_and_the_rule_in_words():
    content = results()
    text, rule = said(content), content["outcomes"][PURPOSE]["policy"]["recommendation"]
    assert f"{PURPOSE}: Target {' '.join(rule.split())}" in text
    assert f"{LONG}: Treat everyone" in text and "life_satisfaction: No rule" in text
    assert "is a proxy for ethnicity" in text and "not thereby causes" in text
    assert "Harm to some group is not ruled out" in text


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
    outcome["by_arm"]["treated"]["ate"] = figure(estimate, estimate - 0.5, estimate + 0.5)
    outcome["lower_is_better"] = lower_is_better
    assert findings.headline(StudyView(content))[0] == f"On average, treatment {claim} {LONG}."
    assert findings.effects(first(content))[0].startswith(
        f"Treatment {verb} {LONG} by 1.0 (98.33% interval 0.5 to 1.5)"
    )


def test_poor_overlap_supports_no_claim():
    content = results(LONG)
    outcome = content["outcomes"][LONG]
    outcome |= {"policy": None, "no_policy": "Overlap is poor."}
    outcome["by_arm"]["treated"]["overlap"] |= {"poor": True, "ate": figure(0.7, 0.2, 1.2)}
    text = said(content)
    assert "improves" not in text and "0.70 (0.20 to 1.20)" in text and "(not reliable)" in text


def test_a_rule_that_is_not_recommended_says_why_and_what_could_have_been_found():
    content = results(PURPOSE)
    policy = content["outcomes"][PURPOSE]["policy"]
    policy |= {"verdict": "inconclusive", "recommendation": None}
    policy |= {"net_effect": figure(1, -0.5, 2.5), "detectable_gain": 0.123}
    policy["gain"]["treat_all"], policy["stability"]["stable"] = figure(0.1, -0.1, 0.3), False
    text = said(content)
    assert "does not reliably beat treating everyone, and changes too much" in text
    assert "detect a targeting gain of 0.12 " in text
    assert "That rule, which is not recommended" in text and "What is gained" not in text


def test_a_rule_that_does_worse_than_current_practice_says_so():
    content = results(PURPOSE)
    assert "current practice" not in said(content)
    content["outcomes"][PURPOSE]["policy"]["gain"]["current"] = figure(-0.2, -0.3, -0.1)
    assert "It does worse than current practice, by 0.20 (0.10 to 0.30) per" in said(content)


def test_a_second_question_that_is_not_shown_to_help_comes_with_the_simpler_rule(tmp_path):
    content = results(PURPOSE)
    policy = content["outcomes"][PURPOSE]["policy"]
    depths = policy["depths"]
    assert (policy["verdict"], policy["depth"]) == ("target", 2)
    depths["difference"] = figure(0.05, 0.02, 0.08)
    assert "second question" not in said(content)
    depths["difference"] = figure(0.01, -0.02, 0.04)
    for text in (said(content), written(content, tmp_path)[1]):
        assert "A second question is not shown to help: it adds 0.010 (−0.020 to 0.040)" in text
        assert (
            " ".join(depths["trees"][0]["instruction"].split())[:20] in text.partition("simpler")[2]
        )


def test_weak_take_up_puts_no_limits_on_the_effect_on_compliers():
    content = results_of("take_up")
    arm = content["outcomes"]["earned"]["by_arm"]["treated"]
    arm |= {"compliers": figure(900, None, None) | {"weak": True}}
    assert "too little to put limits" in said(content) and "900" not in said(content)


def test_a_gap_that_only_an_intersection_shows_reaches_the_findings():
    cells = {"sex": np.tile(["f", "m"], 200), "area": np.repeat(["city", "town"], 200)}
    treats = (cells["sex"] == "f") == (cells["area"] == "city")
    content = results(PURPOSE)
    audit = audit_fairness(treats, np.tile([0, 1], (400, 1)), cells)
    content["outcomes"][PURPOSE]["fairness"] = audit.to_dict()
    (sentence,) = equity.concerns(first(content))
    assert sentence.startswith("By sex × area, it treats 100% of")


def test_a_ranking_that_picks_the_rules_own_rows_is_said_to():
    content = results(PURPOSE)
    ranking = content["outcomes"][PURPOSE]["ranking"]
    ranking["difference"] = figure(0.1, -0.1, 0.3) | {"std_err": 0.1}
    assert evidence.ranking(first(content))[-1].endswith("which may be zero.")
    ranking["difference"] = figure(0, 0, 0) | {"std_err": 0}
    assert evidence.ranking(first(content))[-1] == "The two treat the same people."


def test_a_covariate_that_is_a_statement_needs_no_level():
    study = StudyView(results() | {"labels": {"d": "Has diabetes", "s": "Sex"}})
    named = [study.trait({"covariate": name, "level": x}) for name, x in ("d1", "d0", "s1")]
    assert named == ["Has diabetes", "Has diabetes: 0", "Sex: 1"]


def test_the_methods_follow_the_settings():
    content = results()
    plain = " ".join(methods.methods(StudyView(content)))
    content["spec"] |= {"weight": "w", "cluster": "school", "propensity": 0.5, "max_share": 0.25}
    content["spec"] |= {"cost": {PURPOSE: 0.2}, "depth": 1, "keep": {"sex": ["f"]}}
    changed = " ".join(methods.methods(StudyView(content)))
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
    content = results(PURPOSE)
    assert "not proved" not in " ".join(checks.doubts(first(content)))
    tree = content["outcomes"][PURPOSE]["policy"]["tree"]
    tree |= {"exact": False, "reward": 1.0, "bound": 1.025}
    assert "none gains over 0.025" in " ".join(checks.doubts(first(content)))
