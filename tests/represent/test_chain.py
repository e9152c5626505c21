"""The whole chain, with real forests, on a trial whose sites have pictures."""

import json
import re
import shutil
from functools import partial

import numpy as np
import pandas as pd
import pytest
from PIL import Image

import grovr
from grovr import GrovrWarning, InputError
from grovr.represent import Images, Labeller, Texts, embed, run_chain, train_sae
from grovr.represent.sites import site_map
from represent.commands import invoke
from represent.mock_server import ANSWER, MockServer, completion

SITES, KEY = 300, "sk-test-0123456789"
ROLES = {"treatment": "w", "outcomes": ["y"], "covariates": ["age"], "propensity": 0.5}
QUICK = ROLES | {"num_trees": 50, "depth": 1, "other_seeds": 0}
MODEL = """
import numpy as np
def brightness(images):
    return np.stack(images).reshape(len(images), -1, 3).mean(axis=2)
"""


def brightness(images):
    return np.stack(images).reshape(len(images), -1, 3).mean(axis=2)


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    """Each picture lights some of eight rows. Treatment helps where the first is lit."""
    folder, random = tmp_path_factory.mktemp("trial"), np.random.default_rng(0)
    lit = random.random((SITES, 8)) < [0.3] + [0.12] * 7
    pixels = lit[:, :, None] * random.uniform(170, 230, (SITES, 8, 1))
    pixels = (pixels + random.uniform(0, 10, (SITES, 8, 3))).astype(np.uint8)
    names = np.array([f"village{i:03}" for i in range(SITES)])
    (folder / "photos").mkdir()
    for name, picture in zip(names, pixels, strict=True):
        Image.fromarray(picture).save(folder / "photos" / f"{name}.png")
    site = random.permutation(np.repeat(np.arange(SITES), 4))
    w = random.integers(0, 2, len(site))
    people = pd.DataFrame(
        {
            "site": names[site],
            "w": w,
            "age": random.normal(40, 10, len(site)),
            "y": w * np.where(lit[site, 0], 2, -1) + random.normal(size=len(site)),
            "lon": random.uniform(32, 34, SITES).round(6)[site],
            "lat": random.uniform(2, 3, SITES).round(6)[site],
            "lit": lit[site, 0],
        }
    )
    people.to_csv(folder / "people.csv", index=False)
    (folder / "model.py").write_text(MODEL)
    return folder, people


@pytest.fixture(scope="module")
def saved(trial):
    """The study from one command, labelled by a mock that answers with markup and the key."""
    folder, _ = trial
    with MockServer() as server, pytest.MonkeyPatch.context() as patch:
        patch.setenv("GROVR_LABEL_KEY", KEY)
        patch.chdir(folder)
        answer = ANSWER | {"label": "<b>top</b> row", "description": f"Retold record. {KEY}"}
        server.replies = [completion(json.dumps(answer))] * 9
        result = invoke(
            "represent study people.csv --key site --images photos --function model.py:brightness "
            "--atoms 10 --k 3 --coordinates lon,lat --treatment w --outcomes y --covariates age "
            "--propensity 0.5 --num-trees 50 --other-seeds 1 --depth 1 --out study --json "
            f"--label-url {server.url} --label-model mock"
        )
    assert KEY not in result.output
    return folder / "study", json.loads(result.stdout)


@pytest.fixture(scope="module")
def parts(trial):
    embeddings = embed(Images(trial[0] / "photos"), brightness)
    return {"embeddings": embeddings, "dictionary": train_sae(embeddings, atoms=10, k=3, steps=600)}


