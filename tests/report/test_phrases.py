import numpy as np
import pytest

from grovr.display import phrases


def figure(estimate, low, high):
    return {"estimate": estimate, "ci_low": low, "ci_high": high}


def read(text):
    return float(text.replace(",", "").replace("−", "-"))


@pytest.mark.parametrize(
    ("real", "null", "printed"),
    [
        ((2.015, -0.07, 4.10), 0, "2.02 (−0.07 to 4.10)"),
        ((0.521, 0.462, 0.58), 0, "0.52 (0.46 to 0.58)"),
        ((5.41, 0.62, 10.8), 0, "5.4 (0.6 to 10.8)"),
        ((1794.3, 480.2, 3108.4), 0, "1,794 (480 to 3,108)"),
        ((2.0, 0.0004, 4.0), 0, "2.00 (0.0004 to 4.00)"),
        ((1.02, 0.5, 2.08), 1, "1.02 (0.50 to 2.08)"),
        ((1.5, None, None), 0, "1.50"),
        ((30.0, 12.3, None), 0, "30.0 (12 or more)"),
    ],
)
def test_rounding_keeps_the_answer(real, null, printed):
    assert phrases.interval(figure(*real), null=null) == printed


@pytest.mark.parametrize("null", [0, 1])
def test_every_printed_number_is_near_the_real_one_and_on_its_side_of_the_null(null):
    rng = np.random.default_rng(0)
    for _ in range(2000):
        margin = 10.0 ** rng.uniform(-5, 7)
        shift = rng.choice([-1, 0, 1]) + rng.normal() * 10.0 ** rng.uniform(-3, 0.5)
        real = null + margin * np.array([shift, shift - 1, shift + 1])
        estimate, limits = phrases.parts(figure(*real), null=null)
        printed = np.array([read(text) for text in (estimate, *limits.split(" to "))])
        assert printed == pytest.approx(real, abs=margin / 10)
        assert list(np.sign(printed - null)) == list(np.sign(real - null))


def test_shares_gaps_and_levels_are_not_rounded_into_claims():
    shares = [phrases.percent(x) for x in (0, 0.001, 0.005, 0.999, 1, None)]
    assert shares == ["0%", "under 1%", "under 1%", "over 99%", "100%", "–"]
    assert [phrases.points(x) for x in (0, 0.004, -0.256)] == ["0", "0.4", "−26"]
    assert phrases.confidence(1 - 0.05 / 1000) == "99.995%"


def test_a_p_value_stays_on_its_side_of_the_level():
    printed = [phrases.p_value(p, 0.0125) for p in (0.04996, 0.0503, 0.01251, 0.3141, 1e-9, None)]
    assert printed == ["0.04996", "0.0503", "0.013", "0.31", "<0.001", "–"]


def test_a_turned_interval_keeps_its_low_limit_first():
    assert phrases.scaled(figure(-2, -5, -1) | {"std_err": 1}, -10) == figure(20, 10, 50) | {
        "std_err": 10
    }


def test_money_is_whole_or_in_hundredths_and_never_rounded_to_nothing():
    printed = [phrases.money(x) for x in (30, 29.97, 0.5, 0.05, 0.0497, 0.0004, 1234.5678, 0)]
    assert printed == ["30", "29.97", "0.50", "0.05", "0.050", "0.00040", "1,235", "0"]


def test_an_arm_that_is_only_a_number_is_called_an_arm():
    assert [phrases.arm_name(x) for x in (2, "1+2", "call")] == ["arm 2", "arm 1+2", "'call'"]


def test_an_adjusted_interval_may_lack_a_limit_that_the_plain_one_has():
    needed = figure(5.2, 2.8, 40) | {"adjusted_low": 2.5, "adjusted_high": None}
    assert phrases.interval(needed, "adjusted") == "5.20 (2.5 or more)"
