"""Matching a specification's names and patterns to a table's columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import pandas as pd

from grovr.core.columns import find, listing, matches, select
from grovr.core.errors import InputError
from grovr.core.options import EQUAL, columns_in
from grovr.study.spec import OVERALL, StudySpec

ONE_COLUMN = ("treatment", "cluster", "strata", "weight", "current", "received", "price", "w_hat")
BY_OUTCOME = ("event", "horizon", "before", "scores", "predicted", "y_hat", "overall")
MONEY = "money"  # Among the units, the currency.
SOME_OUTCOMES = ("lower_is_better", "policy_outcomes", "surviving")


def resolve_columns(spec: StudySpec, frame: pd.DataFrame) -> StudySpec:
    """The specification with every column spelt as in the table, and every pattern expanded."""
    outcomes, protected = select(frame, spec.outcomes), select(frame, spec.protected)
    ruled = [*outcomes, *[OVERALL] * bool(spec.overall)]

    def spelt(given: Any) -> Any:
        if isinstance(given, Mapping):
            return {name: spelt(part) for name, part in given.items()}
        if isinstance(given, list):
            return [find(frame, str(name)) for name in given]
        return find(frame, given) if isinstance(given, str) else given

    def by_outcome(option: str, allowed: list[str]) -> Any:
        if not isinstance(given := getattr(spec, option), Mapping):
            return spelt(given)
        return {
            outcome: spelt(value)
            for pattern, value in given.items()
            for outcome in _among(allowed, [pattern], option, "outcomes")
        }

    covariates = select(frame, spec.covariates)
    asked_for = [name for name in protected if matches(spec.policy_covariates, name)]
    candidates = select(frame, spec.policy_covariates) or covariates
    changes: dict[str, Any] = {name: spelt(getattr(spec, name)) for name in ONE_COLUMN}
    changes |= {name: by_outcome(name, outcomes) for name in BY_OUTCOME}
    changes |= {name: by_outcome(name, ruled) for name in ("cost", "worth")}
    changes |= {n: _among(outcomes, getattr(spec, n), n, "outcomes") for n in SOME_OUTCOMES}
    resolved = replace(
        spec,
        outcomes=outcomes,
        covariates=covariates,
        keep={find(frame, name): levels for name, levels in spec.keep.items()},
        propensity=EQUAL if spec.propensity == EQUAL else spelt(spec.propensity),
        protected=protected,
        subgroups=select(frame, spec.subgroups),
        categorical=select(frame, spec.categorical),
        policy_covariates=[c for c in candidates if c not in protected or c in asked_for],
        gap_between=_among(protected, spec.gap_between, "gap_between", "protected") or protected,
        **changes,
    )
    _refuse_clashing_roles(resolved)
    _refuse_unclear_options(resolved)
    # A codebook may name columns that the study does not use. They stay out of the results.
    used = resolved.columns

    def words(given: Mapping[str, str]) -> dict[str, str]:
        return {
            found: text for name, text in given.items() for found in matches([*used, MONEY], name)
        }

    categorical = [name for name in resolved.categorical if name in used]
    return replace(
        resolved, labels=words(spec.labels), units=words(spec.units), categorical=categorical
    )


def _among(allowed: list[str], patterns: Iterable[str], option: str, of: str) -> list[str]:
    try:
        return select(allowed, patterns)
    except InputError as error:
        raise InputError(f"{option} must name columns given as {of}. {error}") from None


def _refuse_clashing_roles(spec: StudySpec) -> None:
    if spec.treatment in spec.outcomes:
        raise InputError(f"{spec.treatment!r} is both the treatment and an outcome.")
    scores = [name for names in spec.scores.values() for name in names]
    later = [spec.treatment, *spec.outcomes, *spec.event.values(), *scores]
    later += columns_in(spec.received)
    predicted = [name for names in spec.predicted.values() for name in names]
    for role, names in {
        "covariates": [*spec.covariates, *spec.policy_covariates],
        "protected attributes": spec.protected,
        "subgroups": spec.subgroups,
        "strata": columns_in(spec.strata),
        "earlier measurements": list(spec.before.values()),
        "predictions": [*predicted, *spec.y_hat.values(), *columns_in(spec.w_hat)],
    }.items():
        if clashing := [name for name in dict.fromkeys(later) if name in names]:
            raise InputError(
                f"The {role} include the treatment or an outcome: {listing(clashing)}. They must "
                "be known before treatment, so name others or narrow the pattern."
            )


def _refuse_unclear_options(spec: StudySpec) -> None:
    timed = list(spec.horizon) if isinstance(spec.horizon, Mapping) else list(spec.event)
    if lacking := [name for name in spec.event if spec.horizon is None or name not in timed]:
        raise InputError(f"The time {lacking[0]!r} needs horizon=, up to when it is followed.")
    if {*timed, *spec.surviving} - set(spec.event) or (spec.horizon and not spec.event):
        raise InputError("horizon= and surviving= are for censored times, which event= names.")
    for name in spec.outcomes:
        ways = [way for way in ("event", "before", "scores", "y_hat") if name in getattr(spec, way)]
        if len(ways) > 1:
            raise InputError(
                f"{ways[0]}= and {ways[1]}= each say how {name!r} is to be scored. Give one."
            )
    if not isinstance(spec.worth, Mapping | None) and len(spec.ruled) > 1:
        raise InputError("Each outcome has its own units, so give worth= as OUTCOME=AMOUNT.")
    if not spec.overall:
        return
    if matches(spec.outcomes, OVERALL):
        raise InputError(f"With overall=, no outcome may be called {OVERALL!r}. Rename it.")
    charges = [given for given in (spec.cost, spec.worth) if given]
    if charges and not any(isinstance(given, Mapping) and OVERALL in given for given in charges):
        raise InputError(
            "The overall rule must pay for treatment too, and its units are its own. Add "
            f"'{OVERALL}' to the outcomes in worth= or cost=, for one point of the weighted sum."
        )
