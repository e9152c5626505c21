"""How noisy a trial will be: from stated figures, or from a finished study."""

from dataclasses import dataclass, replace

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.checks import check_number
from grovr.core.errors import InputError
from grovr.core.files import Json


@dataclass(frozen=True)
class Noise:
    """The variance of an effect, times the number of units: rows, or clusters of `size` rows.

    `own` is the part from each row's own noise, and `shared` the part that a cluster's rows share.
    """

    own: float
    shared: float = 0.0
    size: float | None = None

    def of_sides(self, share: float) -> Floats:
        """The covariance of the effect's two parts: among this share of rows, and the rest."""
        sides = np.array([share, 1 - share])
        return self.own * np.diag(sides) + self.shared * np.outer(sides, sides)

    def in_whole_clusters(self) -> "Noise":
        """For a rule that treats all of a cluster or none of it."""
        return replace(self, own=self.own + self.shared, shared=0.0)


def stated_noise(
    effect: float,
    arms: int,
    *,
    sd: float | None = None,
    rate: float | None = None,
    explained: float = 0.0,
    treated_share: float | None = None,
    drop_out: float = 0.0,
    cluster_size: float | None = None,
    icc: float | None = None,
    cluster_cv: float = 0.0,
) -> Noise:
    """Of a randomised trial, in which any clusters are assigned whole."""
    if (sd is None) == (rate is None):
        raise InputError(
            "Give a finished study, or one of sd= (the outcome's standard deviation) and rate= "
            "(the share of controls with a yes-or-no outcome)."
        )
    if (cluster_size is None) != (icc is None) or (cluster_cv and cluster_size is None):
        raise InputError("For clusters, give both cluster_size and icc=.")
    treated = 1 - 1 / arms if treated_share is None else treated_share
    check_number("treated_share", treated, 0, 1, strict=True)
    check_number("cluster_cv", cluster_cv, 0)
    for name, part in (("explained", explained), ("drop_out", drop_out)):
        check_number(name, part, 0, 0.99)
    if sd is not None:
        check_number("sd", sd, 0, strict=True)
        variances = np.full(2, sd**2)
    else:
        check_number("rate", rate, 0, 1, strict=True)
        variances = _binary_variances(rate or 0.0, effect)
    whole = (1 - explained) * float(variances @ [1 / (1 - treated), (arms - 1) / treated])
    if cluster_size is None or icc is None:
        return Noise(whole / (1 - drop_out))
    check_number("cluster_size", cluster_size, 1)
    check_number("icc", icc, 0, 0.99)
    own = whole * (1 - icc) / (cluster_size * (1 - drop_out))
    return Noise(own, whole * icc * (1 + cluster_cv**2), cluster_size)


def study_noise(data: Json, figures: Json, arm: str, effect: float, *, pair: bool) -> Noise:
    """Of more units like the study's: in all its arms, or in the `pair` of control and `arm`."""
    counts = {name: each["n"] + each["missing"] for name, each in figures["arms"].items()}
    control = next(iter(data["arms"]))
    rows, found = data["rows_used"], contrasts(figures)[arm]
    if not found["std_err"]:
        raise InputError("The study gives no standard error for this outcome. State sd= instead.")
    units = data["clusters"] or rows
    size, both = rows / units, np.array([counts[control], counts[arm]])
    units *= both.sum() / sum(counts.values()) if pair else 1
    whole = units * found["std_err"] ** 2
    # Rows' own noise is at most what it would be with no adjustment and no clusters.
    known = np.array([figures["arms"][name]["n"] for name in (control, arm)])
    own = min(whole, units * figures["sd"] ** 2 * float((1 / known).sum()))
    own, scale = own if data["clusters"] else whole, 1.0
    if figures["kind"] == "binary" and figures["arm_means"]:  # Its variance moves with its mean.
        low, high = figures.get("values") or (0, 1)
        rate = (figures["arm_means"][control]["estimate"] - low) / (high - low)
        if 0 < rate < 1 and 0 <= rate + (seen := found["estimate"] / (high - low)) <= 1:
            planned = _binary_variances(rate, effect / (high - low))
            scale = float((planned / both).sum() / (_binary_variances(rate, seen) / both).sum())
    return Noise(scale * own, scale * (whole - own), size if data["clusters"] else None)


def contrasts(figures: Json) -> Json:
    """Each arm's effect. A study in format 1 has one, under another key."""
    found: Json = figures.get("contrasts") or {"treated": figures["ate"]}
    return found


def _binary_variances(rate: float, effect: float) -> Floats:
    if not 0 <= rate + effect <= 1:
        raise InputError(
            f"An effect of {effect:g} takes a rate of {rate:.3g} outside 0 to 1. Give it as a "
            "change in the share, with its sign: -0.02 is two points fewer."
        )
    rates: Floats = np.array([rate, rate + effect])
    return rates * (1 - rates)
