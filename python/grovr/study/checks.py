"""The faults in a study's input, found before any forest is grown."""

import numpy as np

from grovr.core.arrays import Floats, TableLike
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.estimate import Sample
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.options import columns_in
from grovr.effects.summary import FEW_CLUSTERS
from grovr.policy.groups import SMALLEST_GROUP
from grovr.study.design import Design, lay_out
from grovr.study.designs import design_of
from grovr.study.spec import StudySpec, of_outcome

FEWEST_CLUSTERS_IN_ARM = 4
# A budget of this many times the dearest arm's price is taken to be a total.
MOST_PRICES_IN_BUDGET = 10


def prepare(data: TableLike, spec: StudySpec) -> Design:
    design = lay_out(data, spec)
    for column in {*design.encoding.columns, *design.policy_encoding.columns}:
        if column.kind == "number" and np.isinf(column.values(design.inputs[column.name])).any():
            design.numbers(column.name, "Covariate")
    # Each of these is checked as it is made.
    _ = design.propensities, design.strata, design.protected, design.groups(design.spec.subgroups)
    for name in design.spec.outcomes:
        _check_outcome(design, name)
        design_of(design, name)
    for name in design.spec.ruled:
        _check_cost(design, name)
    _check_paid_in_advance(design, design.prices, "A price")
    _check_budget(design)
    if design.current is not None and (design.current.argmax(1) == design.arms.codes).all():
        raise InputError(
            f"{design.spec.current!r} is the treatment, on which the scores depend. Give current= "
            "as a rule's decisions, or as each row's chance of treatment."
        )
    if (groups := design.gap_groups) is not None and len(np.unique(groups[groups >= 0])) < 2:
        raise InputError(
            f"max_gap needs two groups of {SMALLEST_GROUP} or more rows in "
            f"{listing(design.spec.gap_between)}."
        )
    return design


def _check_outcome(design: Design, name: str) -> None:
    observed = ~np.isnan(design.outcomes[name])
    for arm, word in enumerate(design.arms.names):
        in_arm = observed & (design.arms.codes == arm)
        if (count := in_arm.sum()) < FEWEST_PUBLISHED:
            raise InputError(
                f"Outcome column {name!r} has a value in {count} {word} rows, and needs at least "
                f"{FEWEST_PUBLISHED} in each arm."
            )
        count = count if design.clusters is None else len(np.unique(design.clusters[in_arm]))
        if count < FEWEST_CLUSTERS_IN_ARM:
            raise InputError(
                f"The {word} rows with outcome {name!r} lie in {count} of the clusters in column "
                f"{design.spec.cluster!r}. Each arm needs at least {FEWEST_CLUSTERS_IN_ARM}."
            )
    values = design.outcomes[name][observed]
    if values.min() == values.max():
        raise InputError(f"Outcome column {name!r} is {values[0]:g} in every row. Leave it out.")
    if not 1e-100 < np.abs(values).max() < 1e100:
        raise InputError(f"Outcome column {name!r} reaches {np.abs(values).max():g}. Rescale it.")


def _check_cost(design: Design, name: str) -> None:
    spec, costs = design.spec, design.costs(name)
    if costs is None or not (given := of_outcome(spec.cost, name)):
        return
    _check_paid_in_advance(design, costs, f"Cost column {given!r}")
    if name in spec.surviving:
        span = 1.0
    elif name in design.outcomes:
        span = np.nanmax(design.outcomes[name]) - np.nanmin(design.outcomes[name])
        span = min(span, of_outcome(spec.horizon, name) or span) if name in spec.event else span
    else:
        return
    if (cost := np.abs(costs[:, 1]).mean()) > span:
        raise InputError(
            f"The cost, {cost:g}, is more than the whole range of {name!r}, {span:g}, so it cannot "
            "be in that outcome's units. If it is money, give it as price=, with worth= for what a "
            "unit of the outcome is worth."
        )


def _check_budget(design: Design) -> None:
    if (budget := design.spec.budget) is None or design.prices is None:
        return
    if budget > MOST_PRICES_IN_BUDGET * (dearest := design.prices.mean(axis=0).max()) > 0:
        people = design.spec.population or len(design)
        raise InputError(
            f"budget= is for each person enrolled, and {budget:,.10g} is far more than treating "
            f"one costs, {dearest:,.6g}. If it is the total for {people:,} people, give "
            f"{budget / people:.6g}."
        )


def _check_paid_in_advance(design: Design, amounts: Floats | None, what: str) -> None:
    """The scores depend on who was treated, so a cost must not."""
    control = design.arms.codes == 0
    if amounts is not None and (amounts[~control].any(0) & ~amounts[control].any(0)).any():
        raise InputError(
            f"{what} is zero in every control row. Give what treating each row would cost, and "
            "not what was spent on it."
        )


def cautions(design: Design) -> list[str]:
    """What does not stop the study, but should be read with it."""
    found, everyone = [], Sample.of(len(design), design.weights, design.clusters)
    mass = np.bincount(everyone.clusters, everyone.weights / everyone.weights.sum())
    if design.clusters is not None and (count := design.clusters.max() + 1) < FEW_CLUSTERS:
        found.append(f"There are only {count} clusters, so intervals may be too narrow.")
    elif design.weights is not None and (worth := round(1 / (mass**2).sum())) < FEW_CLUSTERS:
        units = "rows" if design.clusters is None else "clusters"
        found.append(
            f"With these weights the data are worth only {worth} equal {units}, so intervals may "
            "be too narrow."
        )
    if design.gap_groups is not None and (outside := (design.gap_groups < 0).sum()):
        rows = f"{outside:,}" if outside >= FEWEST_PUBLISHED else "a few"
        found.append(
            f"The cap on the gap leaves out {rows} rows in groups of fewer than {SMALLEST_GROUP}."
        )
    spec = design.spec
    unasked = [name for name in columns_in(spec.price) if name not in spec.policy_covariates]
    if unasked and (spec.worth or spec.budget is not None):
        found.append(
            f"A rule may not ask about the price, {listing(list(dict.fromkeys(unasked)))}. If that "
            "is known in advance, make it a covariate: the same money may then go much further."
        )
    return found
