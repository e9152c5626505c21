"""A finished study: its results, and its way to and from a folder."""

import copy
import io
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd

from grovr.core.columns import find, listing
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, write_atomically, write_json
from grovr.core.levels import find_level
from grovr.core.result import Result
from grovr.rules.tree import PolicyTree, rule_from, study_rule
from grovr.study.folder import PRIVATE, RESULTS, STUDY, StudyFolder, claim_folder, private_files
from grovr.study.reproduce import script
from grovr.study.results import OutcomeResult, ruled
from grovr.study.spec import OVERALL

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from grovr.display.table import Table
    from grovr.forests.compact import CompactForest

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
        index, numbered = self.inputs.index, ruled(self.results).items()
        tables = {name: self._private_table(rows_file(n - 1)) for name, (n, _) in numbered}
        return {name: table.set_axis(index[table["position"]]) for name, table in tables.items()}

    def _private_table(self, name: str) -> pd.DataFrame:
        if name not in self.private_files:
            raise InputError(f"This study came without {PRIVATE}/{name}, so it has no row data.")
        return pd.read_parquet(io.BytesIO(self.private_files[name]))

    @property
    def overall(self) -> OutcomeResult | None:
        """The results for the weighted sum of outcomes, if the study has one."""
        return OutcomeResult(copy.deepcopy(found)) if (found := self.results.get(OVERALL)) else None

    def _named(self, outcome: str) -> tuple[str, int, Json]:
        finished = ruled(self.results)
        name = find([*finished, *self.failures], outcome)
        if name in self.failures:
            raise InputError(f"The analysis of {name!r} failed. {self.failures[name]}")
        return name, *finished[name]

    def rule(self, outcome: str, *, unrecommended: bool = False) -> PolicyTree:
        """The rule that the study recommends for an outcome, or for "overall".

        With `unrecommended` it is the best tree that was found, whatever the verdict.
        """
        name, _, figures = self._named(outcome)
        if figures["policy"] is None:
            raise InputError(f"There is no rule for {name!r}. {figures['no_policy']}")
        return rule_from(_saved_rule(name, figures["policy"]), unrecommended=unrecommended)

    def forest(self, outcome: str, arm: str | None = None) -> "CompactForest":
        """The forest that predicts new people's effects, of a study run with `keep_forests`."""
        from grovr.forests.compact import CompactForest

        name, number, _ = self._named(outcome)
        arms = list(self.results["data"]["arms"])[1:]
        chosen = 0 if arm is None and len(arms) == 1 else find_level(arms, arm)
        if chosen is None:
            raise InputError(f"Each arm has a forest: give arm= as one of {listing(arms)}.")
        if (file := forest_file(number - 1, chosen + 1)) not in self.private_files:
            raise InputError(
                f"There is no forest for {name!r} in {PRIVATE}/. A study keeps those that it "
                "grows natively when it is run with keep_forests=True."
            )
        return CompactForest.from_bytes(self.private_files[file], file)

    def to_frame(self) -> pd.DataFrame:
        """A row for each outcome, or outcome and arm: its effect, E-values, verdict and rule."""
        rows = {}
        for name, (_, figures) in ruled(self.results).items():
            policy = figures["policy"] or {}
            decided = {
                key: policy.get(key) for key in ("verdict", "depth", "share_treated", "rule")
            }
            decided["recommendation"] = policy.get("recommendation")
            for arm, own in figures.get("by_arm", {"treated": figures}).items():
                evalues = {f"evalue_{part}": own["evalue"][part] for part in ("point", "limit")}
                rows[name, arm] = {"n": figures["n"], **own["ate"], **evalues, **decided}
        table = pd.DataFrame.from_dict(rows, "index").rename_axis(["outcome", "arm"])
        return table.droplevel("arm") if len(self.results["data"]["arms"]) == 2 else table

    def table(self, name: str) -> "Table":
        """A table for a paper, such as "baseline", "effects", "subgroups", "rule" or "fairness"."""
        from grovr.report import table

        return table(self.results, name)

    def __repr__(self) -> str:
        from grovr.report import summary

        return summary(self.results)

    def _repr_html_(self) -> str:
        from grovr.report.notebook import notebook_html

        return notebook_html(self.results)

    def plot(
        self,
        outcome: "str | Axes | None" = None,
        figure: str | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """The forest plot, or one outcome's rule. `figure` names any other of the report's."""
        from grovr.report import plot

        if not isinstance(outcome, str | None):
            outcome, ax = None, outcome
        return plot(self.results, outcome and self._named(outcome)[0], figure, ax)

    def save(self, folder: PathLike, *, overwrite: bool = False) -> None:
        """Write the results, report, rules and private files.

        Another finished study, or a folder that grovr did not make, needs `overwrite`.
        """
        with claim_folder(folder, self.results["fingerprint"], overwrite=overwrite) as claimed:
            publish(self, claimed)


def _saved_rule(name: str, policy: Json) -> Json:
    # A study in format 1 saved its best tree, whatever the verdict.
    return study_rule(
        name, policy["verdict"], policy.get("recommended", policy["tree"]), policy["tree"]
    )


def rows_file(position: int) -> str:
    return f"rows/{position + 1:02}.parquet"


def forest_file(position: int, arm: int) -> str:
    return f"forests/{position + 1:02}-{arm}.npz"


def publish(study: Study, folder: StudyFolder) -> None:
    from grovr.report import write_report

    # After a failure, the finished outcomes stay ready for the next try.
    with folder.publishing(keep_work=bool(study.failures)) as staged:
        files = {f"{PRIVATE}/{name}": content for name, content in study.private_files.items()}
        for name, content in (files | {"reproduce.R": script(study.results).encode()}).items():
            with write_atomically(staged / name) as partial:
                partial.write_bytes(content)
        for name, (_, figures) in ruled(study.results).items():
            if policy := figures["policy"]:
                file = staged / "rules" / Path(policy["rule_file"]).name
                write_json(_saved_rule(name, policy), file)
        write_report(study.results, staged)
        write_json(study.results, staged / RESULTS)


def load_study(folder: PathLike) -> Study:
    """Open a saved study. Nothing in the folder is run, and R is not needed."""
    path = Path(folder)
    results = STUDY.read(path / RESULTS)
    fingerprint = results.get("fingerprint")
    if not ({"spec", "outcomes", "failures"} <= set(results) and str(fingerprint).isalnum()):
        raise InputError(f"'{path / RESULTS}' does not hold a whole study.")
    return Study(results, private_files(path))
