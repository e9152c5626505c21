import numpy as np
import pandas as pd
import pytest

from grovr import InputError
from grovr.data.arms import choose_arms, known_chances

ARM = pd.Series(["none", "call", "visit", "a,b+c", None, "call"], name="arm")


@pytest.mark.parametrize(
    ("treated", "control", "labels", "codes"),
    [
        (None, "None", ("none", "a,b+c", "call", "visit"), [0, 2, 3, 1, -1, 2]),
        ("visit, Call", "none", ("none", "visit", "call"), [0, 2, 1, -1, -1, 2]),
        (["visit"], "none+call", ("none+call", "visit"), [0, 0, 1, -1, -1, 0]),
        ("call+visit", "none", ("none", "call+visit"), [0, 1, 1, -1, -1, 1]),
        ({"any": ["call", "visit"]}, "none", ("none", "any"), [0, 1, 1, -1, -1, 1]),
        ("a,b+c", "none", ("none", "a,b+c"), [0, -1, -1, 1, -1, -1]),
    ],
)
def test_levels_are_chosen_and_pooled_by_name(treated, control, labels, codes):
    arms = choose_arms(ARM, treated, control)
    assert (arms.labels, arms.codes.tolist()) == (labels, codes)


@pytest.mark.parametrize(
    ("treated", "control", "message"),
    [(None, None, "control="), ("call,call", "none", "two arms"), ("post", "none", "'post'")],
)
def test_arms_in_doubt_are_refused(treated, control, message):
    with pytest.raises(InputError, match=message):
        choose_arms(ARM, treated, control)


def test_known_chances_are_those_among_the_chosen_arms():
    frame, pooled = pd.DataFrame({"p": [0.2]}), choose_arms(ARM, "call+visit", "none")
    np.testing.assert_allclose(known_chances(pooled, "equal", frame), [[1 / 3, 2 / 3]])
    given = {"none": 0.4, "Call": "p", "visit": 0.2, "a,b+c": 0.2}
    np.testing.assert_allclose(known_chances(pooled, given, frame), [[0.5, 0.5]])
    with pytest.raises(InputError, match="add up to 1"):
        known_chances(choose_arms(ARM, None, "none"), given | {"none": 0.2}, frame)
