"""A study's folder loses nothing of the user's, and mends what is its own."""

import json
import shutil
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.study import run as running
from study.trials import arguments, run, trial

pytestmark = pytest.mark.filterwarnings("ignore:.*has changed since grovr wrote it")


def shell(*words):
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    home = tmp_path_factory.mktemp("finished")
    trial(300).to_csv(home / "trial.csv", index=False)
    assert shell(*arguments(home / "trial.csv", home / "study")).exit_code == 0
    return home


@pytest.fixture
def data(finished):
    return finished / "trial.csv"


@pytest.fixture
def study(finished, tmp_path):
    return shutil.copytree(finished / "study", tmp_path / "study")


@pytest.mark.parametrize("name", ["report.html", "tables/effects.csv"])
def test_a_report_stops_at_a_file_that_is_not_grovrs(study, tmp_path, name):
    paper = tmp_path / "paper"
    (paper / "tables").mkdir(parents=True)
    shutil.copy(study / "results.json", paper)
    (paper / name).write_text("mine")
    before, done = contents(paper), shell("report", paper)
    assert done.exit_code == 2 and name in done.stderr
    assert contents(paper) == before


def test_a_report_keeps_the_users_edits_to_its_own_files(study):
    (study / "tables" / "effects.csv").write_text("my notes")
    assert shell("report", study).exit_code == 0
    assert [file.read_text() for file in (study / "private" / "edited").iterdir()] == ["my notes"]
    assert "targeted" in (study / "tables" / "effects.csv").read_text()


@pytest.mark.parametrize("name", ["private/inputs.parquet", "tables/effects.csv"])
def test_a_study_does_not_replace_its_input(study, data, name):
    if name.endswith(".csv"):
        shutil.copy(data, study / name)
    before, done = contents(study), shell(*arguments(study / name, study), "--overwrite")
    assert done.exit_code == 2 and "its own input" in done.stderr
    with pytest.raises(grovr.InputError, match="its own input"):
        run(grovr.data.read_table(study / name), out=study, overwrite=True)
    assert contents(study) == before


def test_a_copy_without_its_dot_files_keeps_no_stale_rule_and_all_the_users(study, data):
    for hidden in list(study.rglob(".*")):
        hidden.unlink()
    mine = {"rules/mine.json": b"{}", "figures/mine.png": b"", "trial.csv": data.read_bytes()}
    for name, content in mine.items():
        (study / name).write_bytes(content)
    assert shell(*arguments(study / "trial.csv", study, "null"), "--overwrite").exit_code == 0
    assert not list(study.rglob("*targeted*"))
    assert mine.items() <= contents(study).items()


@pytest.mark.parametrize(
    ("deleted", "emptied"),
    [
        (["report.html", "rules/targeted.json"], ["reproduce.R"]),
        (["private/inputs.parquet"], ["results.json"]),
    ],
)
def test_running_again_restores_what_was_deleted_or_emptied(study, data, deleted, emptied):
    before = contents(study)
    for name in deleted:
        (study / name).unlink()
    for name in emptied:
        (study / name).write_bytes(b"")
    assert shell(*arguments(data, study)).exit_code == 0
    after = contents(study)
    assert after.keys() == before.keys()
    assert all(after[name] == before[name] for name in [*deleted, *emptied])


def test_a_damaged_checkpoint_is_worked_out_again(tmp_path, monkeypatch):
    def stopped(study, folder):
        raise KeyboardInterrupt

    options = {"outcomes": ["targeted", "constant", "null"], "depth": 1}
    whole = run(trial(200), **options)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(running, "publish", stopped)
        run(trial(200), out=tmp_path, **options)
    first, second, third = sorted(tmp_path.glob("private/work/*/*.json"))
    first.write_bytes(first.read_bytes()[:100])
    second.with_suffix(".parquet").write_bytes(b"")
    altered = json.loads(third.read_text())
    altered["figures"]["ate"]["estimate"] = 99
    third.write_text(json.dumps(altered))
    monkeypatch.setattr("grovr.report.write_report", lambda *_: None)
    run(trial(200), out=tmp_path, **options)
    opened = grovr.load_study(tmp_path)
    assert (opened.results, opened.private_files) == (whole.results, whole.private_files)


def test_a_dry_run_builds_no_matrix(tmp_path):
    rows, rng = 20_000, np.random.default_rng(0)
    frame = pd.DataFrame({f"x{i}": rng.integers(0, 1000, rows) for i in range(4)})
    frame = frame.assign(w=np.arange(rows) % 2, y=rng.normal(size=rows), z=rng.normal(size=rows))
    frame.to_parquet(tmp_path / "wide.parquet")
    roles = "--treatment w --outcomes y --covariates x* --categorical x* --before y=z --dry-run"
    tracemalloc.start()
    try:
        assert shell("study", tmp_path / "wide.parquet", *roles.split()).exit_code == 0
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < rows * 4000 * 8 / 10


@pytest.mark.parametrize(
    "command",
    [
        "apply {rule} {data}",
        "audit {data} --rule {rule} --scores null,constant --control null --protected group",
        "nexis {data} --treatment w --outcome targeted --candidates x1,region",
    ],
)
def test_a_file_of_people_or_small_groups_is_its_owners_alone(finished, data, tmp_path, command):
    words = command.format(rule=finished / "study", data=data).split()
    (tmp_path / "out.csv").touch(mode=0o644)
    assert shell(*words, "--out", tmp_path / "out.csv").exit_code == 0
    assert (tmp_path / "out.csv").stat().st_mode & 0o777 == 0o600
