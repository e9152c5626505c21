import io
import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.cli.models import KINDS
from grovr.effects.measured import Measured
from grovr.forests import kinds

pytestmark = pytest.mark.filterwarnings("default")

TRIAL = "trial.csv --covariates x*,region --num-trees 100 --set num_threads=1"
CAUSAL = f"{TRIAL} --outcome y --treatment w"
OPTIONS = {"num_trees": 100, "seed": 1}


def simulate(seed=1, n=400, slope=2):
    rng = np.random.default_rng(seed)
    x1, x2 = rng.normal(size=(2, n))
    w, arm = rng.integers(2, size=n), rng.integers(3, size=n)
    return pd.DataFrame(
        {
            "person": [f"{i:04}" for i in range(n)],
            "x1": x1,
            "x2": x2,
            "region": rng.choice(["east", "north", "west"], n),
            "school": rng.integers(40, size=n),
            "w": w,
            "z": np.where(rng.random(n) < 0.9, w, 1 - w),
            "arm": arm,
            "y": x2 + w * (1 + slope * x1) + rng.normal(size=n),
            "y_arms": (arm == 1) * 2 * x1 - (arm == 2) * 2 * x1 + rng.normal(size=n),
            "days": rng.exponential(size=n).round(1) + 0.1,
            "died": (rng.random(n) < 0.8).astype(int),
        }
    )


@pytest.fixture(autouse=True)
def trial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = simulate()
    frame.to_csv("trial.csv", index=False)
    return frame


def run(words):
    return CliRunner().invoke(main, words.split(), catch_exceptions=False)


def table(words):
    done = run(words)
    assert done.exit_code == 0, done.stderr
    return pd.read_csv(
        io.StringIO(done.stdout), dtype={"person": str}, float_precision="round_trip"
    )


def covariates(frame):
    return frame[["x1", "x2", "region"]]


ROLES = {
    "causal": "--outcome y --treatment w",
    "multi_arm_causal": "--outcome y,y_arms --treatment arm",
    "causal_survival": "--outcome days --event died --treatment w --horizon 1",
    "instrumental": "--outcome y --treatment w --instrument z",
    "lm": "--outcome y --treatment w,z",
    "multi_regression": "--outcome y,y_arms",
    "probability": "--outcome arm",
    "quantile": "--outcome y --set quantiles=[0.25,0.75]",
    "survival": "--outcome days --event died",
}


@pytest.mark.parametrize("kind", [name.removesuffix("_forest") for name in kinds.KINDS])
def test_every_kind_fits_saves_and_predicts_as_in_python(kind, trial):
    assert kind in KINDS
    roles = ROLES.get(kind, "--outcome y")
    fitted = table(f"forest fit {TRIAL} --kind {kind} {roles} --save f.rds --id person")
    forest = grovr.load_forest("f.rds")
    assert forest.kind == f"{kind}_forest"
    np.testing.assert_array_equal(fitted.iloc[:, 2:], pd.DataFrame(forest.predict()["predictions"]))
    trial.iloc[:20, ::-1].to_csv("new.csv", index=False)
    predicted = table("forest predict f.rds new.csv --id person")
    assert predicted["person"].tolist() == trial["person"][:20].tolist()
    expected = pd.DataFrame(forest.predict(trial[:20])["predictions"])
    np.testing.assert_array_equal(predicted.iloc[:, 2:], expected)


def test_ate_is_the_python_forests_overall_by_group_and_from_a_saved_file(trial):
    data = covariates(trial), trial.y, trial.w
    forest = grovr.causal_forest(*data, w_hat=0.5, clusters=trial.school.astype(str), **OPTIONS)
    found = table(f"ate {CAUSAL} --propensity 0.5 --cluster school --by region").set_index("group")
    for group, subset in (("(all)", None), ("west", trial.region == "west")):
        expected = forest.average_treatment_effect(subset=subset).to_dict()
        assert found.loc[group].drop("n").to_dict() == expected
    forest.save("f.rds")
    saved = json.loads(run("ate --forest f.rds --target-sample overlap --json").stdout)[0]
    assert saved["estimate"] == forest.average_treatment_effect(target_sample="overlap").estimate


def test_either_engine_and_any_workers_give_the_same_forest():
    words = f"forest fit {CAUSAL} --variance"
    expected = table(f"{words} --engine r")
    for how in ("--engine native", "--workers 1"):
        pd.testing.assert_frame_equal(table(f"{words} {how}"), expected, check_exact=True)


def test_a_compact_forest_predicts_as_the_whole_one_and_gives_no_average():
    for name in ("f.rds", "f.npz"):
        assert run(f"forest fit {CAUSAL} --save {name}").exit_code == 0
    whole, compact = (table(f"forest predict f.{x} trial.csv --variance") for x in ("rds", "npz"))
    pd.testing.assert_frame_equal(compact, whole)
    assert "no training rows" in run("ate --forest f.npz").stderr


