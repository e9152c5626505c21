"""A forest described by the names of a table's columns, as the commands describe one."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arms import control_position
from grovr.core.arrays import Bools, Floats
from grovr.core.columns import find, listing, select
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.levels import distinct_levels, level_name
from grovr.core.options import EQUAL, columns_in
from grovr.data.arms import Arms, ByArm, known_chances
from grovr.data.roles import Usable, usable_rows
from grovr.forests.kinds import GROWERS

MULTI_ARM = "multi_arm_causal"
MANY_OUTCOMES = (MULTI_ARM, "lm", "multi_regression")
PLAIN_OPTIONS = ("treated", "control", "horizon", "num_trees", "seed", "engine")
# A forest's argument → the option that supplies it.
SUPPLIED_BY = {
    **{"X": "covariates", "Y": "outcome", "W": "treatment", "Z": "instrument", "D": "event"},
    **{"clusters": "cluster", "sample_weights": "weight", "w_hat": "propensity"},
    **{name: name.replace("_", "-") for name in PLAIN_OPTIONS},
    "executor": "workers or --scheduler",
}


@dataclass(frozen=True)
class Prepared:
    """The usable rows of a table, and a forest's arguments from them."""

    model: "Model"
    kind: str
    frame: pd.DataFrame
    columns: dict[str, Any]
    options: dict[str, Any]
    arms: Arms | None

    def take(self, rows: Bools) -> "Prepared":
        columns = {name: values[rows] for name, values in self.columns.items()}
        arms = self.arms and replace(self.arms, codes=self.arms.codes[rows])
        return replace(self, frame=self.frame[rows], columns=columns, arms=arms)

    @property
    def complete(self) -> Bools:
        """The rows whose outcome is known."""
        measured = [self.columns[role] for role in ("Y", "D") if role in self.columns]
        return np.asarray(pd.concat(measured, axis=1).notna().all(axis=1))

    def known_before(self, name: str) -> pd.Series:
        """A column to allocate or group by, which neither treatment nor outcome can be."""
        column = find(self.frame, name)
        if any(column in pd.DataFrame(self.columns.get(role)) for role in "YWD"):
            raise InputError(f"{column!r} is not known before treatment. Choose a column that is.")
        return self.frame[column]

    def grow(self, **options: Any) -> Any:
        grower, given = GROWERS[f"{self.kind}_forest"], self.columns | self.options | options
        unused = given.keys() - inspect.signature(grower).parameters
        if "engine" in unused and given["engine"] != "native":  # R grows this kind anyway.
            unused.remove("engine")
            del given["engine"]
        for name in unused:
            flag = SUPPLIED_BY.get(name, f"set {name}")
            raise InputError(f"A {self.kind} forest has no use for --{flag}.")
        return grower(**given)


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
    propensity: ByArm | None = None
    num_trees: int | None = None
    seed: int = 1
    engine: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    # Only for scores that are fitted as a study's are.
    strata: str | None = None
    before: str | None = None
    nuisance: str = "blend"
    complete_cases: bool = False

    @property
    def names(self) -> list[str]:
        """Every column, or pattern, that the model reads."""
        single = [self.instrument, self.event, self.cluster, self.weight, self.strata, self.before]
        chances = [] if self.propensity == EQUAL else columns_in(self.propensity)
        named = [*self.outcome, *self.covariates, *self.treatment, *chances]
        return [*named, *filter(None, single)]

    def prepare(
        self, frame: pd.DataFrame, ids: Sequence[str] = (), *, enrolled: bool = False
    ) -> Prepared:
        """Check the roles, and leave out, with a warning, the rows that the forest cannot use.

        With `enrolled`, rows stay that lack only their outcome, and the control must be certain.
        """
        if both := set(select(frame, ids)) & set(select(frame, replace(self, cluster=None).names)):
            raise InputError(f"--id columns are read as text, but the forest uses {min(both)!r}.")
        kind, roles = self.kind or self._implied_kind(), self._roles(frame)
        options = {n: getattr(self, n) for n in PLAIN_OPTIONS if getattr(self, n) is not None}
        self._check_arguments(kind, [*roles, *options, *["w_hat"] * (self.propensity is not None)])
        several = {"X", *"Y" * (kind in MANY_OUTCOMES), *"W" * (kind == "lm")}
        if extra := [role for role, names in roles.items() if names[1:] and role not in several]:
            raise InputError(f"A {kind} forest takes one column as --{SUPPLIED_BY[extra[0]]}.")
        usable = self._usable(frame, kind, roles, enrolled)
        usable.warn()
        frame, arms = usable.frame, usable.arms
        columns: Json = {role: frame[n if role in several else n[0]] for role, n in roles.items()}
        if arms is not None:
            kind = MULTI_ARM if kind == "causal" and len(arms.labels) > 2 else kind
            codes = pd.Categorical.from_codes(arms.codes, pd.Index(arms.labels))
            given = codes if kind == MULTI_ARM else arms.codes
            columns["W"] = pd.Series(given, frame.index, name=roles["W"][0])
            options = {name: x for name, x in options.items() if name not in ("treated", "control")}
        if self.propensity is not None:
            columns["w_hat"] = self._w_hat(frame, kind, arms)
        return Prepared(self, kind, frame, columns, {**options, **self.settings}, arms)

    def _implied_kind(self) -> str:
        if self.event is not None:
            return "causal_survival" if self.treatment else "survival"
        if self.instrument is not None:
            return "instrumental"
        return "causal" if self.treatment else "regression"

    def _roles(self, frame: pd.DataFrame) -> dict[str, list[str]]:
        lists = {"X": self.covariates, "Y": self.outcome, "W": self.treatment}
        single = {"Z": self.instrument, "D": self.event}
        single |= {"clusters": self.cluster, "sample_weights": self.weight}
        roles = {role: select(frame, names) for role, names in lists.items() if names}
        roles |= {role: [find(frame, name)] for role, name in single.items() if name is not None}
        modelled = [name for role in "YWZD" for name in roles.get(role, ())]
        if clashing := [n for n in modelled if n in roles.get("X", ()) or modelled.count(n) > 1]:
            raise InputError(
                f"{listing(dict.fromkeys(clashing))} cannot play two roles. Covariates must be "
                "measured before treatment, so name fewer or narrow the pattern."
            )
        return roles

    def _check_arguments(self, kind: str, given: list[str]) -> None:
        taken = inspect.signature(GROWERS[f"{kind}_forest"]).parameters
        for name in given:
            # Several arms are chosen before the forest sees them.
            if name not in (*taken, "engine") and (kind, name) != (MULTI_ARM, "treated"):
                raise InputError(f"A {kind} forest has no use for --{SUPPLIED_BY[name]}.")
        for name, parameter in taken.items():
            if parameter.default is parameter.empty and name not in given:
                raise InputError(f"A {kind} forest needs --{SUPPLIED_BY[name]}.")
        free = [n for n in taken if n not in given and (n == "w_hat" or n not in SUPPLIED_BY)]
        if unknown := [name for name in self.settings if name not in free]:
            raise InputError(f"--set cannot take {listing(unknown)}. It takes {', '.join(free)}.")

    def _usable(
        self, frame: pd.DataFrame, kind: str, roles: dict[str, list[str]], enrolled: bool
    ) -> Usable:
        needed = [name for role in ("WZ" if enrolled else "YWZD") for name in roles.get(role, ())]
        if "W" not in roles or kind == "lm" or self.continuous:
            return usable_rows(frame, needed=needed)
        column, control = roles["W"][0], self.control
        levels = [level_name(level) for level in distinct_levels(frame[column])[1]]
        if kind == MULTI_ARM:
            chosen = self.treated is not None or "+" in (control or "")
            if not (enrolled or chosen or self.propensity is not None):
                return usable_rows(frame, needed=needed)  # As in R, any number of levels.
            if control is None and len(levels) > 1:
                control = levels[control_position(levels) if enrolled else 0]
        elif len(levels) > 2 and control is None:
            # grf would take arms numbered 0 to 3 for a dose.
            raise InputError(
                f"Treatment column {column!r} has {len(levels):,} values. Name the untreated one "
                "with --control: every other is then an arm, unless --treated chooses some. Where "
                "a command offers them, --kind multi_arm_causal compares them all with the first, "
                "and --continuous declares a dose."
            )
        several = kind == MULTI_ARM or (self.kind is None and (kind == "causal" or enrolled))
        arms: Json = {"treatment": column, "treated": self.treated, "control": control}
        return usable_rows(frame, needed=needed, several=several and "Z" not in roles, **arms)

    def _w_hat(self, frame: pd.DataFrame, kind: str, arms: Arms | None) -> pd.DataFrame | pd.Series:
        given = self.propensity
        if isinstance(given, str) and given != EQUAL and kind != MULTI_ARM:
            return frame[find(frame, given)]  # The overlap effect allows chances of 0 and 1.
        if arms is None and isinstance(given, float):
            return pd.Series(given, frame.index)
        if arms is None or given is None:
            raise InputError("A dose has no arms. Give --propensity its mean, or a column of them.")
        chances: Floats = known_chances(arms, given, frame)
        table = pd.DataFrame(chances, frame.index, list(arms.labels))
        return table if kind == MULTI_ARM else table.iloc[:, 1]
