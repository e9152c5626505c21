import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import sparse

import grovr
from grovr.cli.main import main
from modifiers.oracles import simulations

TRIAL = "people.csv --treatment arm --treated grant --control none --outcome y"
NAMES = [f"atom_{j}" for j in range(12)]


def save_codes(path, codes, **extra):
    sparse.save_npz(path, sparse.csr_array(codes))
    with np.load(path) as archive:
        arrays = dict(archive)
    np.savez(path, **arrays, **extra)


@pytest.fixture
def people(tmp_path, monkeypatch):
    """The usable rows of a trial in 60 sites, saved with its atoms in each kind of file."""
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    codes, site = simulations.atoms(rng, 60, [20] * 12).toarray(), rng.integers(0, 60, 900)
    ids = np.array([f"{number:03}" for number in range(60)])
    frame = pd.DataFrame({"site": ids[site], "age": rng.integers(18, 60, 900)})
    frame["arm"] = rng.choice(["grant", "none", "other"], 900, p=[0.48, 0.48, 0.04])
    frame["y0"] = rng.normal(size=900)
    frame["y"] = frame["y0"] + (frame["arm"] == "grant") * 3 * codes[site, 4] + rng.normal(size=900)
    frame.loc[:9, "y"] = np.nan
    frame["w"], frame["block"] = rng.uniform(1, 2, 900), rng.integers(0, 3, 900)
    frame["score"] = frame["y"] * np.where(frame["arm"] == "grant", 2, -2)
    frame[NAMES] = codes[site]
    frame.to_csv("people.csv", index=False)
    frame[NAMES].to_parquet("rows.parquet")
    pd.DataFrame(codes, columns=NAMES).assign(code=ids)[::-1].to_csv("sites.csv", index=False)
    pd.DataFrame(codes, columns=NAMES).assign(id=range(60)).to_csv("encoded.csv", index=False)
    save_codes("rows.npz", codes[site])
    save_codes("sites.npz", codes[::-1], ids=ids[::-1], names=NAMES)
    return frame.dropna()


def run(arguments):
    return CliRunner().invoke(main, ["nexis", *arguments.split()], catch_exceptions=False)


def assert_matches(arguments, expected):
    found = json.loads(run(f"{arguments} --json").stdout)
    assert found["certified"] == expected.certified == ["atom_4"]
    assert found["tested"] == expected.tested
    assert found["modifiers"][0]["entry"] == pytest.approx(
        expected.to_dict()["modifiers"][0]["entry"]
    )


@pytest.mark.parametrize(
    "source",
    [
        "--candidates age,atom_* --cluster site",
        "--candidates age --table rows.npz --cluster site",
        "--candidates age --table rows.parquet --cluster site",
        "--candidates age --table sites.npz --key site",
        "--candidates age --table sites.csv --key site=code",
        "--candidates age --table encoded.csv --key site",
        "--candidates age --table sites.csv --key site=code --table-columns atom_*",
    ],
)
def test_every_way_to_give_candidates_matches_python(people, source):
    used = people[people["arm"] != "other"]
    design = {"clusters": used["site"], "strata": used["block"], "sample_weights": used["w"]}
    W = used["arm"] == "grant"
    expected = grovr.nexis(used[["age", *NAMES]], used["y"], W, before=used["y0"], **design)
    assert_matches(f"{TRIAL} {source} --before y0 --strata block --weight w", expected)


def test_a_reading_option_applies_to_whichever_file_has_its_column(people):
    soil = pd.DataFrame({"site": range(60), "soil": [1, 2, 3, 9] * 15})
    soil.to_csv("soil.csv", index=False)
    command = f"{TRIAL} --candidates block --table soil.csv --key site --json"
    found = json.loads(run(f"{command} --categorical block,soil --missing soil=9").stdout)
    assert found["tested"] == 3 + 4
    found = json.loads(run(f"{command} --missing soil=9,block=2").stdout)
    assert found["tested"] == 2 + 2
    assert "Did you mean 'soil'" in run(f"{command} --categorical soill").stderr


