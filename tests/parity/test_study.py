import gzip
import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.study import reproduce
from grovr_bridge import run_rscript

# Names with the characters that end a string, a name or a comment in R.
AWKWARD = 'cost "€" `a`\\ #1\n); écrit <- 1'
BLENDED = "Its nuisance estimates are read from private/"


def people(n=600):
    rng = np.random.default_rng(1)
    age, score = rng.normal(size=(2, n))
    w, region = rng.integers(2, size=n), rng.choice(["Māori", "east", 'o"west'], n)
    return pd.DataFrame(
        {
            "w": w,
            "age": np.where(rng.random(n) < 0.1, np.nan, age),
            "score": score,
            "region": region,
            "school": rng.integers(60, size=n),
            "weight": rng.uniform(0.5, 2, n) * (np.arange(n) % 3 > 0),
            "price": rng.uniform(0, 0.5, n),
            AWKWARD: -w * (2 * (age > 0) + 2 * (region == "Māori")) + rng.normal(size=n),
            "ill": np.where(
                rng.random(n) < 0.1, np.nan, 1 + (rng.random(n) < 0.2 + 0.5 * w * (score > 0))
            ),
        }
    )


def run(out, outcomes=("ill",), **options):
    settings = {"covariates": ["age", "score", "region"], "num_trees": 100, "refits": 10}
    settings |= {"policy_outcomes": outcomes, "progress": False} | options
    return grovr.run_study(people(), treatment="w", outcomes=outcomes, out=out, **settings)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("parity") / "a study"
    options = {"cluster": "school", "weight": "weight", "cost": {AWKWARD: "price"}, "depth": 2}
    options |= {"min_node_size": 45}  # It binds, so it matters whether weightless rows count.
    run(folder, (AWKWARD, "ill"), lower_is_better=[AWKWARD], engine="native", **options)
    return folder


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def failing(found):
    return {check.name for check in found.checks if not check.passed}


def test_plain_r_recomputes_effects_evalues_rules_and_values(original):
    done = CliRunner().invoke(main, ["parity", str(original), "--json"])
    found = json.loads(done.stdout)
    parts = ["ATE", "arm means", "E-values", "shares treated", "values of the rule"]
    parts.append("rule against policytree's best")
    expected = {f"{outcome}: {part}": True for outcome in (AWKWARD, "ill") for part in parts}
    expected[f"{AWKWARD}: balance"] = True
    assert {check["name"]: check["passed"] for check in found["checks"]} == expected
    results = grovr.load_study(original).results
    every_figure = sum(len(reproduce.reported(results, name)) for name in results["outcomes"])
    assert sum(check["values"] for check in found["checks"]) == every_figure
    assert done.exit_code == 0
    assert [BLENDED in note for note in found["notes"]] == [True, True]


def test_the_script_runs_alone_and_names_stay_text(original):
    printed = run_rscript(original / "reproduce.R", cwd=original)
    assert printed.count("policytree's best training reward") == 2
    assert "`a`\\\\ #1\\n); " in printed
    assert (original / "reproduce.R").read_text().isascii()


def test_one_changed_input_fails_that_outcome_alone(folder):
    file = folder / "private/r/1-values.f64.gz"
    values = np.frombuffer(gzip.decompress(file.read_bytes())).copy()
    values[1] += 1e-6
    file.write_bytes(gzip.compress(values.tobytes()))
    found = failing(grovr.check_study(folder))
    assert f"{AWKWARD}: ATE" in found
    assert not any(name.startswith("ill") for name in found)


def test_edited_figures_and_rules_fail(folder):
    results = json.loads((folder / "results.json").read_bytes())
    results["outcomes"]["ill"]["evalue"]["limit"] += 1e-6
    results["outcomes"]["ill"]["sd"] = 1e30  # Which would otherwise excuse any difference.
    results["outcomes"][AWKWARD]["policy"]["tree"]["root"] = {"action": 1}
    (folder / "results.json").write_text(json.dumps(results))
    expected = {"ill: E-values", f"{AWKWARD}: shares treated", f"{AWKWARD}: values of the rule"}
    assert failing(grovr.check_study(folder)) == expected | {"ill: ATE"}


def test_another_script_is_named_and_not_run_and_the_figures_still_check(folder):
    marker = folder / "ran"
    with (folder / "reproduce.R").open("a") as script:
        script.write(f'file.create("{marker}")\n')
    done = CliRunner().invoke(main, ["parity", str(folder)])
    assert (done.exit_code, marker.exists()) == (0, False)
    assert "It was not run or checked" in done.stdout
    assert "Parity holds: 13 of 13" in done.stdout
    with pytest.warns(grovr.GrovrWarning, match="has changed since grovr wrote it"):
        grovr.load_study(folder).save(folder)
    assert "file.create" not in (folder / "reproduce.R").read_text()


def test_text_where_a_number_belongs_stays_text(original):
    results = grovr.load_study(original).results
    results["spec"]["seed"] = "1); stop()"
    assert 'seed = "1); stop()"' in reproduce.script(results)


def test_a_slow_search_is_checked_on_a_stated_subsample(tmp_path, monkeypatch):
    monkeypatch.setattr(reproduce, "POLICYTREE_SECONDS", 0.01)
    options = {"cluster": "school", "equalize_cluster_weights": True, "propensity": 0.5}
    run(tmp_path, depth=2, policy_covariates=["region", "price", "score"], **options)
    found = grovr.check_study(tmp_path)
    rows = int(found.checks[-1].name.split()[-2])
    assert found.passed
    assert 50 <= rows < 250
    assert f"searched {rows} evenly spaced" in found.notes[-1]


def test_a_capped_rule_is_valued_and_said_not_to_be_searched(tmp_path):
    run(tmp_path, max_share=0.3, modifiers="nexis")
    found = grovr.check_study(tmp_path)
    assert found.passed
    assert found.checks[-1].name == "ill: values of the rule"
    assert "cannot cap" in found.notes[-1]


def test_a_study_in_format_1_is_still_recomputed(tmp_path):
    archive = Path(__file__).parents[1] / "study/study-format-1.tar.gz"
    shutil.unpack_archive(archive, tmp_path, filter="data")
    (folder,) = (file.parent for file in tmp_path.rglob("results.json"))
    found = grovr.check_study(folder)
    assert found.passed
    assert any(check.name.endswith("values of the rule") for check in found.checks)


def test_a_study_without_its_rows_is_refused(folder):
    shutil.rmtree(folder / "private")
    with pytest.raises(grovr.InputError, match="private"):
        grovr.check_study(folder)
