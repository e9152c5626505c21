"""The outcome of comparing grovr's numbers with plain R's."""

import math
from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd

from grovr.core.arrays import VectorLike
from grovr.core.files import Json, plain
from grovr.core.result import Result


@dataclass(frozen=True)
class Check:
    """The largest absolute difference among `values` numbers."""

    name: str
    values: int
    difference: float
    tolerance: float

    @classmethod
    def of(cls, name: str, ours: VectorLike, theirs: VectorLike, tolerance: float) -> "Check":
        """No numbers, unequal counts and NaN on either side all fail."""
        ours, theirs = np.asarray(ours, dtype=float), np.asarray(theirs, dtype=float)
        comparable = ours.size and ours.shape == theirs.shape
        difference = float(np.abs(ours - theirs).max()) if comparable else math.nan
        return cls(name, ours.size, difference, tolerance)

    @property
    def passed(self) -> bool:
        return self.difference <= self.tolerance


@dataclass(frozen=True, repr=False)
class Parity(Result):
    """Each check. `notes` say what was checked in part or not at all."""

    checks: tuple[Check, ...]
    versions: dict[str, str | None]
    notes: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        return bool(self.checks) and all(c.passed for c in self.checks)

    def to_dict(self) -> Json:
        checks = [asdict(check) | {"passed": check.passed} for check in self.checks]
        content: Json = plain({"passed": self.passed, **asdict(self), "checks": checks})
        return content

    def to_frame(self) -> pd.DataFrame:
        rows = [asdict(check) | {"passed": check.passed} for check in self.checks]
        return pd.DataFrame(rows).set_index("name").rename_axis(None)

    def _heading(self) -> str:
        agreeing = sum(check.passed for check in self.checks)
        versions = ", ".join(f"{name} {v}" for name, v in self.versions.items() if v)
        verdict = "Parity holds" if self.passed else "PARITY FAILS"
        summary = f"{verdict}: {agreeing} of {len(self.checks)} checks agree with {versions}."
        return "\n".join([*self.notes, summary])

    def __repr__(self) -> str:
        table = self.to_frame().rename(columns={"difference": "largest difference", "passed": ""})
        table[""] = table[""].map({True: "ok", False: "MISMATCH"})
        return f"{table.to_string(float_format='{:.2g}'.format)}\n\n{self._heading()}"
