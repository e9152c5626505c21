"""A forest described by the names of a table's columns, as the commands describe one."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import pandas as pd

from grovr.core.arrays import Bools
from grovr.core.columns import find, listing, select
from grovr.core.errors import InputError
from grovr.core.levels import distinct_levels
from grovr.data.roles import usable_rows
from grovr.forests.kinds import GROWERS

MANY_OUTCOMES = ("multi_arm_causal", "lm", "multi_regression")
# A forest's argument → the option that supplies it.
SUPPLIED_BY = {
    **{"X": "covariates", "Y": "outcome", "W": "treatment", "Z": "instrument", "D": "event"},
    **{"clusters": "cluster", "sample_weights": "weight", "w_hat": "propensity"},
    **{name: name for name in ("treated", "control", "horizon", "num_trees", "seed")},
}


@dataclass(frozen=True)
class Prepared:
    """The usable rows of a table, and a forest's arguments from them."""

    kind: str
    frame: pd.DataFrame
    columns: dict[str, Any]
    options: dict[str, Any]

    def take(self, rows: Bools) -> "Prepared":
        columns = {name: values[rows] for name, values in self.columns.items()}
        return replace(self, frame=self.frame[rows], columns=columns)

    def known_before(self, name: str) -> pd.Series:
        """A column to allocate or group by, which neither treatment nor outcome can be."""
        column = find(self.frame, name)
        if any(column in pd.DataFrame(self.columns.get(role)) for role in "YWD"):
            raise InputError(f"{column!r} is not known before treatment. Choose a column that is.")
        return self.frame[column]

    def grow(self, **options: Any) -> Any:
        return GROWERS[f"{self.kind}_forest"](**self.columns, **self.options | options)


@dataclass(frozen=True, kw_only=True)
class Model:
    """Each role's columns. Without a `kind`, the roles that are given decide it."""

    outcome: Sequence[str] = ()
    covariates: Sequence[str] = ()
    treatment: Sequence[str] = ()
    kind: str | None = None
    treated: str | None = None
    control: str | None = None
    continuous: bool = False
    instrument: str | None = None
    event: str | None = None
    horizon: float | None = None
    cluster: str | None = None
    weight: str | None = None
    propensity: float | str | None = None
    num_trees: int | None = None
    seed: int = 1
    settings: Mapping[str, Any] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        """Every column, or pattern, that the model reads."""
        single = [self.instrument, self.event, self.cluster, self.weight, self.propensity]
        named = [*self.outcome, *self.covariates, *self.treatment, *single]
        return [name for name in named if isinstance(name, str)]

    def prepare(self, frame: pd.DataFrame, ids: Sequence[str] = ()) -> Prepared:
        """Check the roles, and leave out, with a warning, the rows that the forest cannot use."""
        if both := set(select(frame, ids)) & set(select(frame, replace(self, cluster=None).names)):
            raise InputError(f"--id columns are read as text, but the forest uses {min(both)!r}.")
        kind = self.kind or self._implied_kind()
        roles = {
            "X": select(frame, self.covariates),
            "Y": select(frame, self.outcome),
            "W": select(frame, self.treatment),
        }
        single = {"Z": self.instrument, "D": self.event, "w_hat": self.propensity}
        single |= {"clusters": self.cluster, "sample_weights": self.weight}
        roles |= {role: [find(frame, n)] for role, n in single.items() if isinstance(n, str)}
        roles = {role: names for role, names in roles.items() if names}
        plain = ("treated", "control", "horizon", "num_trees", "seed")
        options = {name: getattr(self, name) for name in plain if getattr(self, name) is not None}
        if isinstance(self.propensity, float):
            options["w_hat"] = self.propensity
        self._check_arguments(kind, [*roles, *options])
        modelled = [name for role in "YWZD" for name in roles.get(role, ())]
        if clashing := [n for n in modelled if n in roles["X"] or modelled.count(n) > 1]:
            raise InputError(
                f"{listing(dict.fromkeys(clashing))} cannot play two roles. Covariates must be "
                "measured before treatment, so name fewer or narrow the pattern."
            )
        several = {"X", *"Y" * (kind in MANY_OUTCOMES), *"W" * (kind == "lm")}
        if extra := [role for role, names in roles.items() if names[1:] and role not in several]:
            raise InputError(f"A {kind} forest takes one column as --{SUPPLIED_BY[extra[0]]}.")
        two_arms = "W" in roles and kind not in ("multi_arm_causal", "lm") and not self.continuous
        frame = self._usable(frame, modelled, roles["W"][0] if two_arms else None)
        columns = {role: frame[n if role in several else n[0]] for role, n in roles.items()}
        return Prepared(kind, frame, columns, {**options, **self.settings})

    def _implied_kind(self) -> str:
        if self.event is not None:
            return "causal_survival" if self.treatment else "survival"
        if self.instrument is not None:
            return "instrumental"
        return "causal" if self.treatment else "regression"

    def _check_arguments(self, kind: str, given: list[str]) -> None:
        taken = inspect.signature(GROWERS[f"{kind}_forest"]).parameters
        for name in given:
            if name not in taken:
                raise InputError(f"A {kind} forest has no use for --{SUPPLIED_BY[name]}.")
        for name, parameter in taken.items():
            if parameter.default is parameter.empty and name not in given:
                raise InputError(f"A {kind} forest needs --{SUPPLIED_BY[name]}.")
        # --propensity has no form for one chance for each arm, so w_hat can also be set.
        free = [n for n in taken if n not in given and (n == "w_hat" or n not in SUPPLIED_BY)]
        if unknown := [name for name in self.settings if name not in free]:
            raise InputError(f"--set cannot take {listing(unknown)}. It takes {', '.join(free)}.")

    def _usable(self, frame: pd.DataFrame, needed: list[str], arm: str | None) -> pd.DataFrame:
        named = self.treated is not None or self.control is not None
        if arm and not named and (levels := len(distinct_levels(frame[arm])[1])) > 2:
            # grf would take arms numbered 0 to 3 for a dose.
            raise InputError(
                f"Treatment column {arm!r} has {levels:,} values. Choose two with --treated and "
                "--control. Where a command offers them, --kind multi_arm_causal compares them "
                "all, and --continuous declares a dose."
            )
        usable = usable_rows(
            frame, treatment=arm, treated=self.treated, control=self.control, needed=needed
        )
        usable.warn()
        return usable.frame
