from itertools import combinations

import pandas as pd
import pytest
from matplotlib.figure import Figure

from grovr import PolicyTree
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.policy.plots import distinct_points, plot_frontier
from grovr.report import plot_effects, plot_partition
from grovr.report.charts import outcome_charts
from grovr.report.view import StudyView
from grovr.rules.nodes import Leaf, Split
from grovr.rules.plots import plot_tree, tree_size
from report.studies import PURPOSE, results, results_of, study_of


def blank(size=(6, 4)):
    return Figure(size).add_axes((0, 0, 1, 1))


def full_tree(depth, position=0):
    if not depth:
        return Leaf(position % 2)
    children = (full_tree(depth - 1, 2 * position + side) for side in (0, 1))
    return Split(depth - 1, 1234.5, True, *children)


@pytest.mark.parametrize("depth", [0, 1, 2, 3])
@pytest.mark.parametrize("name", ["x", "household_income_before_tax_in_the_year_of_the_survey_"])
def test_no_two_labels_of_a_tree_overlap(depth, name):
    encoding = Encoding.fit(pd.DataFrame({f"{name}{i}": [1.0, 2.0, None] for i in range(3)}))
    tree = PolicyTree(full_tree(depth), encoding, ("control", "treated"))
    leaf = {"share": 0.25, "effect": {"estimate": -1200, "ci_low": -2500, "ci_high": 100}}
    ax = plot_tree(tree, blank(tree_size(tree)), [leaf] * 2**depth)
    boxes = [text.get_window_extent() for text in ax.texts]
    assert len(boxes) == 4 * 2**depth - 3
    assert not any(a.overlaps(b) for a, b in combinations(boxes, 2))
    assert all(ax.bbox.contains(*corner) for box in boxes for corner in box.corners())


def test_a_trees_branches_and_leaves_read_from_left_to_right():
    policy = results()["outcomes"][PURPOSE]["policy"]
    ax = plot_tree(PolicyTree.from_dict(policy["tree"]), blank(), policy["leaves"])
    texts = [text.get_text() for text in sorted(ax.texts, key=lambda text: text.get_position())]
    assert [text.split("\n")[:2] for text in texts if "of people" in text] == [
        [leaf["action"], f"{leaf['share']:.0%} of people"] for leaf in policy["leaves"]
    ]
    assert next(text for text in texts if text.startswith(("at most", "above"))).startswith("at")


def test_the_forest_plot_shows_both_intervals_whole():
    content = results()
    ax = plot_effects(content, blank())
    drawn = {(*line.get_xdata(), *line.get_ydata()) for line in ax.lines}
    for row, outcome in enumerate(content["outcomes"].values()):
        effect = outcome["ate_sd"]
        for kind in ("ci", "adjusted"):
            assert (effect[f"{kind}_low"], effect[f"{kind}_high"], row, row) in drawn
        assert (
            ax.get_xlim()[0] < effect["adjusted_low"] < effect["adjusted_high"] < ax.get_xlim()[1]
        )


def test_each_cell_of_a_partition_lies_in_a_region_shaded_for_its_action():
    panel = max(results()["outcomes"][PURPOSE]["partition"], key=lambda found: len(found["cells"]))
    ax = plot_partition(panel, blank())
    for (x, y), cell in zip(ax.collections[0].get_offsets(), panel["cells"], strict=True):
        (region,) = (patch for patch in ax.patches if patch.get_bbox().contains(x, y))
        assert (len(set(region.get_facecolor()[:3])) > 1) == bool(cell["action"])


def test_a_frontier_is_drawn_at_the_held_out_gap_and_not_at_the_cap():
    frontier = results()["outcomes"][PURPOSE]["frontiers"]["gap"]["ethnicity"]
    capped, own = plot_frontier(frontier, blank()).lines[:2]
    assert [*capped.get_xdata(), *own.get_xdata()] == [p["gap"] for p in distinct_points(frontier)]


def texts(ax):
    return " ".join([ax.get_title("left"), ax.get_xlabel(), *(t.get_text() for t in ax.texts)])


def test_an_outcome_is_plotted_as_its_rule_or_else_as_its_effect():
    study = study_of("harms")
    assert "Frailty" in texts(study.plot("fall", ax=blank()))
    effect = texts(study.plot("constant", ax=blank()))
    assert "Pain: average effect" in effect and " mm" in effect
    assert study.plot("fall", "gains", blank()).get_xlabel() == "Gain per person, percentage points"
    with pytest.raises(InputError, match=r"no figure 'curves'\. It has 'effect'"):
        study.plot("fall", "curves")


def test_a_leaf_that_gets_only_leftover_places_is_not_shaded_as_treated():
    panel = results_of("dropout")["outcomes"]["followed"]["partition"][0]
    assert any(region["action"] for region in panel["regions"])
    panel["regions"] = [region | {"chance": 0, "otherwise": 0} for region in panel["regions"]]
    assert plot_partition(panel, blank()).get_legend_handles_labels()[1][:1] == ["Do not treat"]


def test_the_forests_benefits_are_not_shown_against_a_column_that_it_never_saw():
    content = results_of("dropout")
    assert not outcome_charts(StudyView(content).outcomes[0])["partition-1"].spare
    content["spec"]["covariates"].remove("x1")
    assert outcome_charts(StudyView(content).outcomes[0])["partition-1"].spare
