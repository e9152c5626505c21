import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats

from grovr import InputError, PolicyTree, load_rule
from grovr.cli.main import main
from grovr.data import Encoding
from grovr.rules.lottery import TICKETS, Draw, tickets
from grovr.rules.nodes import Leaf, Split, simplify
from grovr_bridge import call

PEOPLE = pd.DataFrame({"id": [f"{n:05}" for n in range(2000)], "age": np.arange(2000) % 80})
ENCODING = Encoding.fit(PEOPLE[["age"]])
# By twenty years of age: no benefit, a waiting list, a lottery, and first in line.
YOUNG = Split(0, 19, True, Leaf(0), Leaf(1, 0.0, 3))
OLD = Split(0, 59, True, Leaf(1, 0.35, 2), Leaf(1, 1.0, 1))
RULE = PolicyTree(Split(0, 39, True, YOUNG, OLD), ENCODING, ("control", "treated"))
ARMS = PolicyTree(
    Split(0, 39, True, Leaf(1, 0.25, 2), Leaf(2, 0.5, 1, otherwise=1)), ENCODING, ("none", "a", "b")
)


def by_band(actions):
    return (actions == "treated").groupby(PEOPLE.age // 20).sum().tolist()


def test_a_ticket_is_what_the_manual_says_it_is():
    def by_hand(text):
        state = 0
        for letter in text:
            state = (state + ord(letter)) ** 5 % 2147483647
        return state

    ids = ["7", "00417", "Māori 😀", "x" * 200]
    assert tickets(ids, 2026, "place").tolist() == [by_hand(f"2026:{id}:place") for id in ids]


def test_tickets_are_uniform_and_unrelated_across_neighbouring_ids_seeds_and_purposes():
    ids = list(map(str, range(50_001)))
    drawn = tickets(ids, 1, "place") / TICKETS
    assert stats.kstest(drawn, "uniform").pvalue > 0.001
    others = [tickets(ids, 2, "place") / TICKETS, tickets(ids, 1, "arm") / TICKETS]
    for other in (*others, np.roll(drawn, 1), np.roll(drawn, 10)):
        counts = np.histogram2d(drawn, other, 20, [(0, 1), (0, 1)])[0]
        assert stats.chisquare(counts.ravel()).pvalue > 0.001
    winners = [(tickets(ids[:100], seed, "place") < 0.3 * TICKETS).sum() for seed in range(1000)]
    assert np.mean(winners) == pytest.approx(30, abs=0.5)
    assert np.var(winners) == pytest.approx(21, rel=0.15)


def test_draws_follow_the_chances():
    assert RULE.chances(PEOPLE).treated.groupby(PEOPLE.age // 20).max().tolist() == [0, 0, 0.35, 1]
    for rule in (RULE, ARMS):
        drawn = pd.concat([rule.predict(PEOPLE, seed=seed) for seed in range(20)])
        expected = rule.chances(PEOPLE).mean().to_dict()
        assert drawn.value_counts(normalize=True).to_dict() == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("places", [None, 700])
def test_with_ids_the_order_of_the_rows_makes_no_difference(places):
    draw = {"draw_by": "id", "places": places}
    shuffled = RULE.predict(PEOPLE.sample(frac=1, random_state=0), **draw)
    pd.testing.assert_series_equal(shuffled.sort_index(), RULE.predict(PEOPLE, **draw))
    assert (shuffled.sort_index() != RULE.predict(PEOPLE, seed=2, **draw)).sum() > 100


@pytest.mark.parametrize(
    ("places", "expected"),
    [
        (0, [0, 0, 0, 0]),
        (120, [0, 0, 0, 120]),
        (900, [0, 0, 400, 500]),
        (1001, [0, 1, 500, 500]),
        (5000, [0, 500, 500, 500]),
    ],
)
def test_places_fill_the_leaves_in_order_and_never_one_that_does_not_benefit(places, expected):
    assert by_band(RULE.predict(PEOPLE, places=places)) == expected


def test_one_more_place_takes_none_away_and_equal_tickets_never_overfill():
    before, after = (RULE.predict(PEOPLE, places=n) == "treated" for n in (700, 701))
    assert (after >= before).all() and (after > before).sum() == 1
    tied = Draw(3, ["a", "a", "a"], 1, 2)
    assert not tied.placed([Leaf(1)], np.zeros(3, int), 0, 2).any()


def test_a_queue_does_not_sway_the_choice_between_two_treatments():
    drawn = pd.concat([ARMS.predict(PEOPLE, places=200, seed=seed) for seed in range(10)])
    assert (drawn != "none").sum() == 2000
    assert (drawn == "b").sum() == pytest.approx(1000, abs=70)


def test_places_cap_the_treated_wherever_their_action_stands_and_never_a_guessed_arm():
    root = Split(0, 39, True, Leaf(0), Leaf(1))
    backwards = PolicyTree(root, ENCODING, ("treated", "control"))
    assert by_band(backwards.predict(PEOPLE, places=10))[2:] == [0, 0]
    assert (backwards.predict(PEOPLE, places=10) == "treated").sum() == 10
    with pytest.raises(InputError, match="which of 'Letter', 'Nothing' is untreated"):
        PolicyTree(root, ENCODING, ("Letter", "Nothing")).predict(PEOPLE, places=10)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        ({"draw_by": "age"}, "these repeat"),
        ({"draw_by": PEOPLE.id.where(PEOPLE.index > 0)}, "missing in 1 rows"),
        ({"draw_by": PEOPLE.id + "x" * 200}, "200 characters"),
        ({"places": -1}, "places must be at least 0"),
    ],
)
def test_a_draw_that_could_not_be_checked_is_refused(draw, message):
    with pytest.raises(InputError, match=message):
        RULE.predict(PEOPLE, **draw)


