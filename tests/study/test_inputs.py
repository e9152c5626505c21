import json
from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.core.files import to_json
from grovr.study.checks import cautions, prepare
from grovr.study.plan import plan
from study.trials import COLUMNS, arguments, run, trial


def setting(column, value, rows=slice(3, 3)):
    def change(frame):
        frame[column] = frame[column].astype(object if isinstance(value, str) else float)
        frame.loc[rows, column] = value
        return frame

    return change


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (None, {"outcomes": ["targetted"]}, "Did you mean 'targeted'"),
        (None, {"num_tress": 100}, "Did you mean 'num_trees'"),
        (None, {"covariates": ["x1", "t*"]}, "an outcome: 'targeted'"),
        (None, {"covariates": ["x1", "id"]}, "'id'"),
        (None, {"treatment": "region", "covariates": ["x1"]}, "untreated one with control="),
        (None, {"lower_is_better": ["constant"]}, "lower_is_better must name"),
        (None, {"propensity": 1}, "propensity must be above 0 and below 1"),
        (None, {"propensity": "weight"}, "Propensity column 'weight'"),
        (None, {"cluster": "region"}, "column 'region'. Each arm needs"),
        (None, {"keep": {"region": "west"}}, "no level 'west'"),
        (None, {"max_gap": 0.1}, "give protected="),
        (None, {"budget": 5}, "give price="),
        (None, {"cost": 50}, "whole range of 'targeted'"),
        (None, {"cost": 1, "price": 5, "worth": 10}, "Give one"),
        (None, {"price": "x1"}, "not be negative"),
        (None, {"event": {"targeted": "w"}}, "needs horizon="),
        (None, {"horizon": 3}, "for censored times"),
        (None, {"overall": {"constant": 1}}, "overall must name"),
        (None, {"overall": {"targeted": 1}, "cost": 0.1}, "overall rule must pay"),
        (None, {"subgroups": ["w"]}, "subgroups include the treatment"),
        (None, {"received": "x1"}, "covariates include.*'x1'"),
        (None, {"nuisance": "lasso"}, "nuisance must be one of"),
        (None, {"scores": {"targeted": ["null", "constant"]}}, "which of.*untreated"),
        (None, {"keep": {"region": []}}, "nothing for 'region'"),
        (None, {"protected": ["group", "targeted"]}, "protected attributes include.*'targeted'"),
        (lambda frame: frame.assign(spent=2 * frame.w), {"cost": "spent"}, "every control row"),
        (lambda frame: frame.assign(now=frame.w == 1), {"current": "now"}, "is the treatment"),
        (lambda frame: frame.assign(w=frame.w + 1), {}, "Name the treated one"),
        (lambda frame: frame.assign(targeted=3), {}, "'targeted' is 3 in every row"),
        (lambda frame: frame.head(12), {}, "at least 10 in each arm"),
        (setting("targeted", np.inf), {}, "'targeted' must hold finite numbers.*row 3"),
        (setting("targeted", "high"), {}, "'targeted' must hold numbers.*'high' in row 3"),
        (setting("x1", -np.inf), {}, "'x1' must hold finite"),
        (setting("x1", "n/k"), {}, "'x1'.*'n/k' in row 3"),
        (setting("weight", -1), {"weight": "weight"}, "'weight' must not be negative"),
        (setting("site", np.nan), {"cluster": "site"}, "'site' is missing"),
    ],
)
def test_wrong_input_is_named_before_any_forest(change, options, message):
    frame = change(trial()) if change else trial()
    with pytest.raises(grovr.InputError, match=message):
        prepare(frame, grovr.StudySpec.from_dict(COLUMNS | options))


def test_weights_that_rest_on_a_few_rows_get_a_warning():
    frame, spec = trial(), grovr.StudySpec(**COLUMNS, weight="weight")
    assert cautions(prepare(frame, spec)) == []
    frame.loc[:2, "weight"] = 1e6
    assert "worth only 3 equal rows" in cautions(prepare(frame, spec))[0]


def test_a_propensity_that_the_treatment_contradicts_is_refused():
    with pytest.raises(grovr.InputError, match="propensity"):
        run(trial(), propensity=1 / 3)


def test_keep_tells_apart_levels_that_differ_by_case_on_purpose():
    frame = trial(900).assign(gene=["AA", "Aa", "aa"] * 300)
    design = prepare(frame, grovr.StudySpec(**COLUMNS, keep={"gene": ["aa"]}))
    assert set(design.inputs["gene"]) == {"aa"}


def test_a_dry_run_encodes_only_a_sample_of_the_rows(monkeypatch):
    sizes, transform = [], grovr.data.Encoding.transform
    monkeypatch.setattr(
        grovr.data.Encoding, "transform", lambda e, t: sizes.append(len(t)) or transform(e, t)
    )
    design = prepare(trial(9000), grovr.StudySpec(**COLUMNS, protected=["group"]))
    assert plan(design)["rows"] == 9000
    assert sum(sizes) <= 2000


@pytest.mark.parametrize(
    "levels",
    [
        ["2020-01-01", "2020-01-02"],
        {date(2020, 1, 2), date(2020, 1, 1)},
        pd.date_range("2020-01-01", periods=2),
    ],
)
def test_rows_can_be_kept_by_their_dates(levels):
    frame = trial(300).assign(visit=np.tile(pd.date_range("2020-01-01", periods=3), 100))
    design = prepare(frame, grovr.StudySpec(**COLUMNS, keep={"visit": levels}))
    assert design.inputs.index.equals(frame.index[frame.index % 3 < 2])
    assert len(json.loads(to_json(design.spec.to_dict()))["keep"]["visit"]) == 2


