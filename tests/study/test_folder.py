import json
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import grovr
from grovr.cli.main import main
from grovr.study import folder, workers
from study.trials import arguments, run, trial

THREE = ["targeted", "constant", "null"]


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    out = tmp_path_factory.mktemp("saved") / "study"
    return run(trial(400), outcomes=THREE, out=out), out


@pytest.fixture
def analysed(monkeypatch):
    """The outcomes that get analysed from here on."""
    names, analyse = [], workers.analyse

    def counted(design, name, *rest):
        names.append(name)
        return analyse(design, name, *rest)

    monkeypatch.setattr(workers, "analyse", counted)
    return names


def test_a_saved_study_opens_whole(saved):
    study, out = saved
    opened = grovr.load_study(out)
    assert opened.results == study.results
    assert opened.private_files == study.private_files
    pd.testing.assert_frame_equal(opened.inputs, trial(400)[opened.inputs.columns])
    assert grovr.load_rule(out / "rules" / "targeted.json") == study.rule("targeted")


def test_rows_stay_in_the_private_folder_and_the_rest_can_be_passed_on(saved, tmp_path):
    study, out = saved
    assert (out / "private").stat().st_mode & 0o777 == 0o700
    shutil.copytree(out, tmp_path / "study")
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    tracked = subprocess.check_output(["git", "ls-files", "-o", "--exclude-standard"], cwd=tmp_path)
    assert b"results.json" in tracked
    assert b"private" not in tracked
    shutil.rmtree(tmp_path / "study" / "private")
    passed_on = grovr.load_study(tmp_path / "study")
    assert passed_on.results == study.results
    with pytest.raises(grovr.InputError, match="no row data"):
        _ = passed_on.rows


def test_a_format_1_study_still_opens(tmp_path):
    shutil.unpack_archive(
        Path(__file__).with_name("study-format-1.tar.gz"), tmp_path, filter="data"
    )
    study = grovr.load_study(tmp_path)
    assert study.to_frame()["verdict"].tolist()[:2] == ["target", "treat_all"]
    treated = study.rule("targeted").predict(study.inputs) == "treated"
    assert treated.tolist() == study.rows["targeted"]["action"].astype(bool).tolist()
    study.save(tmp_path / "again")
    assert "targeted" in (tmp_path / "again" / "report.html").read_text()


def test_a_newer_format_is_refused(tmp_path):
    (tmp_path / "results.json").write_text('{"format": 3}')
    with pytest.raises(grovr.InputError, match="Upgrade grovr"):
        grovr.load_study(tmp_path)


def test_a_finished_study_is_returned_or_kept_but_replaced_only_when_asked(
    saved, tmp_path, analysed
):
    study, out = saved[0], shutil.copytree(saved[1], tmp_path / "study")
    (out / "figures" / "mine.txt").write_text("mine")
    assert run(trial(400), outcomes=THREE, out=out).results == study.results
    with pytest.raises(grovr.InputError, match="finished study"):
        run(trial(400), outcomes=["null"], out=out)
    assert not analysed
    run(trial(400), outcomes=["null"], out=out, overwrite=True)
    assert list(grovr.load_study(out).outcomes) == ["null"]
    assert not list(out.rglob("*targeted*"))
    assert (out / "figures" / "mine.txt").read_text() == "mine"


