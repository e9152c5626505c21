"""Everything that is decided about a study before its data are looked at."""

import difflib
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import MISSING, dataclass, field, fields
from pathlib import Path
from typing import Any, Literal, Self

from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, InputTypeError
from grovr.core.files import Json, PathLike, plain
from grovr.policy.settings import PolicySettings

type Cost = float | str

MAX_OUTCOMES = 1000
NAME_LISTS = (
    "outcomes",
    "covariates",
    "lower_is_better",
    "protected",
    "gap_between",
    "policy_outcomes",
    "policy_covariates",
    "categorical",
)


@dataclass(frozen=True, kw_only=True)
class StudySpec(PolicySettings):
    """A study's columns and settings. Lists of columns may hold patterns such as `t0_*`.

    The settings of the rule (`max_share`, `depth`, `seed`, …) are those of `PolicySettings`.

    treatment: the column that says who was treated.
    outcomes: the prespecified outcomes. Their number is the K of the Bonferroni correction.
    covariates: the pre-treatment columns that the forests adjust for.
    treated, control: the treatment's levels, unless it is 0/1, true/false or yes/no. Rows in
        neither are left out.
    keep: column → the level, or levels, whose rows make up the study.
    cluster, weight: the columns of cluster ids and sample weights.
    equalize_cluster_weights: whether each cluster, and not each row, counts once.
    propensity: the known chance of treatment, as a number or a column. Estimated otherwise.
    lower_is_better: the outcomes that treatment should reduce.
    cost: what treating one row costs, in the outcome's units: a number, a column, or a mapping
        from outcomes to either.
    protected: the attributes to audit the rule on.
    gap_between: the protected attributes whose groups, crossed, `max_gap` is for. By default all.
    current: a column of today's allocation, for the audit. By default, the propensity.
    policy_outcomes: outcomes that get a rule even if their effect does not pass the gate.
    policy_covariates: the columns that a rule may split on. By default, the covariates that are
        not protected. A protected column counts only when named in full.
    categorical: columns to take as categories whatever they look like.
    modifiers: "nexis" grows each rule only on what NEXIS certifies in the training rows.
    num_trees: the size of each causal forest.
    """

    treatment: str
    outcomes: Sequence[str]
    covariates: Sequence[str]
    treated: str | float | None = None
    control: str | float | None = None
    keep: Mapping[str, Any] = field(default_factory=dict)
    cluster: str | None = None
    weight: str | None = None
    equalize_cluster_weights: bool = False
    propensity: float | str | None = None
    lower_is_better: Sequence[str] = ()
    cost: Cost | Mapping[str, Cost] = 0.0
    protected: Sequence[str] = ()
    gap_between: Sequence[str] = ()
    current: str | None = None
    policy_outcomes: Sequence[str] = ()
    policy_covariates: Sequence[str] = ()
    categorical: Sequence[str] = ()
    modifiers: Literal["nexis"] | None = None
    num_trees: int = 2000

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in NAME_LISTS:
            object.__setattr__(self, name, _names(getattr(self, name), name))
        for name in ("treatment", "cluster", "weight", "current"):
            if not isinstance(value := getattr(self, name), str | None):
                raise InputTypeError(f"{name} must be a column's name; got {type(value).__name__}.")
        for name in ("treatment", "outcomes", "covariates"):
            if not getattr(self, name):
                raise InputError(f"A study needs {name}: give --{name}.")
        if not isinstance(self.keep, Mapping):
            raise InputTypeError('keep must map columns to levels, such as {"sex": "female"}.')
        object.__setattr__(self, "keep", {str(k): _levels(v, k) for k, v in self.keep.items()})
        for name in ("treated", "control"):
            object.__setattr__(self, name, _level(getattr(self, name)))
        check_number("The number of outcomes", len(self.outcomes), 1, MAX_OUTCOMES)
        check_number("num_trees", self.num_trees, 50, 1_000_000, whole=True)
        check_choice("modifiers", self.modifiers, (None, "nexis"))
        check_choice("equalize_cluster_weights", self.equalize_cluster_weights, (False, True))
        if not isinstance(self.propensity, str | None):
            check_number("propensity", self.propensity, 0, 1, strict=True)
        for cost in self.costs:
            if not isinstance(cost, str):
                check_number("cost", cost)
        if self.max_gap is not None and not self.protected:
            raise InputError("max_gap caps the gap between protected groups: give --protected.")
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

    def to_dict(self) -> Json:
        content: Json = plain({option.name: getattr(self, option.name) for option in fields(self)})
        return content

    @classmethod
    def from_dict(cls, options: Mapping[str, Any]) -> Self:
        """Refuses unknown and missing options by name."""
        known = {option.name: option for option in fields(cls)}
        refuse_unknown(options, list(known), "study option")
        required = [
            name
            for name, option in known.items()
            if option.default is MISSING and option.default_factory is MISSING
        ]
        if absent := [name for name in required if name not in options]:
            raise InputError(f"A study needs {', '.join('--' + name for name in absent)}.")
        return cls(**options)


def refuse_unknown(given: Mapping[str, Any], known: Sequence[str], what: str) -> None:
    for key in given:
        if key not in known:
            nearest = difflib.get_close_matches(key, known, n=1)
            hint = f"Did you mean '{nearest[0]}'?" if nearest else f"Use: {', '.join(known)}."
            raise InputError(f"'{key}' is not a {what}. {hint}")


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


def _names(given: Any, option: str) -> tuple[str, ...]:
    if given is None or isinstance(given, str):
        return (given,) if given else ()
    if not hasattr(given, "__iter__") or isinstance(given, set | frozenset):
        raise InputTypeError(f"{option} must be a list of column names, in order; got {given!r}.")
    return tuple(dict.fromkeys(map(str, given)))
