"""Plant small groups, rare levels and unused names in a study, and try to get them back."""

import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from fairness.subtraction import smallest_recoverable
from grovr.cli.main import main
from grovr.core.overlap import _histogram
from grovr.data.groups import group_labels
from grovr.study import workers
from study.trials import QUICK, run, trial

ROWS = 600
SECRETS = ("lighthouse", "zoroastrian", "atlantis", "hivstatus", "hushfolder", "1234567", "person-")
ROLES = (
    "--treatment w --outcomes y,days --event days=died --horizon 6 --modifiers nexis"
    " --covariates age,job,region,income,windfall,score --protected faith,region"
    " --subgroups faith,age,job --policy-covariates age,job,region,income,score"
    " --categorical hivstatus --missing hivstatus=unknown --policy-outcomes days"
    " --num-trees 50 --refits 20"
)


def planted():
    rng = np.random.default_rng(0)

    def levels(**sizes):
        column = np.repeat(list(sizes), list(sizes.values()))
        return rng.permutation(np.r_[column, [column[0]] * (ROWS - len(column))])

    people = pd.DataFrame(
        {
            "id": [f"person-{i}" for i in range(ROWS)],
            "job": levels(clerk=300, driver=200, nurse=13, lighthouse=1),
            "faith": levels(none=300, christian=150, muslim=60, zoroastrian=3),
            "region": levels(north=300, south=250, atlantis=2),
            "hivstatus": levels(negative=500, unknown=5),
            # The bands part at 40 or over, and the rule at over 39. Four people lie between.
            "age": rng.permutation(np.r_[[39.5] * 4, np.resize([25, 32, 36, 39], 146), 41:491]),
            "income": rng.lognormal(10, 0.5, ROWS),
            "windfall": np.r_[1234567.0, 250.0, 75.0, np.zeros(ROWS - 3)],
            "score": np.r_[[np.nan] * 4, rng.normal(size=ROWS - 4)],
        }
    )
    people["age"] = people.age.where(people.age <= 40, 41 + people.age % 30)
    people["w"] = (rng.random(ROWS) < 1 / (1 + np.exp(-people.score.fillna(0)))) * 1
    people["y"] = people.w * np.where(people.age > 39, 3, -3) + rng.normal(size=ROWS)
    life, leaves = rng.exponential(4 + 4 * people.w), rng.uniform(2, 14, ROWS)
    return people.assign(days=np.minimum(life, leaves), died=(life <= leaves) * 1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    home = tmp_path_factory.mktemp("hushfolder")
    planted().to_csv(home / "people.csv", index=False)
    command = ["study", str(home / "people.csv"), *ROLES.split(), "--out", str(home / "study")]
    done = CliRunner().invoke(main, command, catch_exceptions=False)
    assert done.exit_code == 0, done.stderr
    return home / "study"


@pytest.fixture(scope="module")
def results(folder):
    return json.loads((folder / "results.json").read_text())


def shared_contents(folder):
    for path in folder.rglob("*"):
        if path.is_file() and "private" not in path.relative_to(folder).parts:
            yield path.name, path.name.encode() + path.read_bytes()
            if zipfile.is_zipfile(path):
                with zipfile.ZipFile(io.BytesIO(path.read_bytes())) as archive:
                    yield from ((path.name, archive.read(part)) for part in archive.namelist())


def under(content, wanted):
    """Every value that stands under this key, however deep."""
    parts = content.items() if isinstance(content, dict) else enumerate(content)
    for key, value in parts:
        yield from [value] * (key == wanted)
        if isinstance(value, dict | list):
            yield from under(value, wanted)


def numbers_in(content):
    for value in content.values() if isinstance(content, dict) else content:
        if isinstance(value, dict | list):
            yield from numbers_in(value)
        elif isinstance(value, float):
            yield value


def test_no_shared_file_names_a_rare_level_an_unused_column_or_a_path(folder):
    contents = list(shared_contents(folder))
    assert {"results.json", "report.html", "reproduce.R", "y.json"} <= dict(contents).keys()
    # The number is one person's windfall, and must be told from the digits of an estimate.
    words = [*SECRETS[:5], " 1234567", ",1234567", "1,234,567", "1.23457e", SECRETS[6]]
    assert not {(name, w) for name, text in contents for w in words if w.encode() in text.lower()}
    assert b"lighthouse" in grovr.load_study(folder).inputs.to_csv().encode()


def test_no_count_is_from_one_to_nine(results):
    counts = [n for n in under(results, "n") if n is not None]
    for histogram in under(results, "histogram"):
        counts += histogram["control"] + histogram["treated"]
    for at_risk in under(results, "at_risk"):
        counts += list(-np.diff([n for n in at_risk[1:] if n is not None]))
    for panel in results["outcomes"]["y"]["partition"]:
        counts.append(panel["left_out"])
    arms = results["data"]["arm_rows"]
    for row in (row for row in results["baseline"] if row["kind"] == "share"):
        counts += [
            round(abs(share - row["arms"][arm]["mean"]) * n)
            for arm, n in arms.items()
            for share in (0, 1)
        ]
    assert len(counts) > 400 and not [n for n in counts if 0 < n < 10]
    assert "4 missing" not in json.dumps(results)


def test_no_figure_is_one_persons_value(folder, results):
    study, published = grovr.load_study(folder), np.array(list(numbers_in(results)))
    own = study.rows["y"][["propensity", "control", "treated", "effect"]].to_numpy().ravel()
    own = np.r_[own, study.inputs[["income", "y", "days"]].to_numpy().ravel()]
    assert not set(own.round(10)) & set(published.round(10))
    # Three people had a windfall, so an arm's mean times its size would be one or two of theirs.
    assert "windfall" not in under([results["baseline"], results["balance"]], "covariate")


def test_a_level_with_a_handful_in_one_arm_is_pooled_but_its_imbalance_is_told(results):
    for table in ("baseline", "balance"):
        jobs = [row["level"] for row in results[table] if row["covariate"] == "job"]
        assert jobs == ["clerk (and a few others)", "driver (and rarer levels)"]
    frame = trial(1000)
    frame["ill"] = (frame.w == 0) & (frame.index < 300) | (frame.index < 6)
    found = run(frame, outcomes=["null"], covariates=["x1", "ill"]).results
    shares = frame.ill.groupby(frame.w).agg(["mean", "var"])
    exact = shares["mean"].diff()[1] / np.sqrt(shares["var"].mean())
    assert [row["covariate"] for row in found["baseline"]] == ["x1"]
    assert found["balance"][1]["before"] == round(exact, 1) != exact


def published_sums(study, figures):
    """Whose scores each published effect is the mean of, each shown to be so."""
    people, rows = study.inputs, study.rows["y"]
    scores, leaves = (rows.treated - rows.control).to_numpy(), study.rule("y").leaves(people)

    def members(column, label):
        groups = group_labels(people[column]).astype(str)
        few = groups.map(groups.value_counts()) < 10
        named = groups == label.removesuffix(" (and a few others)")
        return (named | (few & label.endswith(("others)", "groups)")))).to_numpy()

    claims = [(np.full(ROWS, True), figures["ate"])]
    claims += [((leaves == x["leaf"]).to_numpy(), x["effect"]) for x in figures["policy"]["leaves"]]
    for column, found in figures["subgroups"].items():
        claims += [(members(column, label), effect) for label, effect in found["groups"].items()]
    for attribute in figures["fairness"]["attributes"]:
        for group in attribute["groups"]:
            parts = zip(attribute["columns"], group["group"].split(" × "), strict=True)
            claims.append((np.all([members(*part) for part in parts], axis=0), group["benefit"]))
    for modifier in figures["modifiers"]["modifiers"]:
        cut = float(modifier["inside"]["condition"].removeprefix("above "))
        claims.append(((people[modifier["name"]] > cut).to_numpy(), modifier["inside"]))
    claims = [(who, x["estimate"]) for who, x in claims if x["estimate"] is not None]
    exact = [abs(scores[who].mean() - estimate) < 1e-9 for who, estimate in claims]
    return np.array([who * 1.0 for who, _ in claims]), np.array(exact)


def test_no_subtraction_across_the_tables_leaves_under_ten_peoples_scores(folder, results):
    figures = results["outcomes"]["y"]
    sums, exact = published_sums(grovr.load_study(folder), figures)
    assert exact.sum() >= 12 and smallest_recoverable(sums[exact]) >= 10
    side = figures["modifiers"]["modifiers"][-1]["inside"]
    assert not exact[-1] and side["ci_low"] < 3 < side["ci_high"] and side["n"] % 10 == 0
    # Had the bands of age been whole, the leaves less they would have been the four who are 39½.
    assert smallest_recoverable(sums) == 4
    young = figures["subgroups"]["age"]["groups"]["under 40"]
    assert 131 <= young["n"] <= 140 and young["ci_low"] < -3 < young["ci_high"]


def test_every_table_pools_a_column_in_the_same_way(results):
    figures, pooled = results["outcomes"]["y"], "none (and a few others)"
    audited = {g["group"]: g["n"] for g in figures["fairness"]["attributes"][0]["groups"]}
    assert audited == {"christian": 150, "muslim": 60, pooled: 390}
    assert {k: g["n"] for k, g in figures["subgroups"]["faith"]["groups"].items()} == audited
    assert [row["level"] for row in results["baseline"] if row["covariate"] == "region"] == [
        "south"
    ]


def test_a_study_too_small_for_any_subgroup_shows_none(tmp_path):
    frame = trial(32).assign(w=np.arange(32) % 2)
    frame["side"] = frame.w
    study = run(frame, outcomes=["null"], subgroups=["side", "site"], propensity=0.5, out=tmp_path)
    assert all(len(found["groups"]) <= 2 for found in study.outcomes["null"]["subgroups"].values())
    assert list(study.outcomes["null"]["subgroups"]["side"]["groups"]) == ["(smaller groups)"]


def test_reading_options_are_recorded_for_the_columns_in_use():
    frame = trial(100).assign(secret=7)
    frame.loc[0, "x2"] = -99
    declared = grovr.data.declare(frame, missing=["x2=-99", "secret=7"], numeric=["x*", "secret"])
    reading = run(declared, outcomes=["null"]).results["reading"]
    assert reading == {"missing": ["x2=-99"], "numeric": ["x1", "x2"]}


def test_another_librarys_error_is_told_to_the_owner_alone(monkeypatch):
    analyse = workers.analyse

    def failing(design, name, *rest):
        return float("Ada Lovelace") if name == "constant" else analyse(design, name, *rest)

    monkeypatch.setattr(workers, "analyse", failing)
    with pytest.warns(grovr.GrovrWarning, match="Ada Lovelace"):
        study = run(trial(100), outcomes=["null", "constant"], **QUICK)
    assert study.failures == {"constant": "ValueError was raised."}


@pytest.mark.parametrize("rows", [10, 25, 300, 5000])
def test_a_histogram_keeps_everyone_and_its_tails_in_bins_of_ten(rows):
    values, edges = np.random.default_rng(rows).beta(2, 5, rows), np.linspace(0, 1, 41)
    counts = _histogram(values, edges)
    assert counts.sum() == rows and counts[counts > 0].min() >= 10
    assert np.abs(np.cumsum(counts - np.histogram(values, edges)[0])).max() < 20