def test_rows_left_out_are_counted_and_the_rest_keep_their_row_numbers(trial):
    trial.assign(y=trial.y.mask(trial.index < 10)).to_csv("trial.csv", index=False)
    words = f"forest fit {TRIAL} --outcome y --treatment arm --treated 2 --control 0"
    assert "10 of 400 rows: 'y' is missing" in run(words).stderr
    assert table(words)["row"].tolist() == list(trial.index[10:][trial.arm[10:] != 1] + 2)


def test_scores_go_straight_into_a_tree():
    assert run(f"forest fit {CAUSAL} --scores --out scores.parquet").exit_code == 0
    words = "tree scores.parquet --covariates x* --rewards control,treated --depth 1 --json"
    root = json.loads(run(words).stdout)["root"]
    assert root["column"] == "x1"
    assert root["threshold"] == pytest.approx(-0.5, abs=0.3)


@pytest.mark.parametrize("command", ["rate", "qini"])
def test_the_ranking_forest_sees_no_cluster_that_it_is_judged_on(command, trial, monkeypatch):
    seen, grow, fit = [], grovr.causal_forest, Measured.fit

    def watched(**arguments):
        seen.append(set(arguments["clusters"].astype(int)))
        return grow(**arguments)

    def scored(design, cohort, fitting):
        seen.append(set(trial.school[trial.y.isin(design.values)]))
        return fit(design, cohort, fitting)

    watched.__wrapped__ = grow
    monkeypatch.setitem(kinds.GROWERS, "causal_forest", watched)
    monkeypatch.setattr(Measured, "fit", scored)
    table(f"{command} {CAUSAL} --cluster school --propensity 0.5")
    ranking, judging = seen
    assert not ranking & judging
    assert len(ranking | judging) == trial.school.nunique()


def test_rate_finds_real_heterogeneity_and_none_where_there_is_none():
    assert table(f"rate {CAUSAL} --propensity 0.5")["ci_low"][0] > 0.5
    ratios = []
    for seed in range(25):
        simulate(seed, n=200, slope=0).to_csv("trial.csv", index=False)
        found = table(f"rate {CAUSAL} --propensity 0.5 --replicates 40").iloc[0]
        ratios.append(found["estimate"] / found["std_err"])
    assert abs(np.mean(ratios)) < 0.6  # Three standard errors of a mean of 25 z-scores.


def test_rate_of_a_column_uses_all_rows_and_flips_where_lower_is_better(trial):
    forest = grovr.causal_forest(covariates(trial), trial.y, trial.w, **OPTIONS)
    expected = grovr.rank_average_treatment_effect(forest, trial.x1, R=0).headline.estimate
    words = f"rate {CAUSAL} --priority x1 --nuisance grf"
    assert table(words)["estimate"][0] == pytest.approx(expected)
    lower = table(f"{words} --lower-is-better --plot toc.png")
    assert lower["estimate"][0] == pytest.approx(-expected)


def test_qini_spends_on_the_arm_that_suits_each_row(tmp_path):
    words = f"qini {TRIAL} --outcome y_arms --treatment arm --kind multi_arm_causal"
    found = table(f"{words} --cost 2=2,1=1 --spend 2 --plot qini.svg").iloc[0]
    best_possible = 2 * np.sqrt(2 / np.pi)
    assert abs(found["gain"] - best_possible) < 3 * found["std_err"]
    assert found["over_untargeted_ci_low"] > 0
    assert (tmp_path / "qini.svg").read_text().startswith("<?xml")


