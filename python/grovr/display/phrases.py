"""Figures and lists as they are written in sentences and tables."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import Any

ABSENT = "–"
CURRENCIES = ("$", "£", "€", "¥")

type Figure = Mapping[str, Any]  # estimate, ci_low and ci_high; any may be None.


def known(value: float | None) -> bool:
    return value is not None and math.isfinite(value)


def decimals(scale: float | None) -> int:
    """The decimal places that show two digits of `scale`."""
    if not scale or not known(scale):
        return 2
    return max(0, 1 - math.floor(math.log10(abs(scale))))


def number(value: float | None, places: int | None = None, *, signed: bool = False) -> str:
    """A number with a true minus sign, to three digits unless `places` is given."""
    if value is None or not known(value):
        return ABSENT
    if places is None:
        places = decimals(value / 10) if value else 0
    if abs(value) >= 1e15 or (places > 8 and 0 < abs(value) < 1e-5):
        text = f"{value:{'+' * signed}.3g}"
    else:
        text = f"{value:{'+' * (signed and round(value, places) != 0)}z,.{places}f}"
    return text.replace("-", "−")


def rough(value: float | None) -> str:
    """A number to two digits."""
    return number(value, decimals(value) if value else 0)


def money(amount: float | None) -> str:
    """Whole units where the rest is nothing or next to it, and otherwise at least hundredths."""
    if amount is None or not known(amount):
        return ABSENT
    whole = abs(amount) >= 100 or not amount or (abs(amount) >= 1 and round(amount, 2) % 1 == 0)
    exact = abs(round(amount, 2) - amount) < 1e-6 * abs(amount)
    return number(amount, 0 if whole else 2 if exact else max(2, decimals(amount)))


def apart(value: float | None, places: int, *lines: float) -> str:
    """A number to `places`, or to as many more as keep it on its own side of each line."""
    if value is None or not known(value):
        return ABSENT
    near = [line for line in lines if abs(value - line) > 1e-9 * 10.0**-places]
    while any((round(value, places) - line) * (value - line) <= 0 for line in near):
        places += 1
    return number(value, places)


def with_unit(digits: str, unit: str | None) -> str:
    """As in "2 kg", "2%" or "−£2"."""
    if not unit or digits == ABSENT:
        return digits
    if unit in CURRENCIES:
        return f"{digits[: len(digits) - len(size := digits.lstrip('−-'))]}{unit}{size}"
    return f"{digits}{' ' * (unit != '%')}{unit}"


def percent(share: float | None) -> str:
    """A share in whole per cent, which reads 0% or 100% only when it is so."""
    if share is None or not known(share):
        return ABSENT
    if 1e-9 < share <= 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z.0%}"


def points(gap: float | None) -> str:
    """A difference between shares, in percentage points: whole, unless that would be none."""
    return apart(None if gap is None else 100 * gap, 0, 0)


def confidence(level: float) -> str:
    """A level or a setting as a percentage, with its own digits."""
    return f"{100 * level:.{6 if 0.999 < level < 1 else 4}g}%"


def p_value(p: float | None, *levels: float) -> str:
    """As journals print it, and never rounded onto or across 0.05 or one of `levels`."""
    if p is None or not known(p):
        return ABSENT
    if p < min(0.001, *levels, 1):
        return f"<{min(0.001, *levels, 1):.2g}"
    return ">0.99" if p >= 0.995 else apart(p, 3 if p < 0.1 else 2, 0.05, *levels)


def precision(figure: Figure, scale: float = 1, null: float = 0) -> int | None:
    """The decimal places for an estimate and all its limits, if it has an interval.

    They show two digits of the interval's width. One more is added if the estimate would
    otherwise have under two digits, or a limit none, of its distance from `null`.
    """
    low, high = figure["ci_low"], figure["ci_high"]
    if not (known(low) and known(high)) or high - low <= 1e-12 * abs(high):
        return None
    places = decimals(scale * (high - low))
    digits = {"estimate": 2, "ci_low": 1, "ci_high": 1, "adjusted_low": 1, "adjusted_high": 1}
    return places + any(
        0 < abs(scale * figure[key] - null) < 10.0 ** (wanted - 1 - places)
        for key, wanted in digits.items()
        if known(figure.get(key))
    )


def parts(
    figure: Figure | None, kind: str = "ci", *, scale: float = 1, null: float = 0
) -> tuple[str, str]:
    """An estimate and its interval ("ci" or "adjusted"). `null` is 1 for a ratio.

    Which side of `null` a number lies on decides a finding, so that is never rounded away.
    """
    if figure is None or not known(figure["estimate"]):
        return ABSENT, ""
    estimate, low, high = (
        scale * value if known(value := figure.get(key, math.nan)) else None
        for key in ("estimate", f"{kind}_low", f"{kind}_high")
    )
    places = precision(figure, scale, null)
    if places is None or low is None or high is None:
        alone = apart(estimate, decimals(estimate / 10) if estimate else 0, null)
        if (low is None) == (high is None):
            return alone, ""
        limit = apart(end := high if low is None else low, decimals(end), null)
        return alone, f"{limit} or {'less' if low is None else 'more'}"
    if null and estimate is not None and estimate < 10:
        places = max(places, 2)
    shown = [apart(value, places, null) for value in (estimate, low, high)]
    return shown[0], f"{shown[1]} to {shown[2]}"


def interval(
    figure: Figure | None, kind: str = "ci", *, scale: float = 1, unit: str = "", null: float = 0
) -> str:
    """As in "0.21 (0.10 to 0.32)"."""
    estimate, limits = parts(figure, kind, scale=scale, null=null)
    unit *= estimate != ABSENT
    return f"{estimate}{unit} ({limits})" if limits else f"{estimate}{unit}"


def direction(figure: Figure | None, kind: str = "ci") -> int:
    """1 or −1 when the interval lies above or below zero, and 0 when it does not tell."""
    if figure is None or not (known(figure[f"{kind}_low"]) and known(figure[f"{kind}_high"])):
        return 0
    return int(figure[f"{kind}_low"] > 0) - int(figure[f"{kind}_high"] < 0)


def scaled(figure: Figure, factor: float) -> dict[str, Any]:
    """The figure in other units. A negative factor turns its intervals round."""
    turned = {"low": "high", "high": "low"} if factor < 0 else {}
    result = dict(figure)
    for key, value in figure.items():
        kind, _, end = key.partition("_")
        if key == "estimate" or (kind in ("ci", "adjusted") and end in ("low", "high")):
            name = f"{kind}_{turned[end]}" if end in turned else key
            result[name] = factor * value if known(value) else None
    if known(figure.get("std_err")):
        result["std_err"] = abs(factor) * figure["std_err"]
    return result


def listing(items: Iterable[str], most: int | None = None, *, word: str = "and") -> str:
    """As in "a, b and c", or "a, b and 3 more"."""
    words = list(items)
    if most is not None and len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return f" {word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def arm_name(name: object) -> str:
    """An arm in a sentence: "'call'", or "arm 2" where it is only a number."""
    return f"arm {name}" if re.fullmatch(r"[\d.+ ]+", str(name)) else f"'{name}'"


def capital(text: str) -> str:
    return text[:1].upper() + text[1:]


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'s' * (how_many != 1)}"


def instruction(rule: str) -> str:
    """A rule's description of who is treated, as a sentence."""
    return f"Treat {rule}." if rule in ("everyone", "no one") else f"Treat where {rule}."
