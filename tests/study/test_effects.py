import math

import numpy as np
import pandas as pd
import pytest
from scipy.stats import t

import grovr
from grovr.core.estimate import Sample
from grovr.core.overlap import assess_overlap
from study.trials import rich_trial, run, trial


def evalue(ratio):
    ratio = max(ratio, 1 / ratio)
    return ratio + math.sqrt(ratio * (ratio - 1))


@pytest.fixture(scope="module")
def study():
    return run(trial(), outcomes=["targeted", "constant", "null"], protected=["group"])


def test_verdicts_follow_the_truth(study):
    outcomes = study.outcomes
    assert outcomes["targeted"]["policy"]["verdict"] == "target"
    assert study.rule("targeted").variables[0] == "x1"
    assert outcomes["constant"]["policy"]["verdict"] == "treat_all"
    assert outcomes["null"]["policy"] is None
    with pytest.raises(grovr.InputError, match="includes zero"):
        study.rule("null")


def test_intervals_and_evalues_are_adjusted_for_the_family(study):
    figures, z = study.outcomes["constant"], t.isf(0.05 / 3 / 2, 799)
    ate, sd = figures["ate"], trial()["constant"].std()
    assert ate["adjusted_low"] == pytest.approx(ate["estimate"] - z * ate["std_err"], 1e-3)
    assert figures["evalue"]["point"] == pytest.approx(
        evalue(math.exp(0.91 * ate["estimate"] / sd))
    )
    limit = math.exp(0.91 * ate["adjusted_low"] / sd)
    assert figures["evalue"]["limit"] == pytest.approx(evalue(limit))
    assert study.outcomes["null"]["evalue"]["limit"] == 1


def test_the_ranking_is_compared_at_the_rules_share():
    study = run(trial(), test_share=0.5, depth=1)
    figures, rows = study.outcomes["targeted"], study.rows["targeted"].query("test")
    effect, share = rows.treated - rows.control, rows.action.mean()
    top = rows.priority.rank(ascending=False) <= rows.action.sum()
    expected = ((top - share) * effect).mean()
    assert figures["ranking"]["ranking_gain"]["estimate"] == pytest.approx(expected, abs=0.01)
    assert figures["ranking"]["autoc"]["ci_low"] > 0
    assert 0.85 < figures["ranking"]["recovered"] < 1.15


def test_partition_cells_hide_individuals_and_stay_on_their_side(study):
    (panel, *_) = study.outcomes["targeted"]["partition"]
    assert min(cell["n"] for cell in panel["cells"]) >= 10
    for cell in panel["cells"]:
        around = [
            region["action"]
            for region in panel["regions"]
            if region["x0"] <= cell["x"] <= region["x1"]
            and (cell["y"] is None or region["y0"] <= cell["y"] <= region["y1"])
        ]
        assert around == [cell["action"]]


@pytest.mark.parametrize(
    ("named", "passed"),
    [
        ({"weight": "weight", "cluster": "site"}, {"sample_weights": "weight", "clusters": "site"}),
        ({"cluster": "site", "equalize_cluster_weights": True}, {"clusters": "site"}),
    ],
)
def test_each_effect_is_that_of_a_plain_causal_forest_and_of_the_scores(named, passed):
    frame = trial(400)
    frame.loc[frame.index % 5 == 0, "null"] = np.nan
    named = named | {"nuisance": "grf", "complete_cases": True, "seed": 7}
    study = run(frame, outcomes=["constant", "null"], policy_outcomes=["null"], **named)
    for name, figures in study.outcomes.items():
        kept = frame.dropna(subset=name)
        forest = grovr.causal_forest(
            kept[["x1", "x2", "region"]],
            kept[name],
            kept.w,
            num_trees=100,
            seed=7,
            equalize_cluster_weights="weight" not in named,
            **{argument: kept[column] for argument, column in passed.items()},
        )
        ate = forest.average_treatment_effect()
        assert figures.ate.estimate == pytest.approx(ate.estimate, abs=1e-12)
        assert figures.ate.std_err == pytest.approx(ate.std_err, rel=0.05)  # CR2, not grf's.
        assert figures["policy"]["net_effect"] == pytest.approx(figures["ate"], abs=1e-12)
        assert study.rows[name].index.equals(kept.index)


