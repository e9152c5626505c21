"""The compact form: the same predictions, without training rows or R."""

import io

import numpy as np
import pytest

import grovr
from bridge.processes import output_of
from forests.samples import FULL, X, fit, fitted
from grovr.forests.base import COMPACT_KINDS
from grovr.forests.compact import CompactForest


@pytest.mark.parametrize("kind", COMPACT_KINDS)
def test_a_saved_compact_forest_predicts_as_grf_does(kind, tmp_path):
    fitted(kind).save(tmp_path / "forest.npz")
    compact, theirs = grovr.load_forest(tmp_path / "forest.npz"), fit(kind, engine="r")
    for new in (X, 1.2 * FULL - 0.1):
        expected = theirs.predict(new, estimate_variance=True)
        assert compact.predict(new, estimate_variance=True).equals(expected)
    assert np.allclose(compact.variable_importance(), theirs.variable_importance(), 0, 1e-15)


def test_it_predicts_without_starting_r(tmp_path):
    forest = fitted("causal_forest")
    forest.save(tmp_path / "forest.npz")
    code = """
        import sys, grovr
        forest = grovr.load_forest("forest.npz")
        print(forest.predict([[0.5] * 4]).iloc[0, 0], "rpy2" in sys.modules)
    """
    assert output_of(code, cwd=tmp_path) == f"{forest.predict([[0.5] * 4]).iloc[0, 0]} False"


@pytest.mark.parametrize(
    ("part", "damage"),
    [
        ("tests", lambda tests: np.where(tests >= 0, tests + 8, tests)),
        ("tests", lambda tests: tests[::-1]),
        ("sizes", lambda sizes: sizes[1:]),
        ("thresholds", lambda thresholds: thresholds - 10**6),
        ("means", lambda means: means[:-1]),
        ("level_counts", lambda counts: counts[:2]),
        ("notes", lambda notes: notes[:-5]),
    ],
)
def test_trees_that_would_be_walked_out_of_bounds_are_refused(part, damage):
    parts = dict(np.load(io.BytesIO(fitted("causal_forest").compact().to_bytes())))
    np.savez(damaged := io.BytesIO(), **parts | {part: damage(parts[part])})
    with pytest.raises(grovr.InputError, match="damaged"):
        CompactForest.from_bytes(damaged.getvalue())


@pytest.mark.parametrize("kind", ["survival_forest", "quantile_forest", "multi_arm_causal_forest"])
def test_a_forest_without_a_compact_form_says_what_to_do(kind):
    with pytest.raises(grovr.InputError, match=r"as an \.rds"):
        fitted(kind).compact()