def test_bands_made_by_pandas_and_an_index_named_like_a_column_are_ordinary_input():
    frame = trial(400).set_index("group", drop=False)
    frame["band"] = pd.cut(frame.x1, [-9, -1, 0, 1, 9])
    study = run(frame, covariates=["band"], protected=["group"], policy_outcomes=["t*"], depth=1)
    treated = study.rule("targeted").predict(study.inputs) == "treated"
    assert treated.tolist() == (frame.x1 > 0).tolist()
    assert study.outcomes["targeted"]["frontiers"]["gap"]["group"]["points"][-1]["gap"] > 0.3


def test_a_study_too_large_for_memory_is_refused():
    with pytest.raises(grovr.LimitError, match="GB of memory"):
        run(trial(100_000), num_trees=1_000_000, engine="r")


def test_files_frames_and_toml_give_one_result(tmp_path):
    frame = trial(300)
    options = {"cluster": "site", "cost": {"targeted": 0.1}, "keep": {"group": ["a", "b"]}}
    expected = run(frame, **options).outcomes
    assert run(pl.from_pandas(frame), **options).outcomes == expected
    frame.to_parquet(tmp_path / "trial.parquet")
    frame.to_csv(tmp_path / "trial.csv", index=False, sep=";", decimal=",")
    (tmp_path / "study.toml").write_text(
        'treatment = "w"\noutcomes = ["targeted"]\ncovariates = ["x*", "Region"]\nrefits = 20\n'
        'categorical = ["id"]\n'
        'cluster = "site"\nnum_trees = 500\n[cost]\ntargeted = 0.1\n[reading]\ndecimal = ","\n'
    )
    typed = ["--cluster", "site", "--cost", "targeted=0.1", "--keep", "group=a,group=b"]
    configured = ["--config", str(tmp_path / "study.toml"), "--num-trees", "100"]
    for command in (
        [*arguments(tmp_path / "trial.parquet", tmp_path / "a"), *typed],
        ["study", str(tmp_path / "trial.csv"), *configured, "--out", str(tmp_path / "b")],
    ):
        printed = CliRunner().invoke(main, [*command, "--json"], catch_exceptions=False)
        assert json.loads(printed.stdout)["outcomes"] == expected


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('wieght = "weight"', "Did you mean 'weight'?"),
        ('reading = "utf-8"', "must be a table"),
        ("depth = 2.0", "--depth must be 1 or 2"),
    ],
)
def test_a_faulty_toml_key_is_wrong_input(tmp_path, line, message):
    (tmp_path / "study.toml").write_text(line)
    command = [*arguments("absent.csv", tmp_path / "out"), "--config", str(tmp_path / "study.toml")]
    printed = CliRunner().invoke(main, command)
    assert printed.exit_code == 2
    assert message in printed.stderr


def test_a_dry_run_shows_the_columns_and_writes_nothing(tmp_path):
    trial().to_csv(tmp_path / "trial.csv", index=False)
    command = [*arguments(tmp_path / "trial.csv", tmp_path / "out"), "--dry-run"]
    printed = CliRunner().invoke(main, command, catch_exceptions=False)
    assert all(word in printed.stdout for word in ("800 rows", "region", "north", "GB of memory"))
    assert not (tmp_path / "out").exists()


def odd_column(kind, rng, n):
    makers = {
        "normal": lambda: rng.normal(size=n),
        "constant": lambda: np.ones(n),
        "rare": lambda: (rng.random(n) < 0.03).astype(int),
        "huge": lambda: rng.standard_cauchy(n) * 1e40,
        "tiny": lambda: rng.normal(size=n) * 1e-40,
        "holes": lambda: np.where(rng.random(n) < 0.5, np.nan, rng.normal(size=n)),
        "boolean": lambda: pd.array(rng.choice([True, False, None], n), dtype="boolean"),
        "integers": lambda: pd.array(rng.integers(-3, 3, n), dtype="Int64"),
        "text": lambda: rng.choice(["<b>", "$x$", "=1+1", "Māori", None], n),
        "date": lambda: pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(0, 900, n), "D"),
    }
    return makers[kind]()


NUMERIC = ["normal", "constant", "rare", "huge", "tiny", "holes", "boolean", "integers"]


def odd_study(seed):
    rng = np.random.default_rng(seed)
    n, kinds = rng.choice([25, 60, 120, 200]), rng.choice([*NUMERIC, "text", "date"], 1 + seed % 3)
    frame = pd.DataFrame({f"x{i}": odd_column(kind, rng, n) for i, kind in enumerate(kinds)})
    frame["y"] = odd_column(rng.choice(NUMERIC), rng, n)
    frame["w"] = rng.random(n) < rng.uniform(0.2, 0.8)
    frame = frame.assign(site=rng.integers(0, 30, n), size=rng.integers(0, 4, n) ** 3)
    frame.index = rng.integers(0, 5, n)
    offered = {"cluster": "site", "weight": "size", "protected": ["x0"], "max_share": 0.3}
    offered |= {"modifiers": "nexis", "min_node_size": 2, "propensity": 0.5}
    options = {name: value for name, value in offered.items() if rng.random() < 0.4}
    return run(frame, outcomes=["y"], covariates=["x*"], policy_outcomes=["y"], **options)


def test_odd_tables_give_finite_results_or_our_own_error():
    rules = 0
    for seed in range(60):
        try:
            study = odd_study(seed)
        except grovr.InputError:
            continue
        figures = study.outcomes["y"]
        estimates = [figures["ate"], *(figures["policy"] or {"gain": {}})["gain"].values()]
        assert all(x is not None for estimate in estimates for x in estimate.values()), seed
        assert " in R" not in to_json(figures["warnings"]), seed
        assert "nan" not in repr(study), seed
        rules += figures["policy"] is not None
    assert rules >= 20