def test_a_declared_trial_with_complete_outcomes_keeps_grfs_estimate():
    frame = trial(400)
    X = frame[["x1", "x2", "region"]]
    forest = grovr.causal_forest(
        X, frame.null, frame.w, w_hat=0.5, num_trees=100, seed=1, engine="r"
    )
    found = run(frame, outcomes=["null"], propensity=0.5).outcomes["null"].ate
    assert found.estimate == pytest.approx(forest.average_treatment_effect().estimate, abs=1e-12)


def test_a_binary_outcome_gets_its_evalue_from_the_risk_ratio():
    frame = trial(4000)
    event = np.random.default_rng(1).random(4000) < 0.1 + 0.1 * frame.w
    frame["event"] = np.where(event, "Yes", "no")
    figures = run(frame, outcomes=["event"], propensity=0.5, depth=1).outcomes["event"]
    risks = event.groupby(frame.w).mean()
    ratio = figures["risk_ratio"]
    assert ratio["estimate"] == pytest.approx(risks[1] / risks[0], rel=0.05)
    katz = math.sqrt(((1 - risks) / event.groupby(frame.w).sum()).sum())
    assert math.log(ratio["ci_high"] / ratio["estimate"]) == pytest.approx(1.96 * katz, rel=0.1)
    assert figures["evalue"]["point"] == pytest.approx(evalue(ratio["estimate"]))


@pytest.mark.parametrize("seed", range(4))
def test_an_arm_without_events_gives_no_risk_ratio(seed):
    frame = trial(400, seed)
    frame["event"] = frame.w * (np.random.default_rng(seed).random(400) < 0.1)
    figures = run(frame, outcomes=["event"], depth=1).outcomes["event"]
    assert (figures["risk_ratio"], figures["evalue"]["limit"]) == (None, None)
    assert "no risk ratio" in figures["warnings"][0]


def test_rows_of_zero_weight_change_nothing_but_a_count():
    frame = trial(400)
    counted = frame.site < 20
    frame = frame.assign(weight=frame.weight * counted, y=np.where(counted, frame.x2 > 0, 999))
    options = {"outcomes": ["y"], "weight": "weight", "cluster": "site"}
    whole, part = run(frame, **options), run(frame[counted], **options)
    assert whole.outcomes == part.outcomes
    assert whole.outcomes["y"]["kind"] == "binary"
    assert whole.results["data"]["left_out"] == {"weight is zero": (~counted).sum()}
    assert "only 20 clusters" in whole.results["warnings"][0]


def test_an_outcome_known_in_few_clusters_gets_its_own_warning():
    frame = trial(400).assign(y=lambda frame: frame["null"].where(frame.site < 12))
    outcomes = run(frame, outcomes=["y", "null"], cluster="site").outcomes
    assert "only 12 clusters" in outcomes["y"]["warnings"][0]
    assert outcomes["null"]["warnings"] == []


def test_with_every_covariate_protected_the_rule_is_one_leaf():
    study = run(trial(400), outcomes=["constant"], covariates=["x2"], protected=["x2"])
    assert study.rule("constant").describe() == "everyone"


def test_lower_is_better_turns_the_rule_but_not_the_effect():
    frame = trial().assign(harm=lambda frame: -frame.targeted)
    study = run(frame, outcomes=["harm"], lower_is_better=["harm"])
    figures = study.outcomes["harm"]
    assert figures["ate"]["estimate"] < 0 < figures["policy"]["gain"]["treat_all"]["ci_low"]
    assert ((study.rule("harm").predict(frame) == "treated") == (frame.x1 > 0)).mean() > 0.9


def test_costs_decide_who_is_worth_treating():
    frame = trial().assign(price=lambda frame: np.where(frame.region == "north", 2.5, 0.1))
    study = run(frame, outcomes=["constant", "targeted"], cost={"constant": "price", "targeted": 4})
    assert study.outcomes["targeted"]["policy"]["verdict"] == "treat_none"
    assert study.outcomes["constant"]["policy"]["verdict"] == "target"
    treated = study.rule("constant").predict(frame) == "treated"
    assert (treated == (frame.region != "north")).mean() > 0.9


