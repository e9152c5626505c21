"""A study's folder: who may write to it, what survives a crash, and what gets replaced."""

import hashlib
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock

from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, to_json, write_atomically, write_json
from grovr.core.formats import Format
from grovr.study.ownership import (
    MANIFEST,
    SIGNATURES,
    is_intact,
    listed_files,
    manifest,
    own_files,
    refuse_others_files,
    replace_files,
)
from grovr.study.ownership import PRIVATE as PRIVATE
from grovr.study.ownership import RESULTS as RESULTS

STUDY, CHECKPOINT = Format("study", 2), Format("outcome", 2)


def written_files(folder: Path) -> set[str]:
    """The files that grovr wrote in a folder."""
    return set(own_files(folder))


def private_files(folder: Path) -> dict[str, bytes]:
    """Those of a study's private files that are there to be read, by their names in private/."""
    names = sorted(name for name in own_files(folder) if name.startswith(f"{PRIVATE}/"))
    readable = (name for name in names if os.access(folder / name, os.R_OK))
    return {name.removeprefix(f"{PRIVATE}/"): (folder / name).read_bytes() for name in readable}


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
        content = {"format": CHECKPOINT.number, "figures": figures, "seal": _seal(figures, rows)}
        write_json(content, stem.with_suffix(".json"))

    def saved_outcome(self, outcome: str) -> tuple[Json, bytes] | None:
        """An outcome's checkpoint, unless it is absent or damaged and must be worked out again."""
        stem = self._checkpoint(outcome)
        try:
            saved = CHECKPOINT.read(stem.with_suffix(".json"))
            figures, rows = saved["figures"], stem.with_suffix(".parquet").read_bytes()
        except (InputError, KeyError, OSError):
            return None
        return (figures, rows) if saved.get("seal") == _seal(figures, rows) else None

    def is_finished(self) -> bool:
        """Whether this study's results and private files are all there, undamaged."""
        private = {n: d for n, d in own_files(self.path).items() if n.startswith(f"{PRIVATE}/")}
        intact = bool(private) and all(is_intact(self.path / n, d) for n, d in private.items())
        with suppress(InputError):
            return intact and STUDY.read(self.path / RESULTS).get("fingerprint") == self.fingerprint
        return False

    def lacks_files(self) -> bool:
        """Whether any file was deleted or emptied, or the list that would tell is gone."""
        listed = listed_files(self.path)
        shared = [self.path / name for name in listed if not name.startswith(f"{PRIVATE}/")]
        return RESULTS not in listed or not all(p.is_file() and p.stat().st_size for p in shared)

    @contextmanager
    def publishing(self, *, keep_work: bool) -> Iterator[Path]:
        """Yield an empty folder whose files then take the place of the study's."""
        staged = self._work / "staged"
        shutil.rmtree(staged, ignore_errors=True)
        staged.mkdir(parents=True)
        yield staged
        replace_files(staged, self.path, whole=True, fingerprint=self.fingerprint)
        shutil.rmtree(staged if keep_work else self._work)
        if not any(self._work.parent.iterdir()):
            self._work.parent.rmdir()


def _seal(figures: Json, rows: bytes) -> str:
    return hashlib.sha256(to_json(figures).encode() + rows).hexdigest()


def check_folder(
    folder: PathLike,
    *,
    overwrite: bool,
    fingerprint: str | None = None,
    inputs: Iterable[PathLike] = (),
) -> None:
    """Refuse a folder unless it is new, ours and unfinished, this very study's, or given up.

    Even then, neither the study's `inputs` nor anyone else's files may be in the way.
    """
    path = Path(folder)
    if path.is_file():
        raise InputError(f"'{path}' is a file. A study is written to a folder.")
    if not path.exists():
        return
    own = own_files(path)
    for source in filter(os.path.isfile, inputs):
        if any((path / name).is_file() and (path / name).samefile(source) for name in own):
            raise InputError(
                f"The study would replace its own input, '{source}'. Copy that file out of "
                f"'{path}', or choose another folder."
            )
    if not overwrite:
        _refuse_another_study(path, fingerprint, has_results=RESULTS in own)
    refuse_others_files(path, [RESULTS, *SIGNATURES], own)


def _refuse_another_study(path: Path, fingerprint: str | None, *, has_results: bool) -> None:
    advice = "Choose another folder, or pass overwrite=True."
    if not has_results and not (path / MANIFEST).exists() and any(path.iterdir()):
        raise InputError(f"'{path}' is not empty, and grovr did not make it. {advice}")
    if not (path / RESULTS).exists():
        return
    try:
        found = STUDY.read(path / RESULTS).get("fingerprint")
    except InputError:
        if (found := manifest(path).get("fingerprint")) is None:
            raise
    if found != fingerprint:
        raise InputError(
            f"'{path}' holds a finished study with other data, settings or versions. {advice}"
        )


@contextmanager
def claim_folder(
    folder: PathLike, fingerprint: str, *, overwrite: bool, inputs: Iterable[PathLike] = ()
) -> Iterator[StudyFolder]:
    """Check a folder and lock it against other runs."""
    check_folder(folder, overwrite=overwrite, fingerprint=fingerprint, inputs=inputs)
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
        with suppress(FileExistsError), (private / ".gitignore").open("x") as ignored:
            ignored.write("*\n")
        yield StudyFolder(path, fingerprint)
