"""What a fitted forest keeps, and how it is stored and shown."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import grovr
from bridge.processes import output_of
from forests.samples import (
    ARM,
    CLUSTERS,
    DESIGN,
    FITS,
    INDEX,
    SMALL,
    WEIGHTS,
    W,
    X,
    Y,
    causal,
    fitted,
)
from grovr.core.formats import Format
from grovr.display import progress
from grovr.forests import training
from grovr_bridge import call

EQUALISED = {"clusters": CLUSTERS, "equalize_cluster_weights": True}
DESIGNS = [{}, DESIGN, EQUALISED]


@pytest.mark.parametrize("design", DESIGNS)
def test_scores_under_the_observation_weights_average_to_the_effect(design):
    forest = causal(**design)
    scores = forest.double_robust_scores()
    assert scores.equals(forest.double_robust_scores(engine="native"))
    mean = np.average(scores["treated"] - scores["control"], weights=forest.observation_weights)
    assert mean == pytest.approx(forest.average_treatment_effect().estimate, abs=1e-12)


@pytest.mark.parametrize(
    "options", [*DESIGNS, {"num_trees": 206, "mtry": 2, "alpha": 0.1, "sample_fraction": 0.4}]
)
def test_a_shared_propensity_gives_the_identical_forest(options):
    own = causal(**options)
    w_hat = grovr.fit_propensity(X, W, **SMALL | options)
    assert w_hat.equals(own.w_hat)
    assert causal(w_hat=w_hat, y_hat=own.y_hat, **options).predict().equals(own.predict())


def test_the_recorded_seed_repeats_the_fit_on_any_number_of_threads():
    first, second = causal(seed=None, num_threads=1), causal(seed=None)
    assert first.seed != second.seed
    assert first.field("seed")[0] == first.seed
    assert causal(seed=first.seed, num_threads=3).predict().equals(first.predict())


def test_poor_overlap_is_a_typed_warning_in_pythons_names():
    forest = causal(w_hat=np.where(np.arange(len(W)) == 0, 0.01, 0.5))
    with pytest.warns(grovr.RWarning, match="target_sample=treated"):
        forest.average_treatment_effect()


def test_a_with_block_frees_the_forest():
    def cells():
        return call("base::gc")[:, 0].sum()

    causal().free()
    before = cells()
    with causal(num_trees=400) as forest:
        held = cells() - before
    assert cells() - before < held / 20
    assert "freed" in repr(forest)
    with pytest.raises(grovr.RError, match="freed"):
        forest.predict()


def test_a_pickle_predicts_in_a_new_process_that_has_grf_alone(tmp_path):
    forest = fitted("causal_forest")
    (tmp_path / "forest").write_bytes(pickle.dumps(forest))
    code = """
        import pickle
        forest = pickle.load(open("forest", "rb"))
        print(forest.double_robust_scores(engine="native").sum().sum())
    """
    found = output_of(code, cwd=tmp_path, GROVR_LIBRARY=tmp_path)
    assert float(found) == forest.double_robust_scores().sum().sum()


@pytest.mark.parametrize(
    "index",
    [INDEX, pd.date_range("2020-01-01", periods=len(W)), pd.MultiIndex.from_arrays([INDEX, W])],
)
def test_a_saved_forest_keeps_its_encoding_labels_and_index(index, tmp_path):
    table = X.assign(group=np.array(["01", "Māori", "z"])[ARM]).set_axis(index)
    forest = grovr.probability_forest(table, 10 * ARM, **SMALL)
    forest.save(tmp_path / "forest.rds")
    loaded = grovr.load_forest(tmp_path / "forest.rds")
    assert loaded.predict().equals(forest.predict())
    assert loaded.predict(table[:1]).equals(forest.predict(table[:1]))
    assert list(loaded.predict()["predictions"]) == [0, 10, 20]


def test_files_that_are_not_forests_are_refused(tmp_path, monkeypatch):
    path = tmp_path / "forest.rds"
    with pytest.raises(grovr.InputError, match="no saved forest"):
        grovr.load_forest(path)
    call("base::saveRDS", 1, path)
    with pytest.raises(grovr.InputError, match="not a grf forest"):
        grovr.load_forest(path)
    with monkeypatch.context() as patch:
        patch.setattr("grovr.forests.saving.FOREST", Format("forest", 9))
        fitted("regression_forest").save(path)
    with pytest.raises(grovr.InputError, match="format 9"):
        grovr.load_forest(path)
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(grovr.InputError, match="damaged"):
        grovr.load_forest(path)


def test_the_r_object_works_with_rpy2():
    forest = fitted("regression_forest")
    model = forest.r
    from rpy2.robjects import r  # noqa: TID251

    assert list(r["colnames"](model.rx2("X.orig"))) == list(X)
    assert list(r["predict"](model)[0]) == forest.predict()["predictions"].tolist()


def test_a_trees_table_routes_its_own_samples():
    tree = fitted("causal_forest").get_tree(0)
    leaves, nodes = tree.get_leaf_node(X).to_numpy(), tree.to_frame()
    for leaf, rows in tree.leaf_samples.items():
        assert (leaves[rows] == leaf).all()
        assert set(rows) <= set(tree.drawn_samples)
        assert nodes.loc[leaf, "avg_Y"] == pytest.approx(Y[rows].mean(), abs=0.0051)
    children = [*nodes["left_child"].dropna(), *nodes["right_child"].dropna()]
    assert sorted(children) == list(nodes.index[1:])


def test_merging_neighbouring_seeds_warns():
    with pytest.warns(grovr.GrovrWarning, match="share subsamples"):
        assert grovr.merge_forests([causal(seed=1), causal(seed=2)]).num_trees == 120


def test_boosting_steps_sum_to_the_prediction():
    forest = fitted("boosted_regression_forest")
    parts = [step.predict(X)["predictions"] for step in forest.steps]
    assert forest.predict(X)["predictions"].equals(sum(parts))
    assert forest.predict(X, boost_predict_steps=1)["predictions"].equals(parts[0])


def test_a_long_fit_shows_progress_on_stderr_unless_told_not_to(monkeypatch, capfd):
    monkeypatch.setattr(training, "LONG_FIT", 0)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    quiet = causal(progress=False, engine="r")
    assert tuple(capfd.readouterr()) == ("", "")
    assert causal(engine="r").predict().equals(quiet.predict())
    out, err = capfd.readouterr()
    assert out == ""
    assert "training causal 100%" in err


@pytest.mark.parametrize("kind", FITS)
def test_every_forest_prints(kind):
    assert repr(fitted(kind)).startswith(f"{kind}: 60 trees, 300 rows, seed 11")


def test_plots_show_the_forests_numbers():
    forest = fitted("causal_forest")
    bars = forest.plot_importance(Figure().subplots(), top=2).patches
    assert [bar.get_width() for bar in bars] == sorted(forest.variable_importance())[-2:]
    steps = forest.plot_overlap(Figure().subplots()).patches[::2]
    assert [step.get_data().values.sum() for step in steps] == np.bincount(W).tolist()
    legend = fitted("multi_arm_causal_forest").plot_overlap(Figure().subplots()).get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["0", "1", "2"]


def test_effects_are_plotted_with_the_averages_of_their_groups():
    level = pd.Series(
        pd.Categorical.from_codes(np.where(X["c"] > 0.8, -1, ARM), ["$x", "y", "z"]), INDEX
    )
    forest = causal(X.assign(level=level), **DESIGN)
    spread = forest.plot_effects(ax=Figure().subplots())
    assert sum(bar.get_height() for bar in spread.containers[0]) == pytest.approx(len(W))
    assert spread.lines[0].get_xdata()[0] == forest.average_treatment_effect().estimate

    def intervals(by, axis):
        ax = forest.plot_effects(by, Figure().subplots())
        return np.array(ax.containers[0].lines[2][0].get_segments())[:, :, axis]

    def expected(groups):
        return np.array([forest.average_treatment_effect(subset=g).conf_int() for g in groups])

    levels = [*(level == name for name in level.cat.categories), level.isna()]
    assert intervals("level", 0) == pytest.approx(expected(levels))
    fifths = expected(pd.qcut(X["a"], 5, labels=False) == k for k in range(5))
    assert intervals("a", 1) == pytest.approx(fifths)
    assert intervals(X["a"][::-1], 1) == pytest.approx(fifths)
    assert len(intervals(np.where(W, Y > 1, 2 * (Y > 0.5)), 1)) == 1  # Two groups lack an arm.
    with pytest.raises(grovr.InputError, match="level"):
        forest.plot_effects("levle")


def test_importance_by_column_adds_up_a_categorys_indicators():
    forest = causal(X.assign(group=np.array(["x", "y", "z"])[ARM]))
    each, whole = forest.variable_importance(), forest.variable_importance(by_column=True)
    assert list(whole.index) == [*X, "group"]
    assert whole["group"] == pytest.approx(each.filter(like="group=").sum())


def test_a_forests_predictions_serve_as_y_hat():
    found = fitted("regression_forest").predict(estimate_variance=True)
    assert causal(y_hat=found[::-1]).y_hat.tolist() == found["predictions"].tolist()


def test_a_forest_saved_in_format_1_predicts_as_it_did():
    forest = grovr.load_forest(Path(__file__).with_name("format1.rds"))
    new = pd.DataFrame({"area": ["b", "a", None], "age": [30.1, None, 55]})
    then = [6.428333333333332, 3.704166666666668, 5.860879329004329]
    assert forest.predict(new)["predictions"].tolist() == pytest.approx(then, rel=1e-12)
    assert forest.index[-1] == "p59"


def test_the_example_trials_load():
    school, attention = grovr.data.schoolrct(), grovr.data.attentionrct()
    assert (school.shape, attention.shape) == ((17299, 16), (2480, 28))
    assert set(school["is.female"].dropna()) == {0, 1}
    assert school["is.female"].isna().any()


def hc3(design, target, weights):
    bread = np.linalg.inv(design.T * weights @ design)
    residuals = target - design @ bread @ (design.T * weights @ target)
    leverage = weights * np.einsum("ij,jk,ik->i", design, bread, design)
    scores = design * (weights * residuals / (1 - leverage))[:, None]
    return np.sqrt(np.diag(bread @ scores.T @ scores @ bread))


@pytest.mark.filterwarnings("error")
def test_rows_of_zero_weight_do_not_disturb_standard_errors():
    weights = WEIGHTS * (np.arange(len(W)) >= 100)
    forest, ones = causal(sample_weights=weights), np.ones(len(W))
    y, w = Y - forest.y_hat.to_numpy(), W - forest.w_hat.to_numpy()
    effect = forest.predict()["predictions"].to_numpy()
    mean = np.average(effect, weights=weights)
    overlap = forest.average_treatment_effect(target_sample="overlap")
    assert overlap.std_err == pytest.approx(hc3(np.c_[ones, w], y, weights)[1])
    expected = hc3(np.c_[w * mean, w * (effect - mean)], y, weights)
    assert forest.test_calibration()["std_err"].to_numpy() == pytest.approx(expected)
    expected = hc3(np.c_[ones, Y], forest.get_scores().to_numpy(), weights)
    assert forest.best_linear_projection(Y)["std_err"].to_numpy() == pytest.approx(expected)