@pytest.mark.parametrize("rule", [RULE, ARMS])
@pytest.mark.parametrize(
    "draw", [{}, {"seed": 7, "draw_by": "id"}, {"places": 700, "draw_by": "id"}]
)
def test_the_shell_and_explain_give_pythons_draw(rule, draw, tmp_path):
    rule.save(tmp_path / "rule.json")
    assert load_rule(tmp_path / "rule.json") == rule
    PEOPLE.to_csv(tmp_path / "people.csv", index=False)
    given = [str(tmp_path / "rule.json"), str(tmp_path / "people.csv"), "--json"]
    given += [f"--{name.replace('_', '-')}={value}" for name, value in draw.items()]
    rows = json.loads(CliRunner().invoke(main, ["apply", *given, "--reasons"]).stdout)
    assert [row["action"] for row in rows] == rule.predict(PEOPLE, **draw).tolist()
    for row in rows[15:75:5]:
        told = CliRunner().invoke(main, ["explain", *given, "--id", f"id={row['id']}"])
        told = json.loads(told.stdout)
        assert told["action"] == row["action"]
        assert (told["lottery"] or {}).get("turn") == row.get("action_turn")
        assert "places" in draw or (told["lottery"] or {}).get("ticket") == row["action_ticket"]


def test_a_lone_record_is_told_its_chance_and_not_a_made_up_result():
    told = RULE.explain({"age": 50})
    assert told.action is None and "enters a lottery" in repr(told) and "35%" in repr(told)
    record = PEOPLE.iloc[50]
    assert RULE.explain(record, draw_by="id").action == RULE.predict(PEOPLE, draw_by="id")[50]


@pytest.mark.parametrize("rule", [RULE, ARMS])
def test_policytree_in_r_gives_the_same_draw(rule):
    draw = {"seed": 5, "draw_by": "id"}
    in_r = call("stats::predict", rule.to_r(), rule.r_matrix(PEOPLE, **draw).to_numpy())
    assert [rule.actions[int(i) - 1] for i in in_r] == rule.predict(PEOPLE, **draw).tolist()


def test_lotteries_and_arms_are_said_in_full():
    assert RULE.instruction() == (
        "Treat anyone whose age is above 59. Treat anyone whose age is above 39 but at most 59, "
        "by lottery with a chance of 35%."
    )
    assert ARMS.describe() == (
        "'a' for age is above 39 (50%, by lottery); or age is at most 39 (25%, by lottery); "
        "'b' for age is above 39 (50%, by lottery)"
    )
    everyone = PolicyTree(Leaf(2, 0.9996), ENCODING, ARMS.actions)
    assert everyone.instruction() == (
        "Give 'b' to 99.96% of people, chosen by lottery. Give 'none' to everyone else."
    )


def test_a_split_between_a_lottery_and_a_sure_place_is_not_simplified_away():
    assert simplify(RULE.root, ENCODING.transform(PEOPLE)) == RULE.root


@pytest.mark.parametrize("funds", [0, 999.5, 3100, 10**6])
def test_funds_are_never_overspent_and_the_next_in_line_would_overspend_them(funds):
    prices, draw = {"b": 3 + PEOPLE.age % 2, "a": 1}, {"seed": 5, "draw_by": "id"}
    places = ARMS.places_for(PEOPLE, funds=funds, price=prices, **draw)

    def spent(places):
        arm = ARMS.predict(PEOPLE, places=places, **draw)
        return (arm == "a").sum() + prices["b"][arm == "b"].sum()

    assert spent(places) <= funds
    assert spent(places + 1) > funds or spent(places) == spent(len(PEOPLE))


def test_the_command_keeps_to_its_funds(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    ARMS.save("rule.json")
    PEOPLE.assign(fee=0.1).to_csv("people.csv", index=False)
    options = ["apply", "rule.json", "people.csv", "--funds", "30", "--json"]
    run = CliRunner().invoke(main, [*options, "--price", "a=fee,b=0.1"])
    assert sum(row["action"] != "none" for row in json.loads(run.stdout)) == 300
    assert "300 places" in run.stderr
    assert CliRunner().invoke(main, options).exit_code == 2
