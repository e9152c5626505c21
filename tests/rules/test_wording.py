import pandas as pd
import pytest
from matplotlib.figure import Figure

from grovr import PolicyTree
from grovr.data import Encoding
from grovr.data.notes import with_titles
from grovr.rules.nodes import Leaf, Split

ARMS = ("control", "treated")


def rule_on(table, root, titles=None, units=None):
    titled = with_titles(pd.DataFrame(table), titles=titles or {}, units=units or {})
    return PolicyTree(root, Encoding.fit(titled), ARMS)


@pytest.mark.parametrize(
    ("name", "title", "values", "no", "yes"),
    [
        ("diabetic", "Has diabetes", [0, 1], "does not have diabetes", "has diabetes"),
        ("has_diabetes", None, [False, True], "does not have diabetes", "has diabetes"),
        ("alone", "Lives alone?", ["Yes", "No"], "does not live alone", "lives alone"),
        ("smoked", "Has ever smoked", [0, 1], "has not ever smoked", "has ever smoked"),
        ("sex", None, [0, 1], "sex is 0", "sex is 1"),
        ("cars", "Has cars", [0, 2], "Has cars is at most 0", "Has cars is above 0"),
    ],
)
def test_a_yes_or_no_column_reads_as_a_statement(name, title, values, no, yes):
    rule = rule_on({name: values}, Split(0, 0, True, Leaf(0), Leaf(1)), title and {name: title})
    assert rule.to_frame().condition.tolist() == [no, yes]


def test_titles_and_units_reach_the_sentence_the_explanation_and_the_drawing():
    table = {"diabetic": [0, 1, None], "wt71": [60.5, 90, 70]}
    root = Split(0, 0, False, Leaf(0), Split(1, 80, True, Leaf(0), Leaf(1, 0.5)))
    titles = {"diabetic": "Has diabetes", "wt71": "weight in 1971"}
    rule = PolicyTree.from_dict(rule_on(table, root, titles, {"wt71": "kg"}).to_dict())
    assert rule.instruction() == (
        "Treat anyone who has diabetes or has no value for diabetic, and whose weight in 1971 is "
        "above 80 kg, by lottery with a chance of 50%."
    )
    first, second = rule.explain({"diabetic": 1, "wt71": 78}).steps
    assert first.words == "diabetic is 1, so this row has diabetes."
    assert second.words.startswith("weight in 1971 is 78 kg, which is 2 kg below the cut-off of 80")
    drawn = {text.get_text() for text in rule.plot(Figure().subplots()).texts}
    assert drawn == {
        *("has diabetes?", "no", "yes or missing", "weight in 1971", "at most 80 kg"),
        *("above 80 kg", "control", "treated\n50%, by lottery"),
    }


def test_two_columns_with_one_title_are_told_apart():
    root = Split(0, 1, True, Leaf(0), Split(1, 1, True, Leaf(0), Leaf(1)))
    rule = rule_on({"a": [1, 2], "b": [1, 2]}, root, {"a": "Score", "b": "Score"})
    assert rule.describe() == "Score (a) is above 1 and Score (b) is above 1"
