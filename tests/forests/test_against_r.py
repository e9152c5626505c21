"""Every forest and summary against a separate Rscript process that calls grf directly."""

from pathlib import Path

import numpy as np
import pytest

import grovr
from forests import samples
from forests.samples import ARM, DOSE, FITS, FULL, SMALL, TIME, W, X, Y, causal, fit, fitted
from grovr_bridge import run_rscript

pytestmark = pytest.mark.filterwarnings("ignore::grovr.GrovrWarning")
INPUTS = "X FULL Y2 Y W Z ARM DOSE TIME EVENT WEIGHTS CLUSTERS"
TABLE = ["estimate", "std_err", "t_value", "p_value"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("r")
    for name in INPUTS.split():
        np.asarray(getattr(samples, name), float).T.tofile(folder / name)
    for kind in FITS:
        fitted(kind).save(folder / f"{kind}.rds")
    run_rscript(Path(__file__).with_name("in_r.R"), cwd=folder)
    return folder


@pytest.fixture
def same(folder):
    def compare(name, ours):
        if isinstance(ours, grovr.Estimate):
            ours = [ours.estimate, ours.std_err]
        theirs = np.fromfile(folder / f"{name}.out")
        ours = np.asarray(ours, float).ravel(order="F")
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-12, equal_nan=False, strict=True)

    return compare


@pytest.mark.parametrize("kind", FITS)
def test_predictions_equal_rs(kind, same):
    same(f"{kind} oob", fitted(kind).predict()["predictions"])
    same(f"{kind} new", fitted(kind).predict(FULL[:20])["predictions"])


def test_the_comparison_notices_one_changed_outcome(same):
    changed = causal(Y=Y + 1e-6 * (np.arange(len(Y)) == 0), **samples.DESIGN)
    with pytest.raises(AssertionError):
        same("causal_forest oob", changed.predict()["predictions"])


@pytest.mark.parametrize("kind", FITS)
def test_rds_files_pass_in_both_directions(kind, folder, same):
    same(f"{kind} read", fitted(kind).predict(FULL[:20])["predictions"])
    loaded = grovr.load_forest(folder / f"{kind} from R.rds")
    assert (type(loaded), loaded.seed) == (type(fitted(kind)), 11)
    same(f"{kind} new", loaded.predict(FULL[:20].iloc[:, ::-1])["predictions"])


@pytest.mark.parametrize("kind", list(FITS)[:4])
def test_effects_and_scores_equal_rs(kind, same):
    forest, several = fitted(kind), kind == "multi_arm_causal_forest"
    average, options = forest.average_treatment_effect(), {"outcome": "first"} if several else {}
    same(f"{kind} ate", average[["estimate", "std_err"]] if several else average)
    same(f"{kind} scores", forest.get_scores())
    same(f"{kind} means", forest.conditional_means(**options))
    rewards = forest.double_robust_scores(**options)
    if kind in ("causal_survival_forest", "instrumental_forest"):
        gain = np.average(rewards["treated"] - rewards["control"], weights=samples.WEIGHTS)
        assert gain == pytest.approx(average.estimate)
        same(f"{kind} scores", rewards["treated"] - rewards["control"])
    else:
        same(f"{kind} rewards", rewards)


def test_every_kind_of_average_equals_rs(same):
    average = fitted("causal_forest").average_treatment_effect
    same("overlap", average(target_sample="overlap"))
    for target in ("treated", "control"):
        same(
            target,
            causal(sample_weights=samples.WEIGHTS).average_treatment_effect(target_sample=target),
        )
    chosen = FULL["a"] > 0.5
    for subset in (chosen, chosen[::-1], np.flatnonzero(chosen), FULL.index[chosen]):
        same("subset", average(subset=subset))
    same("debiased", average(subset=range(99), debiasing_weights=4 * W - 2))
    same("tmle", causal(FULL, w_hat=0.5).average_treatment_effect(method="TMLE"))
    same("dose", causal(W=DOSE).average_treatment_effect(num_trees_for_weights=50))


def test_regression_tables_equal_rs(same):
    forest = fitted("causal_forest")
    same("calibration", forest.test_calibration()[TABLE])
    with pytest.warns(grovr.GrovrWarning, match=r"leaves out \d+ rows"):
        same("projection", forest.best_linear_projection(X[["a", "b"]])[TABLE])
    table = forest.best_linear_projection({"arm": np.array(list("xyz"))[ARM]}, vcov_type="HC1")
    assert list(table.index) == ["(Intercept)", "arm=y", "arm=z"]
    same("categories", table[TABLE])
    same("regression calibration", fitted("regression_forest").test_calibration()[TABLE])
    same("limits", forest.best_linear_projection(FULL, target_sample="overlap").iloc[:, 4:])


@pytest.mark.parametrize("kind", ["HC0", "HC1", "HC2", "HC3"])
def test_every_kind_of_robust_error_equals_rs(kind, same):
    projection = fitted("causal_forest").best_linear_projection(FULL, vcov_type=kind)
    same(f"clustered {kind}", projection[TABLE])
    same(f"single {kind}", causal().test_calibration(vcov_type=kind)[TABLE])


def test_the_trees_equal_rs(same):
    forest = fitted("causal_forest")
    same("importance", forest.variable_importance(decay_exponent=1, max_depth=3))
    same("frequencies", forest.split_frequencies())
    same("weights", forest.get_forest_weights(FULL[:20]).toarray())
    same("leaves", forest.get_tree(2).get_leaf_node(X))
    merged = grovr.merge_forests([forest, fit("causal_forest", seed=9000)])
    same("merged", merged.predict()["predictions"])


def test_prediction_options_equal_rs(same):
    variances = fitted("causal_forest").predict(X, estimate_variance=True)["variance_estimates"]
    same("variance", variances)
    corrected = causal(FULL, w_hat=0.5).predict(linear_correction_variables=["a", 2])
    same("corrected", corrected["predictions"])
    options = {"prediction_times": "time", "prediction_type": "Nelson-Aalen"}
    same("own time", fitted("survival_forest").predict(failure_times=TIME, **options))


def test_tuning_equals_rs(same):
    tuning = {"tune_num_trees": 20, "tune_num_reps": 20}
    tuned = grovr.regression_forest(
        X, Y, tune_parameters=["min_node_size", "mtry"], **tuning, **SMALL
    )
    same("tuned", tuned.predict()["predictions"])


def test_generated_data_equal_rs(same):
    same("generated", grovr.data.generate_causal_data(50, 6, dgp="ai2", seed=4).to_frame())
    drawn = grovr.data.generate_causal_survival_data(20, 5, n_mc=50, dgp="type2", seed=4)
    same("generated survival", drawn.cate)
