"""E-values for each effect measure, from the R package EValue."""

import math
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from grovr.core.checks import check_choice, check_number
from grovr.core.errors import InputError, InputTypeError, LimitError
from grovr.core.estimate import Estimate
from grovr.evalue.plots import plot_bias
from grovr.evalue.result import EValue
from grovr_bridge import call

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MOST_GRID_POINTS = 20_000_000


def rr(
    est: float,
    lo: float | None = None,
    hi: float | None = None,
    *,
    true: float = 1,
    engine: Literal["r", "native"] = "r",
) -> EValue:
    """The E-values of a risk ratio `est` with confidence limits `lo` and `hi`.

    `true` is the ratio to move it to. Only the limit nearest `true` is needed. The "native"
    engine uses the closed form, RR + sqrt(RR·(RR − 1)), and does not start R.
    """
    check_choice("engine", engine, ("r", "native"))
    if engine == "r":
        return _ratio("RR", "risk ratio", est, lo, hi, true)
    near = _near_limit(est, lo, hi, true)
    limit = None
    if near is not None:
        limit = _closed_form(near / true) if (near - true) * (est - true) > 0 else 1.0
    return _result(_closed_form(est / true), limit, "risk ratio", true)


def or_(
    est: float, lo: float | None = None, hi: float | None = None, *, rare: bool, true: float = 1
) -> EValue:
    """The E-values of an odds ratio. `rare` says that under about 15% have the outcome."""
    return _ratio("OR", "odds ratio", est, lo, hi, true, rare=rare)


def hr(
    est: float, lo: float | None = None, hi: float | None = None, *, rare: bool, true: float = 1
) -> EValue:
    """The E-values of a hazard ratio. `rare` says that under about 15% have the event."""
    return _ratio("HR", "hazard ratio", est, lo, hi, true, rare=rare)


def md(est: float | Estimate, se: float | None = None, *, true: float = 0) -> EValue:
    """The E-values of a mean difference in standard deviations, and of its 95% interval."""
    return _difference("MD", est, se, true)


def ols(
    est: float | Estimate, se: float | None = None, *, sd: float, delta: float = 1, true: float = 0
) -> EValue:
    """The E-values of a linear regression coefficient, and of its 95% interval.

    `sd` is the outcome's standard deviation, and `delta` the contrast in the exposure. As in R,
    `true` is in standard deviations, not in the units of `est`. An `Estimate` brings its own `se`.
    """
    check_number("sd", sd, 0, strict=True)
    check_number("delta", delta)
    if delta == 0:
        raise InputError("delta is the contrast in the exposure, and cannot be 0.")
    return _difference("OLS", est, se, true, sd=sd, delta=delta)


def rd(
    n11: float,
    n10: float,
    n01: float,
    n00: float,
    *,
    true: float = 0,
    alpha: float = 0.05,
    grid: float = 1e-4,
) -> EValue:
    """The E-values of a risk difference, and of its 1 − `alpha` interval, from four counts.

    `n11` and `n10` count the exposed with and without the outcome, `n01` and `n00` the
    unexposed. A negative difference is handled by swapping the groups. The limit is found on a
    grid of bias factors `grid` apart.
    """
    for name, count in {"n11": n11, "n10": n10, "n01": n01, "n00": n00}.items():
        check_number(name, count, 0, strict=name in ("n11", "n01"))
    check_number("true", true, -1, 1, strict=True)
    check_number("alpha", alpha, 0, 1, strict=True)
    check_number("grid", grid, 0, 1, strict=True)
    difference = n11 / (n11 + n10) - n01 / (n01 + n00)
    if difference == true:
        return EValue(1.0, 1.0, "risk difference", true)
    sign = 1 if difference > 0 or (difference == 0 and true < 0) else -1
    if sign * true > sign * difference:
        raise InputError(
            f"EValue cannot move a risk difference of {difference:.4g} further from zero, to "
            f"{true:g}. Give a smaller target."
        )
    if sign < 0:
        n11, n10, n01, n00 = n01, n00, n11, n10
    exposed = (n11 + n10) / (n11 + n10 + n01 + n00)
    largest_bias = (n11 / (n11 + n10) + max(-sign * true, 0) / exposed) * (n01 + n00) / n01
    if largest_bias / grid > MOST_GRID_POINTS:
        raise LimitError(
            f"The search for the limit would pass {MOST_GRID_POINTS:,} points. Raise grid to "
            f"{2 * largest_bias / MOST_GRID_POINTS:.1g}."
        )
    found = call("EValue::evalues.RD", n11, n10, n01, n00, true=sign * true, alpha=alpha, grid=grid)
    point, limit = (float(values[0]) for values in found.values())
    return _result(point, limit, "risk difference", true)


def bias_plot(RR: float, xmax: float | None = None, *, ax: "Axes | None" = None) -> "Axes":
    """The pairs of confounder strengths that explain away a risk ratio, up to `xmax`."""
    if xmax is not None:
        check_number("xmax", xmax, 1, strict=True)
    return plot_bias(rr(RR, engine="native").point, None, xmax=xmax, ax=ax)


def _closed_form(ratio: float) -> float:
    ratio = max(ratio, 1 / ratio) if ratio else math.inf
    return ratio + math.sqrt(ratio * (ratio - 1))


def _near_limit(est: float, lo: float | None, hi: float | None, true: float) -> float | None:
    """The confidence limit on the side of `true`, once the ratios are checked."""
    check_number("est", est, 0, strict=True)
    check_number("true", true, 0, strict=True)
    if lo is not None:
        check_number("lo", lo, 0, est)
    if hi is not None and hi != math.inf:
        check_number("hi", hi, est)
    if lo is None and hi is None:
        return None
    name, near = ("lo", lo) if est > true else ("hi", hi if est < true else est)
    if near is None:
        raise InputError(
            f"The E-value of an interval comes from its limit nearest {true:g}. Give {name}."
        )
    return near


def _ratio(
    kind: str,
    measure: str,
    est: float,
    lo: float | None,
    hi: float | None,
    true: float,
    **more: bool,
) -> EValue:
    if not isinstance(more.get("rare", True), bool | np.bool_):
        raise InputTypeError(f"rare must be True or False; got {more['rare']!r}.")
    near = _near_limit(est, lo, hi, true)
    limits = {} if near is None else {"lo" if est >= true else "hi": near}
    return _in_r(kind, measure, est, true, **limits, **more)


def _difference(
    kind: str, est: float | Estimate, se: float | None, true: float, **more: float
) -> EValue:
    if isinstance(est, Estimate):
        se = est.std_err if se is None else se
        est = est.estimate
    check_number("est", est)
    check_number("true", true)
    if se is not None:
        check_number("se", se, 0)
        more["se"] = se
    return _in_r(kind, "standardised mean difference", est, true, **more)


def _in_r(kind: str, measure: str, est: float, true: float, **options: Any) -> EValue:
    point, *limits = call(f"EValue::evalues.{kind}", est, true=true, **options)[1]
    # EValue puts the limit under "lower" or "upper", by the direction of the effect.
    limit = next((float(value) for value in limits if not math.isnan(value)), None)
    return _result(float(point), limit, measure, true)


def _result(point: float, limit: float | None, measure: str, true: float) -> EValue:
    if not math.isfinite(point):
        raise InputError(f"The {measure} is too large for an E-value. Check its scale.")
    if limit is not None and math.isnan(limit):
        raise InputError("The grid is too coarse to find the limit's E-value. Lower grid.")
    return EValue(point, limit, measure, true)