def test_protected_attributes_are_adjusted_for_but_split_on_only_when_named():
    frame, options = trial(), {"protected": ["x1"], "depth": 1}
    hidden = run(frame, policy_covariates=["x*"], **options)
    assert "x1" in hidden.outcomes["targeted"]["importance"]
    assert "x1" not in hidden.rule("targeted").variables
    assert run(frame, policy_covariates=["x1"], **options).rule("targeted").variables == ["x1"]


def test_caps_reach_the_rule():
    frame = trial()
    study = run(frame, max_share=0.2, max_gap=0.1, protected=["group"], depth=1)
    treated = study.rule("targeted").chances(frame)["treated"]
    assert treated.mean() == pytest.approx(0.2, abs=0.005) and treated.mean() <= 0.2 + 1e-9
    assert np.ptp(treated.groupby(frame.group).mean()) <= 0.1
    assert study.outcomes["targeted"]["policy"]["baselines"] == ["treat_none", "lottery"]


def test_nexis_narrows_the_rule_to_what_it_certifies():
    study = run(trial(), outcomes=["targeted", "constant"], modifiers="nexis")
    assert study.outcomes["targeted"]["modifiers"]["sources"] == ["x1"]
    assert study.rule("targeted").variables == ["x1"]
    with pytest.warns(grovr.GrovrWarning, match="did not recommend"):
        assert study.rule("constant", unrecommended=True).depth == 0
    assert study.outcomes["constant"].verdict == "treat_all"


def test_heldout_scores_never_reach_the_ranking_forest():
    frame = rich_trial(600)
    options = {"outcomes": ["constant"], "scores": {"constant": ["y0", "y1"]}, "test_share": 0.5}
    first = run(frame, **options).rows["constant"]
    frame.loc[first.test, "y1"] += 5 * frame.x1
    second = run(frame, policy_outcomes=["constant"], **options).rows["constant"]
    assert first.priority[first.test].notna().all()
    pd.testing.assert_series_equal(first.priority, second.priority)


def test_poor_overlap_shows_the_overlap_effect_and_no_rule():
    frame = trial()
    frame["chance"] = np.where(frame.x2 > 0.5, 0.995, 0.5)
    frame["w"] = (np.random.default_rng(2).random(800) < frame.chance).astype(int)
    frame["y"] = frame.w + np.random.default_rng(3).normal(size=800)
    figures = run(frame, outcomes=["y"], propensity="chance", policy_outcomes=["y"]).outcomes["y"]
    assert figures["overlap"]["poor"]
    assert (
        figures["overlap"]["ate"]["adjusted_low"] < 1 < figures["overlap"]["ate"]["adjusted_high"]
    )
    assert figures["policy"] is None


def test_an_uneven_trial_does_not_have_poor_overlap():
    treatment = (np.arange(1000) < 20).astype(float)
    assert not assess_overlap(Sample.of(1000), treatment, np.full(1000, 0.02))["poor"]


def test_missing_outcomes_and_other_arms_are_counted():
    frame = trial()
    frame["arm"] = frame.w.map({0: "usual", 1: "new"}).mask(frame.index < 50, "other")
    frame.loc[50:59, "arm"] = None
    lost = (frame.arm == "new") & (frame.index % 3 == 0)
    frame.loc[lost, "null"] = np.nan
    study = run(frame, treatment="arm", treated="new", control="usual", outcomes=["null"])
    assert study.results["data"]["left_out"] == {"treatment is missing": 10, "in another arm": 50}
    figures = study.outcomes["null"]
    assert [figures["arms"][arm]["missing"] for arm in ("control", "treated")] == [0, lost.sum()]
    assert figures["attrition"]["differs"]


def test_the_native_engine_gives_the_same_figures_on_grf_alone(study):
    native = run(trial(), outcomes=["targeted", "constant", "null"], engine="native")
    assert "EValue" not in native.results["versions"]
    pd.testing.assert_frame_equal(
        native.to_frame().drop(columns="rule"), study.to_frame().drop(columns="rule"), atol=1e-12
    )
