"""Everything that is decided about a study before its data are looked at."""

import tomllib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

from msgspec import Meta

from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError
from grovr.core.files import Json, PathLike, plain
from grovr.core.options import (
    EQUAL,
    Amount,
    Chance,
    Count,
    Help,
    Names,
    Number,
    Positive,
    columns_in,
)
from grovr.policy.settings import PolicySettings

type Cost = Number | str
type Price = Amount | str
type Lists = Mapping[str, Any]

MAX_OUTCOMES = 1000
OVERALL = "overall"


@dataclass(frozen=True, kw_only=True)
class StudySpec(PolicySettings):
    """A study's columns and settings. Lists of columns may hold patterns such as `t0_*`."""

    treatment: Annotated[str, Help("Who was treated.", "COL")]
    outcomes: Annotated[Names, Help("The prespecified outcomes.")]
    covariates: Annotated[Names, Help("Pre-treatment columns, by name or 'pattern*'.")]
    treated: Annotated[
        Any,
        Help("The treated level, unless 1, true or yes. B,C are two arms; B+C is one.", "LEVEL"),
    ] = None
    control: Annotated[Any, Help("The untreated level. Alone, all others are arms.", "LEVEL")] = (
        None
    )
    keep: Annotated[Lists, Help("Use only these rows.", "COL=LEVEL,…")] = field(
        default_factory=dict
    )
    cluster: Annotated[str | None, Help("Ids of units sampled or assigned together.", "COL")] = None
    strata: Annotated[str | None, Help("Blocks or pairs that were randomised within.", "COL")] = (
        None
    )
    weight: Annotated[str | None, Help("Sample weights.", "COL")] = None
    equalize_cluster_weights: Annotated[bool, Help("Count each cluster once.")] = False
    propensity: Annotated[
        Chance | str | Mapping[str, Chance | str] | None,
        Help("The known chance of treatment; or 'equal', or ARM=P,… for each arm.", "P|COL"),
    ] = None

    lower_is_better: Annotated[Names, Help("Outcomes that treatment should reduce.")] = ()
    event: Annotated[
        Mapping[str, str],
        Help("For a censored time, the column that is 1 at an event.", "TIME=COL"),
    ] = field(default_factory=dict)
    horizon: Annotated[
        Positive | Mapping[str, Positive] | None, Help("Up to when a time is followed.", "TIME=T")
    ] = None
    surviving: Annotated[
        Names, Help("Times to study as the chance of passing the horizon, not as a mean.")
    ] = ()
    before: Annotated[
        Mapping[str, str], Help("Study an outcome's change since this column.", "OUTCOME=COL")
    ] = field(default_factory=dict)
    received: Annotated[str | None, Help("Who took up the treatment.", "COL")] = None
    subgroups: Annotated[Names, Help("Prespecified subgroups.")] = ()
    scores: Annotated[Lists, Help("Your own scores, a column for each arm.", "OUTCOME=COL,COL")] = (
        field(default_factory=dict)
    )
    predicted: Annotated[
        Lists, Help("Your own predicted effects, to judge as a ranking.", "OUTCOME=COL")
    ] = field(default_factory=dict)
    nuisance: Annotated[
        Any, Help("'grf' adjusts by grf's forests alone, without ridge and boosting.", "blend|grf")
    ] = "blend"
    y_hat: Annotated[
        Mapping[str, str], Help("Your own out-of-sample predictions of an outcome.", "OUTCOME=COL")
    ] = field(default_factory=dict)
    w_hat: Annotated[
        str | Mapping[str, str] | None,
        Help("Your own out-of-sample chances of treatment; or ARM=COL,…", "COL"),
    ] = None
    complete_cases: Annotated[bool, Help("Effects only for those whose outcome is known.")] = False

    cost: Annotated[
        Cost | Mapping[str, Cost],
        Help("Of treating one row, in the outcome's units; or OUTCOME=C,… for each.", "C|COL"),
    ] = 0.0
    price: Annotated[
        Price | Mapping[str, Price] | None,
        Help("Of treating one person, in money; or ARM=AMOUNT,… for each arm.", "AMOUNT|COL"),
    ] = None
    worth: Annotated[
        Positive | Mapping[str, Positive] | None,
        Help("What a unit of an outcome is worth, in money.", "OUTCOME=AMOUNT"),
    ] = None
    population: Annotated[Count | None, Help("Give totals for this many people.", "N")] = None
    overall: Annotated[
        Mapping[str, Positive], Help("One more rule, for this sum of outcomes in SDs.", "OUTCOME=W")
    ] = field(default_factory=dict)

    protected: Annotated[Names, Help("Attributes to audit on and not to split on.")] = ()
    gap_between: Annotated[Names, Help("The attributes whose gap is capped; by default all.")] = ()
    current: Annotated[str | None, Help("Today's allocation, to compare with.", "COL")] = None
    policy_outcomes: Annotated[Names, Help("Show their rule even if nothing is found.")] = ()
    policy_covariates: Annotated[Names, Help("The columns that a rule may split on.")] = ()
    categorical: Annotated[Names, Help("Columns that are categories, whatever they hold.")] = ()
    modifiers: Annotated[Literal["nexis"] | None, Help("Split only on what NEXIS certifies.")] = (
        None
    )
    num_trees: Annotated[int, Meta(ge=50, le=1_000_000), Help("Trees in each forest.", "N")] = 2000
    keep_forests: Annotated[bool, Help("Save the forests, to predict new people's effects.")] = (
        False
    )

    title: Annotated[str | None, Help("The report's title.", "TEXT")] = None
    labels: Mapping[str, str] = field(default_factory=dict)
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in ("treatment", "outcomes", "covariates"):
            if not getattr(self, name):
                raise InputError(f"A study needs {name}: give {name}=.")
        for name in ("keep", "scores", "predicted"):
            lists = {key: _levels(given, key, name) for key, given in getattr(self, name).items()}
            object.__setattr__(self, name, lists)
        for name in ("treated", "control"):
            object.__setattr__(self, name, _level(getattr(self, name)))
        check_number("The number of outcomes", len(self.outcomes), 1, MAX_OUTCOMES)
        if not (hasattr(self.nuisance, "fit") and hasattr(self.nuisance, "get_params")):
            check_choice("nuisance", self.nuisance, ("blend", "grf"))
        for name, needed in (("max_gap", "protected"), ("budget", "price"), ("worth", "price")):
            if getattr(self, name) is not None and getattr(self, needed) in (None, ()):
                raise InputError(f"{name}= means nothing alone: give {needed}= too.")
        if self.propensity is not None and self.w_hat is not None:
            raise InputError(
                "Give propensity= for known chances or w_hat= for estimates, not both."
            )
        if self.keep_forests and self.engine == "r":
            raise InputError("Only native forests can be kept: leave out engine= or keep_forests=.")
        if self.equalize_cluster_weights and (self.cluster is None or self.weight is not None):
            raise InputError("equalize_cluster_weights needs a cluster column, and no weights.")
        if self.equalize_cluster_weights and (self.population or self.budget is not None):
            raise InputError(
                "budget= and population= count people, so they would be wrong with "
                "equalize_cluster_weights, which counts clusters. Leave one out."
            )

    @property
    def columns(self) -> list[str]:
        """Every column, or pattern, that the study reads."""
        chances = [name for name in columns_in(self.propensity) if name != EQUAL]
        single = [self.treatment, self.cluster, self.strata, self.weight, *chances, self.current]
        lists = [self.outcomes, self.covariates, self.policy_covariates, self.protected]
        lists += [self.subgroups, *self.scores.values(), *self.predicted.values()]
        mapped = (self.event, self.before, self.received, self.y_hat, self.w_hat, self.price)
        lists += [*map(columns_in, (*mapped, self.cost)), list(self.keep)]
        named = [*single, *(name for names in lists for name in names)]
        return list(dict.fromkeys(name for name in named if isinstance(name, str)))

    @property
    def ruled(self) -> list[str]:
        """All that gets a rule: the outcomes, and their weighted sum if there is one."""
        return [*self.outcomes, *[OVERALL] * bool(self.overall)]

    def to_dict(self) -> Json:
        return super().to_dict() | {"nuisance": str(self.nuisance)}


def of_outcome(given: Any, name: str) -> Any:
    """An option that is either one value for all outcomes, or one for each that it names."""
    return given.get(name) if isinstance(given, Mapping) else given


def read_config(path: PathLike) -> Json:
    """The options in a TOML file, whose keys are those of `StudySpec`."""
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except ValueError as error:
        raise InputError(f"'{path}' is not a TOML file in UTF-8: {error}.") from None


def _level(given: Any) -> Any:
    """A level, or several, as JSON can hold them."""
    if isinstance(given, Mapping):
        return {str(name): _level(levels) for name, levels in given.items()}
    if hasattr(given, "__iter__") and not isinstance(given, str):
        levels = list(map(_level, given))
        return sorted(levels, key=str) if isinstance(given, set | frozenset) else levels
    return plain(given) if isinstance(plain(given), str | int | float | None) else str(given)


def _levels(given: Any, name: str, option: str) -> list[Any]:
    levels = _level(given)
    if levels == []:
        raise InputError(f"{option}= gives nothing for {name!r}.")
    return levels if isinstance(levels, list) else [levels]