def test_the_rule_splits_on_the_planted_atom_which_comes_back(trial, saved):
    study, people = grovr.load_study(saved[0]), trial[1]
    outcome, rows = study.results["outcomes"]["y"], study.rows["y"]
    (atom,) = [f["name"] for f in saved[1]["representation"]["findings"] if f["comes_back"]]
    for name in outcome["modifiers"]["certified"]:  # None is of another concept.
        assert people["lit"][study.inputs[name].to_numpy() > 1].mean() > 0.95
    assert atom in outcome["policy"]["rule"] and outcome["policy"]["verdict"] == "target"
    codes, lit = study.inputs[atom].to_numpy(), people["lit"].to_numpy()
    best = max(((codes > threshold) == lit).mean() for threshold in codes)
    assert (rows["action"] == lit).mean() > max(best - 0.02, 0.9)
    assert outcome["modifiers"]["settings"]["clusters"] == SITES


@pytest.mark.xfail(strict=True, reason="This dictionary cuts the concept in two, and both count.")
def test_one_concept_is_certified_once(saved):
    assert len(saved[1]["outcomes"]["y"]["modifiers"]["certified"]) == 1


def test_the_label_is_in_the_printed_study_the_rule_and_an_explanation(trial, saved, monkeypatch):
    monkeypatch.chdir(trial[0])
    given = "study people.csv --images photos --function model.py:brightness"
    explained = invoke(f"explain {given} --position 1").stdout
    study = grovr.load_study(saved[0])
    rule = grovr.load_rule(saved[0] / "rules" / "y.json")
    for said in (repr(study), repr(rule), rule.instruction(), explained):
        assert '(model-labelled "<b>top</b> row")' in " ".join(said.split())
    assert "comes back with 1 of 1 other seed" in " ".join(repr(study).split())


def test_the_rule_scores_raw_images_in_one_call(trial, saved, parts, monkeypatch, tmp_path):
    monkeypatch.chdir(trial[0])
    study, people = grovr.load_study(saved[0]), trial[1]
    rule, treated = study.rule("y"), list(study.rows["y"]["action"] == 1)
    applied = invoke("apply study people.csv --images photos --function model.py:brightness --json")
    assert [row["action"] == "treated" for row in json.loads(applied.stdout)] == treated
    by_site = rule.predict(Images("photos"), model=brightness)
    assert list(by_site[people["site"]] == "treated") == treated
    assert list(rule.predict(people, embeddings=parts["embeddings"]) == "treated") == treated
    with pytest.raises(InputError, match="give observations= or embeddings="):
        rule.predict(people)
    with pytest.raises(InputError, match="Give that model again"):
        rule.predict(people, observations="photos")
    with pytest.warns(GrovrWarning, match="Check that the model"):
        noise = np.random.default_rng(0).normal(size=parts["embeddings"].shape) * 1000
        rule.predict(people, embeddings=parts["embeddings"] * 0 - np.abs(noise))

    # Another study's rule has atoms of the same names, which this dictionary must not supply.
    other = shutil.copytree(saved[0], tmp_path / "copy") / "rules" / "y.json"
    content = json.loads(other.read_text())
    content["root"]["threshold"] += 0.1
    other.write_text(json.dumps(content))
    assert type(grovr.load_rule(other)) is grovr.PolicyTree


def test_what_is_passed_on_holds_no_record_place_or_key(trial, saved):
    folder, results = saved
    files = [file for file in folder.rglob("*") if file.is_file()]
    assert not [file for file in files if KEY.encode() in file.read_bytes()]
    shared = b"".join(f.read_bytes() for f in files if "private" not in f.relative_to(folder).parts)
    for secret in ["village", "Retold", str(trial[0]), *trial[1]["lon"].astype(str)[:50]]:
        assert secret.encode() not in shared
    section, page = results["representation"], (folder / "report.html").read_text()
    assert section["published"] == [] and section["atoms"][0]["sheet"] is None
    assert min(section["map"]["sites"]) >= 10 and (folder / "figures" / "map-1.png").exists()
    assert "&lt;b&gt;top&lt;/b&gt; row" in page and "Model-labelled" in page

    private = (folder / "private" / "report.html").read_text()
    assert "Retold record" in private and "holds row-level material" in private
    assert "no ids or records" in page and "no ids or records" not in private
    assert (folder / "private" / "atoms" / f"{section['atoms'][0]['name']}.png").exists()