def test_a_folder_that_is_not_ours_is_left_alone(saved, tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(grovr.InputError, match="grovr did not make it"):
        saved[0].save(tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]


def test_a_folders_list_of_files_cannot_reach_outside_it(tmp_path):
    (tmp_path / "study").mkdir()
    listed = ["../outside.txt", str(tmp_path / "outside.txt"), "rules/y.json"]
    (tmp_path / "study" / ".grovr").write_text(json.dumps({"format": 1, "files": listed}))
    assert folder.written_files(tmp_path / "study") == {"rules/y.json"}


def test_two_runs_cannot_share_a_folder(tmp_path):
    with (
        folder.claim_folder(tmp_path, "first", overwrite=False),
        pytest.raises(grovr.InputError, match="Another run"),
    ):
        run(trial(400), out=tmp_path, overwrite=True)


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_resumes_to_the_same_numbers(saved, tmp_path, analysed, stop, code):
    trial(400).to_csv(tmp_path / "trial.csv", index=False)
    command = arguments(tmp_path / "trial.csv", tmp_path / "out", ",".join(THREE))
    with subprocess.Popen(
        [sys.executable, "-m", "grovr", *command],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as running:
        while running.poll() is None and not list(tmp_path.glob("out/private/work/*/[!.]*.json")):
            time.sleep(0.01)
        running.send_signal(stop)
    assert running.returncode == code
    assert not (tmp_path / "out" / "results.json").exists()
    assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 0
    assert "targeted" not in analysed
    assert grovr.load_study(tmp_path / "out").outcomes == saved[0].outcomes
    assert not (tmp_path / "out" / "private" / "work").exists()


def test_a_full_disk_loses_nothing_and_stale_work_is_not_reused(saved, tmp_path, analysed):
    import resource

    def stopped_by_the_disk(frame, **options):
        # Writes past this size fail as on a full disk: after the outcomes, in the report.
        limits = resource.getrlimit(resource.RLIMIT_FSIZE)
        resource.setrlimit(resource.RLIMIT_FSIZE, (45_000, limits[1]))
        try:
            with pytest.raises(OSError, match="too large"):
                run(frame, out=tmp_path, **options)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        assert not (tmp_path / "results.json").exists()

    frame = trial(400)
    stopped_by_the_disk(frame, outcomes=THREE)
    changed = frame.assign(x2=frame.x2.mask(frame.index == 0, 9))
    stopped_by_the_disk(changed, outcomes=THREE)
    assert analysed == THREE * 2
    assert run(frame, outcomes=THREE, out=tmp_path).results == saved[0].results
    assert analysed == THREE * 2


def test_the_codes_behind_a_labelled_weight_are_part_of_the_fingerprint(tmp_path):
    from grovr.study.checks import prepare
    from study.trials import COLUMNS

    def fingerprint(heavy):
        frame = trial(100).assign(weight=np.tile([1, heavy], 50))
        frame.to_stata(tmp_path / "t.dta", value_labels={"weight": {1: "light", heavy: "heavy"}})
        table = grovr.data.read_table(tmp_path / "t.dta")
        return prepare(table, grovr.StudySpec(**COLUMNS, weight="weight")).fingerprint({})

    assert fingerprint(2) == fingerprint(2) != fingerprint(5)


def test_finishing_one_study_keeps_the_unfinished_work_of_another(tmp_path):
    with folder.claim_folder(tmp_path, "long", overwrite=False) as unfinished:
        unfinished.save_outcome("y", {"n": 1}, b"rows")
    run(trial(100), outcomes=["null"], out=tmp_path)
    assert unfinished.saved_outcome("y") == ({"n": 1}, b"rows")


def test_settings_and_versions_are_part_of_the_fingerprint():
    from grovr.study.checks import prepare
    from study.trials import COLUMNS

    def fingerprint(versions, **options):
        return prepare(trial(100), grovr.StudySpec(**COLUMNS, **options)).fingerprint(versions)

    old, new = {"grf": "2.6.1"}, {"grf": "2.7.0"}
    assert fingerprint(old) == fingerprint(old)
    assert len({fingerprint(old), fingerprint(new), fingerprint(old, seed=2)}) == 3


def test_one_failed_outcome_spares_the_others_and_the_family_size(tmp_path, analysed):
    frame = trial(400)
    # Where this outcome is observed, x2 gives the treatment away.
    frame["doomed"] = frame["null"].where(frame.x2 * (2 * frame.w - 1) > 0.3)
    frame.to_csv(tmp_path / "trial.csv", index=False)
    command = arguments(tmp_path / "trial.csv", tmp_path / "out", "doomed,null")
    for _ in range(2):
        assert CliRunner().invoke(main, command, catch_exceptions=False).exit_code == 1
    results = grovr.load_study(tmp_path / "out").results
    assert list(results["outcomes"]) == ["null"]
    assert "rows that can be compared" in results["failures"]["doomed"]
    assert (results["family_size"], results["adjusted_level"]) == (2, 0.975)
    assert analysed == ["doomed", "null", "doomed"]
