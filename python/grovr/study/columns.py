"""Matching a specification's names and patterns to a table's columns."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import pandas as pd

from grovr.core.columns import find, listing, matches, select
from grovr.core.errors import InputError
from grovr.study.spec import Cost, StudySpec


def resolve_columns(spec: StudySpec, frame: pd.DataFrame) -> StudySpec:
    """The specification with every column spelt as in the table, and every pattern expanded."""

    def column[Other](name: str | Other) -> str | Other:
        return find(frame, name) if isinstance(name, str) else name

    outcomes, protected = select(frame, spec.outcomes), select(frame, spec.protected)
    covariates = select(frame, spec.covariates)
    asked_for = [name for name in protected if matches(spec.policy_covariates, name)]
    candidates = select(frame, spec.policy_covariates) or covariates
    cost: Cost | dict[str, Cost]
    if isinstance(spec.cost, Mapping):
        cost = {
            outcome: column(amount)
            for pattern, amount in spec.cost.items()
            for outcome in _among(outcomes, [pattern], "cost", "outcomes")
        }
    else:
        cost = column(spec.cost)
    resolved = replace(
        spec,
        treatment=find(frame, spec.treatment),
        outcomes=outcomes,
        covariates=covariates,
        keep={find(frame, name): levels for name, levels in spec.keep.items()},
        cluster=column(spec.cluster),
        weight=column(spec.weight),
        propensity=column(spec.propensity),
        current=column(spec.current),
        cost=cost,
        protected=protected,
        categorical=select(frame, spec.categorical),
        policy_covariates=[c for c in candidates if c not in protected or c in asked_for],
        gap_between=_among(protected, spec.gap_between, "gap_between", "protected") or protected,
        lower_is_better=_among(outcomes, spec.lower_is_better, "lower_is_better", "outcomes"),
        policy_outcomes=_among(outcomes, spec.policy_outcomes, "policy_outcomes", "outcomes"),
    )
    _refuse_clashing_roles(resolved)
    return resolved


def _among(allowed: list[str], patterns: Iterable[str], option: str, of: str) -> list[str]:
    try:
        return select(allowed, patterns)
    except InputError as error:
        raise InputError(f"{option} must name columns given as {of}. {error}") from None


def _refuse_clashing_roles(spec: StudySpec) -> None:
    if spec.treatment in spec.outcomes:
        raise InputError(f"{spec.treatment!r} is both the treatment and an outcome.")
    measured_before = [*spec.covariates, *spec.policy_covariates]
    if clashing := [name for name in (spec.treatment, *spec.outcomes) if name in measured_before]:
        raise InputError(
            f"The covariates include the treatment or an outcome: {listing(clashing)}. Covariates "
            "must be measured before treatment, so name fewer or narrow the pattern."
        )
    if clashing := [name for name in (spec.treatment, *spec.outcomes) if name in spec.protected]:
        raise InputError(
            f"The protected attributes include the treatment or an outcome: {listing(clashing)}. "
            "Groups must be fixed before treatment, or their effects are biased."
        )