def test_a_priority_whose_mean_is_negative_is_still_compared_with_random_allocation():
    flat = simulate(slope=0).assign(
        y=lambda d: d.y + 4 * d.w, risk=lambda d: d.x1 - d.x1.mean() - 0.01
    )
    flat.to_csv("trial.csv", index=False)
    found = table(f"qini {CAUSAL} --propensity 0.5 --priority risk --spend 0.3").iloc[0]
    scores = grovr.causal_forest(
        covariates(flat), flat.y, flat.w, w_hat=0.5, **OPTIONS
    ).get_scores()
    gain = scores[flat.risk.nlargest(120).index].sum() / 400
    assert found["gain"] == pytest.approx(gain)
    assert found["over_untargeted"] == pytest.approx(gain - 0.3 * scores.mean())


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (f"ate {TRIAL} --outcome y --treatment arm", "--kind multi_arm_causal"),
        ("ate trial.csv --outcome y --treatment w --covariates *", "two roles"),
        (f"ate {CAUSAL} --by y", "not known before"),
        (f"ate {CAUSAL} --set min_node=3", "min_node_size"),
        (f"ate {CAUSAL} --set min_node_size=0", "min_node_size must be"),
        (f"ate {CAUSAL} --horizon 3", "no use for --horizon"),
        (f"ate {TRIAL} --outcome days --event died --treatment w", "needs --horizon"),
        (f"ate {TRIAL} --outcome y,y_arms --treatment w", "one column as --outcome"),
        ("ate --forest f.rds --cluster school", "--forest alone"),
        (f"rate {CAUSAL} --priority y", "not known before"),
        (f"rate {TRIAL} --outcome y", "give --treatment"),
        (f"rate {TRIAL} --outcome y --treatment days --continuous", "not a dose"),
        (f"rate {CAUSAL} --plot toc.txt", ".png"),
        (f"qini {CAUSAL} --cost 0", "above 0"),
        (f"qini {CAUSAL} --cost visit=2", "None is 'visit'"),
        (f"qini {CAUSAL} --cost 0=2", "once for each"),
        (f"qini {CAUSAL} --propensity 0.1", "share is"),
        (f"rate {CAUSAL} --priority x1 --set mtry=1", "would do nothing"),
        (f"rate {TRIAL} --outcome y --treatment arm --control 0", "two arms"),
        (f"ate {TRIAL} --outcome y --treatment arm --control 0 --propensity 0.3", "each of"),
        (f"ate {TRIAL} --outcome y --treatment arm --control 0 --propensity 0=0.5,0=0.5", "twice"),
        (f"forest fit {TRIAL} --outcome y --scores", "no doubly robust scores"),
        (f"forest fit {TRIAL} --outcome y --kind quantile --variance", "no variance"),
        (f"forest fit {CAUSAL} --id x1", "read as text"),
        (f"qini {CAUSAL} --spend half", "half"),
        (f"forest fit {CAUSAL} --out trial.csv", "replace the input"),
        (f"forest fit {CAUSAL} --propensity 0.1", "but its share is"),
        (
            f"ate {TRIAL} --outcome y --treatment arm --control 0 --propensity 0=.8,1=.1,2=.1",
            "its share",
        ),
        (f"forest fit {CAUSAL} --save f.csv", "ends in .rds"),
        (f"forest fit {CAUSAL} --save f.npz --engine r", "as an .rds"),
        (f"forest fit {TRIAL} --outcome y --kind ll_regression --engine native", "for --engine"),
        ("forest predict trial.csv trial.csv", "not an .rds"),
    ],
)
def test_wrong_input_exits_2_and_names_its_cause(words, cause):
    done = run(words)
    assert done.exit_code == 2
    assert cause in done.stderr


def test_new_data_are_read_as_the_training_data_were(trial):
    coded = trial.replace({"region": {"north": "NA"}}).assign(x2=trial.x2.mask(trial.x1 > 1, -99))
    coded.to_csv("trial.csv", index=False)
    run(f"forest fit {TRIAL} --outcome y --missing -99 --not-missing NA --save f.rds")
    expected = grovr.load_forest("f.rds").predict(coded.replace(-99, np.nan))["predictions"]
    assert table("forest predict f.rds trial.csv")["predictions"].tolist() == expected.tolist()


def test_qini_knows_arms_by_name_and_never_guesses_the_untreated_one(trial):
    named = np.array(["none", "call", "visit"])[trial.arm]
    trial.assign(offer=named, gaps=trial.x1.where(trial.w == 1)).to_csv("trial.csv", index=False)
    words = f"qini {TRIAL} --outcome y_arms --treatment offer --priority x1 --replicates 10"
    refused = run(f"{words} --kind multi_arm_causal")
    assert refused.exit_code == 2 and "--control" in refused.stderr
    words += " --treated call --control none"
    pd.testing.assert_frame_equal(table(f"{words} --cost call=2"), table(f"{words} --cost 2"))
    assert "--cost column 'gaps' must hold finite" in run(f"{words} --cost gaps").stderr


def test_survival_scores_differ_by_the_effect():
    words = f"{TRIAL} --outcome days --event died --treatment w --horizon 1"
    done = run(f"forest fit {words} --scores")
    rewards, ate = pd.read_csv(io.StringIO(done.stdout)), table(f"ate {words}")
    assert (rewards.treated - rewards.control).mean() == pytest.approx(ate.estimate[0])


def test_known_chances_of_several_arms_can_be_set(trial):
    words = f"ate {TRIAL} --outcome y_arms --treatment arm --kind multi_arm_causal"
    X, chances = trial[["x1", "x2", "region"]], [0.3, 0.3, 0.4]
    forest = grovr.multi_arm_causal_forest(X, trial.y_arms, trial.arm, w_hat=chances, **OPTIONS)
    for known in ("--set w_hat=[0.3,0.3,0.4]", "--propensity 2=0.4,0=0.3,1=0.3"):
        found = table(f"{words} {known}")
        assert list(found.estimate) == pytest.approx(
            list(forest.average_treatment_effect().estimate)
        )