def test_the_steps_reproduce_the_studys_assignments_for_new_rows(trial, saved, monkeypatch):
    monkeypatch.chdir(trial[0])
    atom = saved[1]["representation"]["atoms"][0]["name"]
    invoke("represent embed --images photos --function model.py:brightness --out e.parquet")
    invoke(
        f"represent encode study/private/dictionary.npz e.parquet --atoms {atom} "
        "--join people.csv --key site --out coded.csv"
    )
    study, coded = grovr.load_study(saved[0]), grovr.data.read_table("coded.csv")
    np.testing.assert_array_equal(coded[atom], study.inputs[atom])
    assert list(study.rule("y").predict(coded) == "treated") == list(study.rows["y"]["action"] == 1)


def test_a_modifier_of_the_held_out_rows_alone_is_discovered_but_not_in_the_rule(trial, parts):
    people, split = trial[1], QUICK | {"test_share": 0.5, "refits": 10}
    test = run_chain(people, key="site", **parts, **split).rows["y"]["test"].to_numpy()
    noise = np.random.default_rng(1).normal(size=len(people))
    only_there = people.assign(y=4 * people["w"] * people["lit"] * test + noise)
    study = run_chain(only_there, key="site", **parts, **split | {"depth": None})
    assert list(study.rows["y"]["test"]) == list(test)
    assert study.results["representation"]["discovery"]["y"]["certified"][0].startswith("atom_")
    outcome = study.results["outcomes"]["y"]
    assert outcome["modifiers"]["certified"] == [] and "atom" not in outcome["policy"]["rule"]
    plain = study.rule("y", unrecommended=True)
    assert plain.predict(people, embeddings=parts["embeddings"]).equals(plain.predict(people))


def test_texts_are_published_on_request_and_a_failed_label_loses_nothing(
    trial, parts, server, tmp_path
):
    people = trial[1].drop_duplicates("site").assign(w=lambda t: t["w"].where(np.arange(SITES) > 9))
    texts = np.where(people["lit"], "<script>flooded</script>", "dry")
    server.replies = [(404, {}, "no such model")] * 9
    with pytest.warns(GrovrWarning, match="left unlabelled.*no such model"):
        study = run_chain(
            people,
            observations=Texts(texts),
            embeddings=parts["embeddings"].loc[people["site"]].to_numpy(),
            dictionary=parts["dictionary"],
            labeller=Labeller(server.url, "mock"),
            coordinates=("lon", "lat"),
            publish=["examples", "sites"],
            out=tmp_path,
            **QUICK,
        )
    section, page = study.results["representation"], (tmp_path / "report.html").read_text()
    assert section["atoms"][0]["texts"]["most"] == ["<script>flooded</script>"] * 12
    assert section["map"]["longitude"] == list(people["lon"][10:])
    assert "&lt;script&gt;flooded" in page and not re.search("<script", page)
    assert "holds row-level material" in page


def test_faulty_input_is_refused_before_the_model_runs(trial, parts, tmp_path):
    folder, people = trial
    (tmp_path / "thesis.txt").touch()
    calls = []
    given = {"key": "site", "observations": Images(folder / "photos"), "model": calls.append}
    for data, change, message in [
        (people.replace("village007", "hamlet"), {}, "no image for 'hamlet'"),
        (people, {"outcomes": ["income"]}, "no column 'income'"),
        (people, {"coordinates": ("lat", "lon")}, "longitude first"),
        (people.assign(lat=300_000), {"coordinates": ("lon", "lat")}, "in degrees"),
        (people, {"rho": 2}, "rho"),
        (people, {"out": tmp_path}, "not empty"),
        (people, {"embeddings": parts["embeddings"]}, "or else embeddings"),
        (people, {"model": None, "embeddings": np.ones((SITES, 4))}, "have no ids"),
        (people, {"model": None, "embeddings": pd.DataFrame(np.ones((1200, 4)))}, "only numbered"),
        (people, {"observations": Texts(people["site"][people["lit"]])}, "only numbered"),
    ]:
        with pytest.raises(InputError, match=message):
            run_chain(data, **given | QUICK | change)
    assert not calls