@pytest.mark.parametrize("table", ["sites.npz", "encoded.csv"])
def test_table_columns_narrows_every_kind_of_table(people, table):
    command = f"{TRIAL} --table {table} --key site --table-columns atom_4,atom_1* --json"
    found = json.loads(run(command).stdout)
    assert (found["tested"], found["certified"]) == (4, ["atom_4"])


def test_scores_can_be_given(people):
    expected = grovr.nexis(people[NAMES], scores=people["score"])
    assert_matches("people.csv --scores score --table rows.npz", expected)


def test_scores_can_be_fitted(people):
    used = people[people["arm"] != "other"]
    X, W, site = used[["age", "atom_4"]], used["arm"] == "grant", used["site"]
    forest = grovr.causal_forest(X, used["y"] - used["y0"], W, clusters=site, num_trees=50, seed=1)
    expected = grovr.nexis(used[NAMES], scores=forest.double_robust_scores(), clusters=site)
    fitting = "--adjust-for age,atom_4 --num-trees 50 --before y0 --nuisance grf"
    assert_matches(f"{TRIAL} --table sites.npz --key site {fitting}", expected)


def test_the_summary_table_and_figures_are_written(people, tmp_path):
    result = run(f"{TRIAL} --table sites.npz --key site --out found.csv --plots figures")
    assert "hypotheses" in result.stdout and "Marginal screening of 12" in result.stdout
    assert "Left out" in result.stderr
    assert pd.read_csv("found.csv")["modifier"].tolist() == ["atom_4"]
    assert len(list(tmp_path.glob("figures/nexis-*.png"))) == 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (TRIAL, "Name the candidates"),
        (f"{TRIAL} --candidates y*", "'y' is the outcome"),
        (f"{TRIAL} --candidates agee", "Did you mean 'age'"),
        (f"{TRIAL} --candidates age --scores score", "or --scores alone"),
        (f"{TRIAL} --candidates age --key site", "there is none"),
        (f"{TRIAL} --table sites.npz", "give --key"),
        (f"{TRIAL} --table shuffled.npz", "has ids"),
        (f"{TRIAL} --table encoded.csv", "has ids"),
        (f"{TRIAL} --table people.csv --table-columns y*", "'y' is the outcome"),
        (f"{TRIAL} --table absent.npz", "no file"),
        (f"{TRIAL} --table broken.npz", "not a sparse matrix"),
        (f"{TRIAL} --table dense.npz", "not a sparse matrix"),
        (f"{TRIAL} --table sites.csv --key site=code --out sites.csv", "replace the input"),
    ],
)
def test_mistakes_get_a_message_and_exit_code_2(people, tmp_path, arguments, message):
    (tmp_path / "broken.npz").write_bytes((tmp_path / "rows.npz").read_bytes()[:200])
    save_codes("shuffled.npz", np.eye(900, 2), ids=np.arange(900)[::-1])
    np.savez("dense.npz", values=np.ones((900, 2)))
    result = run(arguments)
    assert result.exit_code == 2
    assert message in result.stderr


@pytest.mark.parametrize("chances", ["equal", "none=0.34,call=0.33,visit=0.33"])
def test_fitted_scores_take_known_chances_of_several_arms(tmp_path, monkeypatch, chances):
    monkeypatch.chdir(tmp_path)
    rng = np.random.default_rng(0)
    arm, (a, b) = rng.choice(["none", "call", "visit"], 600), rng.normal(size=(2, 600))
    y = 2 * a * (arm == "call") + 2 * b * (arm == "visit") + rng.normal(size=600)
    pd.DataFrame({"arm": arm, "a": a, "b": b, "y": y}).to_csv("arms.csv", index=False)
    found = run(
        "arms.csv --outcome y --treatment arm --control none --treated call --candidates a,b "
        f"--adjust-for a,b --propensity {chances} --num-trees 50 --json"
    )
    assert json.loads(found.stdout)["certified"] == ["a"]
