"""What the report says for each design, against the figures in the results."""

import re
from functools import cache

import pytest

from grovr.core.errors import InputError
from grovr.report import summary, table
from grovr.report.paper import tables
from report.studies import DESIGNS, format_1, numbers, people, results_of, study_of, words, written
from study import trials


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    return cache(lambda design: written(results_of(design), tmp_path_factory.mktemp(design)))


def limits(figure, scale=1):
    real = [scale * figure[key] for key in ("estimate", "adjusted_low", "adjusted_high")]
    return pytest.approx(real, abs=abs(real[2] - real[1]) / 15)


def after(text, opening, how_many=3):
    return numbers(text[text.index(opening) + len(opening) :])[:how_many]


@pytest.mark.parametrize("design", DESIGNS)
def test_every_design_opens_with_its_recommendations_and_shows_no_raw_value(read, design):
    content, (whole, opening) = results_of(design), read(design)
    for outcome in content["outcomes"].values():
        if advised := (outcome["policy"] or {}).get("recommendation"):
            assert advised in opening
    shown = [whole, summary(content), words(study_of(design)._repr_html_())]
    shown += map(repr, tables(content).values())
    assert not re.findall(r".{0,30}\b(?:None|nan|inf|True|False)\b.{0,30}|[{}]", " ".join(shown))


def test_the_first_screen_gives_who_what_is_gained_and_what_it_costs(read):
    opening, content = read("money")[1], results_of("money")
    assert opening.index("All outcomes together") < opening.index("If one outcome decided alone")
    money = content["outcomes"]["well"]["policy"]["money"]["recommended"]
    lottery = opening[opening.index("constant, well Lottery") :]
    assert "30% of people About 6,000 of 20,000" in lottery
    assert "£30 per person" in lottery and "In all, £600,000." in lottery
    estimate, level, *ends = after(lottery, "well:", 4)
    assert [estimate, *ends] == limits(money["gain"], 100) and level == 98.33
    assert after(lottery, "Each case gained in well costs") == limits(money["cost_per_unit"])
    assert after(lottery, "pays for a price of up to") == limits(money["break_even_price"])
    assert after(lottery, "One more case for every") == limits(money["number_needed_to_treat"])


def test_a_rule_for_the_outcomes_together_gives_its_gain_in_each(read):
    effect = results_of("money")["overall"]["policy"]["other_outcomes"]["targeted"]
    estimate, _, *ends = after(read("money")[1], "What is gained Wellbeing:", 4)
    assert [estimate, *ends] == limits(effect)


def test_a_rule_that_worsens_another_outcome_says_so_on_the_first_screen(read):
    opening, policy = read("harms")[1], results_of("harms")["outcomes"]["fall"]["policy"]
    assert after(opening, "It worsens Pain by") == limits(policy["other_outcomes"]["constant"])
    assert "percentage points lower" in opening and "One case fewer for every" in opening
    assert "Treat anyone whose Frailty is above" in opening and "Treat no one." in opening
    assert "% of people in the average cluster" in opening
    assert "a programme can follow only one" in opening


def test_outcomes_that_call_for_one_allocation_share_it(read):
    opening = read("censored")[1]
    assert opening.count("Treat everyone.") == 1 and "can follow only one" not in opening
    assert re.search(r"days \(restricted mean to 6\): [\d.]+ longer", opening)


def test_failed_adjustment_recommends_nothing_and_claims_nothing(read):
    whole, opening = read("confounded")
    assert "No allocation is recommended." in opening and "do not rely on" in opening
    assert "improves" not in whole and "Treatment raises" not in whole
    assert table(results_of("confounded")).rows[0][0] == "led (not reliable)"


def test_drop_out_is_on_the_first_screen_with_whom_the_effect_covers(read):
    (whole, opening), lost = read("dropout"), people().followed.isna()
    assert f"The outcome is missing for {lost.mean():.0%}." in opening
    assert f"covers all 1,500 enrolled. For {lost.sum()} of those covered" in whole
    assert "Completers against those lost" in whole and "would reach zero if those lost" in whole


def test_e_values_are_given_unless_the_study_is_a_declared_trial(read):
    assert "The strongest measured confounder" in read("censored")[0]
    assert "not needed here" in read("money")[0] and "Its strength" not in read("money")[0]


def test_take_up_is_about_the_offer_and_gives_the_effect_on_compliers(read):
    whole, opening = read("take_up")
    compliers = results_of("take_up")["outcomes"]["earned"]["compliers"]
    assert "Who is offered it" in opening and "Whether the gain is worth this was not" in opening
    assert after(whole, "Among these compliers the effect is") == limits(compliers)


def test_several_arms_are_each_compared_with_the_control(read):
    content = results_of("arms")
    rows = table(content, "effects").to_frame().set_index(["Outcome", "Arm"])
    for arm, effect in content["outcomes"]["score"]["contrasts"].items():
        assert numbers(rows.loc["score", arm].iloc[0]) == limits(effect)
    rivals = [rival["gain"] for rival in content["outcomes"]["score"]["policy"]["rivals"][1:]]
    gains = dict(row for row in table(content, "gains").rows if len(row) == 2)
    closest = min(rivals, key=lambda gain: gain["adjusted_low"])
    assert numbers(gains["The closest allocation that does not target"]) == limits(closest)
    assert "'call' and 'visit' improve score" in read("arms")[0]


def test_only_a_single_split_is_said_to_have_judged_the_printed_rule(read):
    assert "for this very rule" in read("split")[0] and "in-sample" not in read("split")[0]
    assert "tend to understate" in read("dropout")[0] and "in-sample" in read("dropout")[0]


def test_a_risk_reads_the_same_however_its_two_values_are_coded(tmp_path):
    """A figure that was left out of the change to percentage points would differ."""
    frame, pages = people(), []
    frame["fall"] = frame.fall.mask(frame.index % 9 == 0)
    options = {"outcomes": ["fall"], "lower_is_better": ["fall"], "protected": ["group"]}
    options |= {"subgroups": ["region"], "current": "today", "modifiers": "nexis", "price": 8}
    for span in (1, 4):  # A power of two, so that no split or sum rounds differently.
        coded = frame.assign(fall=span * frame.fall)
        study = trials.run(coded, worth=256 / span, population=9000, **options)
        assert study.outcomes["fall"].verdict == "target"
        whole = written(study.results, tmp_path / str(span))[0].partition(" Methods The effect")[0]
        # The study rounds a modifier's effects to decimal steps in the outcome's own units.
        modifiers = re.search("Weakest p (.*?) The rule", whole)[1]
        drawn = (f for f in (tmp_path / str(span)).glob("*/*.svg") if "modifiers" not in f.name)
        figures = {file.name: words(file.read_text()) for file in drawn}
        pages.append((whole.replace(modifiers, "").split(". "), figures, numbers(modifiers)))
    assert pages[0][0] == pages[1][0] and pages[0][1] == pages[1][1]
    assert pages[0][2] == pytest.approx(pages[1][2], rel=0.1)


def test_a_study_in_format_1_is_reported_as_it_was_made(tmp_path):
    content = format_1()
    whole, opening = written(content, tmp_path)
    assert f"Treat where {content['outcomes']['targeted']['policy']['rule']}." in opening
    assert "50% of rows were held out" in whole and "rotated" not in whole
    assert "current practice" not in whole
    with pytest.raises(InputError, match=r"no table 'baseline'\. It has 'effects'"):
        table(content, "baseline")
