"""Everything that is decided about a study before its data are looked at."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, plain
from grovr.core.options import Chance, Help, Names, Number
from grovr.policy.settings import PolicySettings

type Cost = Number | str

MAX_OUTCOMES = 1000


@dataclass(frozen=True, kw_only=True)
class StudySpec(PolicySettings):
    """A study's columns and settings. Lists of columns may hold patterns such as `t0_*`."""

    treatment: Annotated[str, Help("Who was treated.", "COL")]
    outcomes: Annotated[Names, Help("The prespecified outcomes.")]
    covariates: Annotated[Names, Help("Pre-treatment columns, by name or 'pattern*'.")]
    treated: Annotated[Any, Help("The treated level, unless 1, true or yes.", "LEVEL")] = None
    control: Annotated[Any, Help("The control level, when there are more.", "LEVEL")] = None
    keep: Annotated[Mapping[str, Any], Help("Use only these rows.", "COL=LEVEL,…")] = field(
        default_factory=dict
    )
    cluster: Annotated[str | None, Help("Ids of units sampled or assigned together.", "COL")] = None
    weight: Annotated[str | None, Help("Sample weights.", "COL")] = None
    equalize_cluster_weights: Annotated[bool, Help("Count each cluster once.")] = False
    propensity: Annotated[Chance | str | None, Help("The known chance of treatment.", "P|COL")] = (
        None
    )
    lower_is_better: Annotated[Names, Help("Outcomes that treatment should reduce.")] = ()
    cost: Annotated[
        Cost | Mapping[str, Cost],
        Help("Of treating one row, in the outcome's units; or OUTCOME=C,… for each.", "C|COL"),
    ] = 0.0
    protected: Annotated[Names, Help("Attributes to audit on and not to split on.")] = ()
    gap_between: Annotated[Names, Help("The attributes whose gap is capped; by default all.")] = ()
    current: Annotated[str | None, Help("Today's allocation, for the audit.", "COL")] = None
    policy_outcomes: Annotated[Names, Help("Give these a rule whatever their effect.")] = ()
    policy_covariates: Annotated[Names, Help("The columns that a rule may split on.")] = ()
    categorical: Annotated[Names, Help("Columns that are categories, whatever they hold.")] = ()
    modifiers: Annotated[Literal["nexis"] | None, Help("Split only on what NEXIS certifies.")] = (
        None
    )
    num_trees: Annotated[int, Meta(ge=50, le=1_000_000), Help("Trees in each forest.")] = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("treatment", "outcomes", "covariates"):
            if not getattr(self, name):
                raise InputError(f"A study needs {name}: give {name}=.")
        object.__setattr__(self, "keep", {k: _levels(v, k) for k, v in self.keep.items()})
        for name in ("treated", "control"):
            object.__setattr__(self, name, _level(getattr(self, name)))
        check_number("The number of outcomes", len(self.outcomes), 1, MAX_OUTCOMES)
        if self.max_gap is not None and not self.protected:
            raise InputError("max_gap caps the gap between protected groups: give protected=.")
        if self.equalize_cluster_weights and (self.cluster is None or self.weight is not None):
            raise InputError("equalize_cluster_weights needs a cluster column, and no weights.")

    @property
    def costs(self) -> list[Cost]:
        return list(self.cost.values()) if isinstance(self.cost, Mapping) else [self.cost]

    def cost_of(self, outcome: str) -> Cost:
        return self.cost.get(outcome, 0.0) if isinstance(self.cost, Mapping) else self.cost

    @property
    def columns(self) -> list[str]:
        """Every column, or pattern, that the study reads."""
        single = [self.treatment, self.cluster, self.weight, self.propensity, self.current]
        lists = [*self.outcomes, *self.covariates, *self.policy_covariates, *self.protected]
        named = [*single, *lists, *self.costs, *self.keep]
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))

    @property
    def adjusted_level(self) -> float:
        return 1 - self.alpha / len(self.outcomes)


def read_config(path: PathLike) -> Json:
    """The options in a TOML file, whose keys are those of `StudySpec`."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"'{path}' is not a TOML file in UTF-8: {error}.") from None


def _level(given: Any) -> Any:
    """A level as JSON can hold it."""
    return given if isinstance(plain(given), str | int | float | None) else str(given)


def _levels(given: Any, column: str) -> list[Any]:
    several = hasattr(given, "__iter__") and not isinstance(given, str)
    levels = [_level(level) for level in (given if several else [given])]
    if not levels:
        raise InputError(f"keep names no level of {column!r}.")
    return sorted(levels, key=str) if isinstance(given, set | frozenset) else levels
