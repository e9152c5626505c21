"""A finished study: its results, and its way to and from a folder."""

import copy
import hashlib
import io
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from grovr.core.columns import find
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, plain, to_json, write_atomically, write_json
from grovr.core.result import Result
from grovr.rules.tree import PolicyTree
from grovr.study.folder import PRIVATE, RESULTS, STUDY, StudyFolder, claim_folder, written_files
from grovr.study.results import OutcomeResult

if TYPE_CHECKING:
    from matplotlib.axes import Axes

INPUTS = "inputs.parquet"


@dataclass(frozen=True, repr=False, eq=False)
class Study(Result):
    """Outcome-wide effects, and a rule for each outcome that earned one.

    `results` is the content of results.json, and holds nothing about single rows. Those are in
    `inputs` and `rows`, which a folder passed on without its private part lacks.
    """

    results: Json
    private_files: Mapping[str, bytes] = field(default_factory=dict)

    @property
    def outcomes(self) -> dict[str, OutcomeResult]:
        return {k: OutcomeResult(copy.deepcopy(v)) for k, v in self.results["outcomes"].items()}

    @property
    def failures(self) -> dict[str, str]:
        """Why each outcome that failed did so."""
        return dict(self.results["failures"])

    @property
    def inputs(self) -> pd.DataFrame:
        """The columns and rows that the study used."""
        return self._private_table(INPUTS)

    @property
    def rows(self) -> dict[str, pd.DataFrame]:
        """For each outcome, its rows' scores and assignments, on the data's own index."""
        index, names = self.inputs.index, self.results["spec"]["outcomes"]
        tables = {
            name: self._private_table(rows_file(names.index(name)))
            for name in self.results["outcomes"]
        }
        return {name: table.set_axis(index[table["position"]]) for name, table in tables.items()}

    def _private_table(self, name: str) -> pd.DataFrame:
        if name not in self.private_files:
            raise InputError(f"This study came without {PRIVATE}/{name}, so it has no row data.")
        return pd.read_parquet(io.BytesIO(self.private_files[name]))

    def rule(self, outcome: str) -> PolicyTree:
        """An outcome's rule. Read its verdict before you allocate by it."""
        name = find(self.results["spec"]["outcomes"], outcome)
        figures = self.results["outcomes"].get(name)
        if figures is None or figures["policy"] is None:
            reason = self.failures[name] if figures is None else figures["no_policy"]
            raise InputError(f"There is no rule for {name!r}. {reason}")
        return PolicyTree.from_dict(figures["policy"]["tree"])

    def to_frame(self) -> pd.DataFrame:
        """A row for each outcome: its effect, E-values, verdict and rule."""
        rows = {
            name: {
                "n": figures["n"],
                **figures["ate"],
                **{f"evalue_{part}": figures["evalue"][part] for part in ("point", "limit")},
                **{
                    key: (figures["policy"] or {}).get(key)
                    for key in ("verdict", "depth", "share_treated", "rule")
                },
            }
            for name, figures in self.results["outcomes"].items()
        }
        return pd.DataFrame.from_dict(rows, "index").rename_axis("outcome")

    def __repr__(self) -> str:
        from grovr.report import summary

        return summary(self.results)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """The forest plot."""
        from grovr.report import plot_effects

        return plot_effects(self.results, ax=ax)

    def with_section(
        self, key: str, content: Json, private_files: Mapping[str, bytes] | None = None
    ) -> "Study":
        """This study with one more part in its results, and any files about single rows."""
        marked = to_json([self.results["fingerprint"], key, content]).encode()
        added = {key: plain(content), "fingerprint": hashlib.sha256(marked).hexdigest()[:20]}
        files = {**self.private_files, **(private_files or {})}
        return replace(self, results=self.results | added, private_files=files)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write the results, report, rules and private files.

        Another finished study, or a folder that grovr did not make, needs `overwrite`.
        """
        with claim_folder(folder, self.results["fingerprint"], overwrite=overwrite) as claimed:
            publish(self, claimed)


def rows_file(position: int) -> str:
    return f"rows/{position + 1:02}.parquet"


def publish(study: Study, folder: StudyFolder) -> None:
    from grovr.report import write_report
    from grovr.study.reproduce import script

    # After a failure, the finished outcomes stay ready for the next try.
    with folder.publishing(keep_work=bool(study.failures)) as staged:
        files = {f"{PRIVATE}/{name}": content for name, content in study.private_files.items()}
        for name, content in (files | {"reproduce.R": script(study.results).encode()}).items():
            with write_atomically(staged / name) as partial:
                partial.write_bytes(content)
        for name, figures in study.results["outcomes"].items():
            if policy := figures["policy"]:
                rule = policy["tree"] | {"outcome": name, "verdict": policy["verdict"]}
                write_json(rule, staged / "rules" / Path(policy["rule_file"]).name)
        write_report(study.results, staged)
        write_json(study.results, staged / RESULTS)


def load_study(folder: PathLike) -> Study:
    """Open a saved study. Nothing in the folder is run, and R is not needed."""
    path = Path(folder)
    results = STUDY.read(path / RESULTS)
    fingerprint = results.get("fingerprint")
    if not ({"spec", "outcomes", "failures"} <= set(results) and str(fingerprint).isalnum()):
        raise InputError(f"'{path / RESULTS}' does not hold a whole study.")
    private = [Path(name) for name in written_files(path) if Path(name).parts[0] == PRIVATE]
    return Study(
        results,
        {
            name.relative_to(PRIVATE).as_posix(): (path / name).read_bytes()
            for name in sorted(private)
            if os.access(path / name, os.R_OK)
        },
    )