def test_each_of_several_arms_has_its_own_findings(trial, parts):
    people, random = trial[1], np.random.default_rng(2)
    arm = random.choice(["none", "cash", "advice"], len(people))
    y = (arm == "cash") * np.where(people["lit"], 3, -1) + random.normal(size=len(people))
    options = QUICK | {"control": "none", "propensity": "equal", "overall": {"y": 1}}
    people = people.assign(w=arm, y=y, sex=random.choice(["f", "m"], len(people)))
    study = run_chain(people, key="site", protected=["sex"], **parts, **options)
    assert study.outcomes["y"]["fairness"] and not study.failures
    found = study.results["representation"]["findings"]
    assert {(f["outcome"], f["arm"]) for f in found} == {("y", "cash"), ("overall", "cash")}
    actions = study.rule("overall").predict(people, embeddings=parts["embeddings"])
    assert ((actions == "cash") == people["lit"]).mean() > 0.9
    assert "y, cash: NEXIS certifies atom_" in repr(study)


def test_clusters_that_cut_through_sites_are_warned_of(trial, parts):
    people = trial[1].assign(household=np.arange(len(trial[1])) // 2)
    with pytest.warns(GrovrWarning, match="span more than one cluster"):
        study = run_chain(people, key="site", cluster="household", **parts, **QUICK)
    assert "span more than one cluster" in study.results["warnings"][-1]


@pytest.mark.parametrize("sites", [3, 12, 80, 2000])
def test_a_shared_map_never_shows_fewer_than_ten_sites(sites):
    random = np.random.default_rng(sites)
    places = random.normal([-1, 9], 0.7, (sites, 2))
    places[0] = np.nan
    active = np.where(random.random(sites) < 0.2, np.nan, random.random(sites) < 0.3)
    drawn = site_map(places, {"atom": active}, exact=False)
    assert sum(drawn["sites"]) + drawn["left_out"] == sites
    cells = zip(drawn["longitude"], drawn["latitude"], drawn["layers"]["atom"], strict=True)
    for (x, y, share), count in zip(cells, drawn["sites"], strict=True):
        inside = active[(np.abs(places - [x, y]) < drawn["cell_degrees"] / 2).all(axis=1)]
        known = inside[~np.isnan(inside)]
        assert len(inside) == count >= 10
        assert share == pytest.approx(known.mean()) if len(known) >= 10 else np.isnan(share)


def test_an_interrupted_chain_resumes_and_another_model_does_not(trial, tmp_path, monkeypatch):
    monkeypatch.setattr("grovr.represent.source.BATCHES_SAVED", 2)
    monkeypatch.setattr("grovr.represent.training.MIN_STEPS", 200)
    seen, limit = [], 200

    def model(images):
        seen.extend(images)
        if len(seen) > limit:
            raise KeyboardInterrupt
        return brightness(images)

    def interrupt(*_, **__):
        raise KeyboardInterrupt

    given = {"key": "site", "observations": Images(trial[0] / "photos"), "atoms": 10, "k": 3}
    run = partial(run_chain, trial[1], model=model, out=tmp_path, **given, **QUICK)
    with pytest.raises(KeyboardInterrupt):
        run()
    seen, limit = [], SITES - 192 + 4  # The rest, and the few by which a function is known.
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr("grovr.represent.chain.run_design", interrupt)
        run()
    assert len(seen) == limit
    whole, seen, limit = run(model=brightness, out=None), [], 8
    monkeypatch.setattr("grovr.represent.source.train_sae", interrupt)
    assert run().results["outcomes"] == whole.results["outcomes"]
    assert not (tmp_path / "private" / "work").exists()
    assert run().results["outcomes"] == whole.results["outcomes"]
    with pytest.raises(InputError, match="holds a finished study"):
        run(model=lambda images: brightness(images) ** 2)