def test_levels_are_pooled_into_one_arm_and_their_chances_added(trial):
    X, words = covariates(trial), f"ate {TRIAL} --outcome y_arms --treatment arm --propensity equal"
    pooled = grovr.causal_forest(X, trial.y_arms, trial.arm > 0, w_hat=2 / 3, **OPTIONS)
    found = table(f"{words} --control 0 --treated 1+2")
    assert found.estimate[0] == pooled.average_treatment_effect().estimate
    assert list(table(f"{words} --control 1").contrast) == ["0 - 1", "2 - 1"]


def test_groups_are_compared_with_everyone_else(trial):
    forest = grovr.causal_forest(covariates(trial), trial.y, trial.w, **OPTIONS)
    average, west = forest.average_treatment_effect, trial.region == "west"
    expected = average(subset=west) - average(subset=~west)
    found = table(f"ate {CAUSAL} --by region --differences").set_index("group").loc["west"]
    assert (found.difference, found.difference_std_err) == (expected.estimate, expected.std_err)


def observed(n=2000):
    """No effect for anyone, and twelve measured confounders."""
    rng = np.random.default_rng(3)
    data = pd.DataFrame(rng.normal(size=(n, 12))).add_prefix("x")
    health = data.sum(axis=1) / 12**0.5
    data["w"] = (rng.random(n) < 1 / (1 + np.exp(-0.8 * health))) * 1
    return data.assign(y=1.5 * health + rng.normal(size=n), region="east", risk=rng.random(n) + 1)


def test_qini_finds_no_gain_where_only_grfs_own_nuisances_leave_confounding():
    observed().to_csv("trial.csv", index=False)
    words = "qini trial.csv --covariates x* --num-trees 100 --outcome y --treatment w"
    words += " --priority risk --spend 1"
    blended, plain = table(words).iloc[0], run(f"{words} --nuisance grf")
    assert abs(blended.gain) < 3 * blended.std_err
    assert pd.read_csv(io.StringIO(plain.stdout)).ci_low[0] > 0.2
    assert "Adjustment failed" in plain.stderr


def test_qini_is_for_everyone_enrolled_unless_complete_cases_are_asked_for():
    data = simulate(n=3000, slope=3).assign(risk=1.0)
    lost = np.random.default_rng(2).random(3000) < np.where(data.x1 > 0, 0.6, 0.05)
    data.assign(y=data.y.mask(lost)).to_csv("trial.csv", index=False)
    words = f"qini {CAUSAL} --priority risk --spend 1 --propensity 0.5"
    everyone, completers = (table(words + more).iloc[0] for more in ("", " --complete-cases"))
    assert everyone.gain == pytest.approx(1 + 3 * data.x1.mean(), abs=0.2)
    assert completers.gain == pytest.approx(1 + 3 * data.x1[~lost].mean(), abs=0.2)
    assert table(f"rate {CAUSAL} --propensity 0.5").ci_low[0] > 1


def test_qini_chooses_among_arms_for_a_censored_time():
    data = simulate(n=900)
    data["days"] = np.random.default_rng(2).exponential(np.exp(data.y_arms)).round(1) + 0.1
    data.to_csv("trial.csv", index=False)
    words = f"qini {TRIAL} --outcome days --event died --horizon 2 --treatment arm --control 0"
    assert table(f"{words} --propensity equal --spend 1").over_untargeted_ci_low[0] > 0


def test_strata_remove_the_confounding_by_block():
    rng, data = np.random.default_rng(2), simulate(n=1200)
    rich = data.school % 2
    data["w"] = (rng.random(1200) < 0.25 + 0.5 * rich) * 1
    data.assign(y=2 * rich + rng.normal(size=1200), risk=1.0).to_csv("trial.csv", index=False)
    words = f"qini {CAUSAL} --priority risk --spend 1"
    blocked = table(f"{words} --strata school").iloc[0]
    assert abs(blocked.gain) < 3 * blocked.std_err < table(words).gain[0]


@pytest.mark.parametrize(
    "roles",
    [
        "--outcome days --event died --treatment w --horizon 1",
        "--outcome y --treatment w --instrument z",
        "--outcome y --treatment w --before y_arms",
        "--outcome y --treatment w --nuisance grf --set min_node_size=9",
    ],
)
def test_every_design_gives_rate_the_scores_of_its_effect(roles, trial):
    lasting = np.random.default_rng(2).exponential(np.exp(2 * trial.w * trial.x1)).round(1)
    trial.assign(days=lasting + 0.1).to_csv("trial.csv", index=False)
    found = table(f"rate {TRIAL} {roles} --priority x1 --with-forest --replicates 40")
    assert (found.estimate[:2] > 0).all()
    assert found.ci_low[1] > 0
