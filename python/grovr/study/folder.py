"""A study's folder: who may write to it, what survives a crash, and what gets replaced."""

import hashlib
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import filelock

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically, write_json
from grovr.core.formats import Format

RESULTS, MANIFEST, PRIVATE = "results.json", ".grovr", "private"
STUDY, FILE_LIST, CHECKPOINT = Format("study", 1), Format("list of files", 1), Format("outcome", 1)


def written_files(folder: Path) -> set[str]:
    """The files that grovr wrote in a folder. The list may have come from anyone."""
    root, manifest = folder.resolve(), folder / MANIFEST
    if not manifest.exists() or not manifest.stat().st_size:
        return set()
    listed = FILE_LIST.read(manifest).get("files", [])
    return {name for name in listed if root / name == (root / name).resolve() and name[0] != "/"}


@dataclass(frozen=True)
class StudyFolder:
    """A folder that this process alone writes to, for the study with this fingerprint.

    Work in progress is kept under the fingerprint, so other data or settings can neither reuse
    nor destroy it, and a finished study stays whole until its successor is ready.
    """

    path: Path
    fingerprint: str

    @property
    def _work(self) -> Path:
        return self.path / PRIVATE / "work" / self.fingerprint

    def _checkpoint(self, outcome: str) -> Path:
        return self._work / hashlib.sha256(outcome.encode()).hexdigest()[:16]

    def save_outcome(self, outcome: str, figures: Json, rows: bytes) -> None:
        stem = self._checkpoint(outcome)
        with write_atomically(stem.with_suffix(".parquet")) as partial:
            partial.write_bytes(rows)
        write_json({"format": CHECKPOINT.number, "figures": figures}, stem.with_suffix(".json"))

    def saved_outcome(self, outcome: str) -> tuple[Json, bytes] | None:
        stem = self._checkpoint(outcome)
        if not stem.with_suffix(".json").exists():
            return None
        figures = CHECKPOINT.read(stem.with_suffix(".json"))["figures"]
        return figures, stem.with_suffix(".parquet").read_bytes()

    @contextmanager
    def publishing(self, *, keep_work: bool) -> Iterator[Path]:
        """Yield an empty folder whose files then take the place of the study's."""
        staged = self._work / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        yield staged
        new = {str(file.relative_to(staged)) for file in staged.rglob("*") if file.is_file()}
        old = written_files(self.path)
        self._record(old | new)
        (self.path / RESULTS).unlink(missing_ok=True)
        for name in old - new:
            (self.path / name).unlink(missing_ok=True)
        for name in sorted(new, key=lambda name: name == RESULTS):
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).replace(self.path / name)
        self._record(new)
        shutil.rmtree(staged if keep_work else self._work)
        if not any(self._work.parent.iterdir()):
            self._work.parent.rmdir()

    def _record(self, names: set[str]) -> None:
        write_json({"format": FILE_LIST.number, "files": sorted(names)}, self.path / MANIFEST)


def check_folder(folder: PathLike, *, overwrite: bool, fingerprint: str | None = None) -> None:
    """Refuse a folder unless it is new, ours and unfinished, this very study's, or given up."""
    path = Path(folder)
    if path.is_file():
        raise InputError(f"'{path}' is a file. A study is written to a folder.")
    if overwrite or not path.exists():
        return
    advice = "Choose another folder, or pass overwrite=True."
    if not (path / MANIFEST).exists() and any(path.iterdir()):
        raise InputError(f"'{path}' is not empty, and grovr did not make it. {advice}")
    finished = (path / RESULTS).exists()
    if finished and STUDY.read(path / RESULTS).get("fingerprint") != fingerprint:
        raise InputError(
            f"'{path}' holds a finished study with other data, settings or versions. {advice}"
        )


@contextmanager
def claim_folder(folder: PathLike, fingerprint: str, *, overwrite: bool) -> Iterator[StudyFolder]:
    """Check a folder and lock it against other runs."""
    check_folder(folder, overwrite=overwrite, fingerprint=fingerprint)
    path = Path(folder).absolute()
    path.mkdir(parents=True, exist_ok=True)
    (path / MANIFEST).touch()
    private = path / PRIVATE
    private.mkdir(mode=0o700, exist_ok=True)
    private.chmod(0o700)
    try:
        lock = filelock.FileLock(private / "lock").acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"Another run is writing to '{path}'. Wait, or choose another.") from None
    with lock:
        # Again, since another run may have finished in between.
        check_folder(folder, overwrite=overwrite, fingerprint=fingerprint)
        (private / ".gitignore").write_text("*\n")
        yield StudyFolder(path, fingerprint)
