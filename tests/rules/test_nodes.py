import numpy as np
import pandas as pd
import pytest

import grovr
from grovr.data import Encoding
from grovr.rules.nodes import Leaf, Split, assign, shorten_thresholds, simplify, splits_of


def random_case(seed):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(40, 3)) * 10.0 ** rng.integers(-8, 9, 3)
    matrix[rng.random(matrix.shape) < 0.1] = np.nan

    def grow(depth):
        if depth == 0:
            return Leaf(int(rng.integers(2)))
        feature = int(rng.integers(3))
        threshold = float(rng.choice(matrix[~np.isnan(matrix[:, feature]), feature]))
        return Split(feature, threshold, bool(rng.integers(2)), grow(depth - 1), grow(depth - 1))

    return matrix, grow(3)


def test_simplifying_and_shortening_move_no_row():
    for seed in range(300):
        matrix, root = random_case(seed)
        tidy = shorten_thresholds(simplify(root, matrix), matrix)
        assert np.array_equal(assign(tidy, matrix), assign(root, matrix))
        assert all(split.left != split.right for split in splits_of(tidy))


def test_a_split_that_changes_nothing_is_dropped():
    matrix = np.random.default_rng(0).normal(size=(50, 2))
    real = Split(1, 0.0, False, Leaf(0), Leaf(1))
    assert simplify(Split(0, 0.3, False, real, real), matrix) == real


def test_a_threshold_keeps_only_the_digits_that_matter():
    matrix = np.array([[0.123456789], [0.5], [0.50001234], [0.50001299]])
    shortened = [
        shorten_thresholds(Split(0, value, False, Leaf(0), Leaf(1)), matrix).threshold
        for value in matrix[:3, 0].tolist()
    ]
    assert shortened == [0.1235, 0.5, 0.5000124]


def test_a_saved_rule_is_the_same_rule(tmp_path):
    for seed in range(20):
        matrix, root = random_case(seed)
        tree = grovr.PolicyTree(
            shorten_thresholds(root, matrix), Encoding.fit(matrix), ("01", "02")
        )
        tree.save(tmp_path / "rule.json")
        assert grovr.load_rule(tmp_path / "rule.json").narrowed() == tree.narrowed()


def test_conditions_on_one_column_are_merged_and_mention_missing_values():
    frame = pd.DataFrame({"age": [20, 30, 70, np.nan], "area": ["city", "town", "farm", "city"]})
    older = Split(0, 64.0, True, Leaf(1), Split(1, 0.0, False, Leaf(1), Leaf(0)))
    tree = grovr.PolicyTree(Split(0, 25.0, False, Leaf(0), older), Encoding.fit(frame), (0, 1))
    assert tree.describe() == (
        "age is above 25 but at most 64 or missing; or age is above 64 and area is not 'city'"
    )


def test_missing_comes_before_a_negation():
    encoding = Encoding.fit(pd.DataFrame({"area": ["city", "town", "farm", None]}))
    one = Split(0, 0.0, True, Leaf(1), Leaf(0))
    two = Split(1, 0.0, True, one, Leaf(0))
    assert [grovr.PolicyTree(root, encoding, (0, 1)).describe() for root in (one, two)] == [
        "area is missing or not 'city'",
        "area is missing or neither 'city' nor 'farm'",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{"format": 99}', "Upgrade grovr"),
        ('{"format": 1}', "not a whole grovr rule"),
        ("[]", "has no format number"),
        ("import os", "it is not JSON"),
    ],
)
def test_a_newer_or_broken_rule_is_refused(tmp_path, content, message):
    (tmp_path / "rule.json").write_text(content)
    with pytest.raises(grovr.InputError, match=message):
        grovr.load_rule(tmp_path / "rule.json")
