"""Figures and lists as they are written in sentences and tables."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

ABSENT = "–"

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
    if abs(value) >= 1e15 or places > 8:
        text = f"{value:{'+' * signed}.3g}"
    else:
        text = f"{value:{'+' * (signed and round(value, places) != 0)}z,.{places}f}"
    return text.replace("-", "−")


def rough(value: float | None) -> str:
    """A number to two digits."""
    return number(value, decimals(value))


def percent(share: float | None) -> str:
    """A share in whole per cent, which reads 0% or 100% only when it is so."""
    if share is None or not known(share):
        return ABSENT
    if 1e-9 < share < 0.005:
        return "under 1%"
    return "over 99%" if 0.995 <= share < 1 - 1e-9 else f"{share:z.0%}"


def points(gap: float | None) -> str:
    """A difference between shares, in whole percentage points."""
    return number(None if gap is None else 100 * gap, 0)


def confidence(level: float) -> str:
    """A level or a setting as a percentage, with its own digits."""
    return f"{100 * level:.4g}%"


def precision(figure: Figure, scale: float = 1) -> int | None:
    """The decimal places that an estimate's interval supports, if it has one."""
    low, high = figure["ci_low"], figure["ci_high"]
    if not (known(low) and known(high)) or high - low <= 1e-12 * abs(high):
        return None
    return decimals(2.5 * scale * (high - low))


def parts(figure: Figure | None, kind: str = "ci", *, scale: float = 1) -> tuple[str, str]:
    """An estimate and its interval ("ci" or "adjusted"), with no digits past their precision."""
    if figure is None or not known(figure["estimate"]):
        return ABSENT, ""
    places = precision(figure, scale)
    if places is None:
        return number(scale * figure["estimate"]), ""
    values = [scale * figure[key] for key in ("estimate", f"{kind}_low", f"{kind}_high")]
    # A limit's sign decides a finding, so it is not rounded away.
    if direction(figure, kind):
        places += sum(round(min(map(abs, values)), places + more) == 0 for more in (0, 1))
    estimate, low, high = (number(value, places) for value in values)
    return estimate, f"{low} to {high}"


def interval(figure: Figure | None, kind: str = "ci", *, scale: float = 1, unit: str = "") -> str:
    """As in "0.21 (0.10 to 0.32)"."""
    estimate, limits = parts(figure, kind, scale=scale)
    return f"{estimate}{unit} ({limits})" if limits else f"{estimate}{unit}"


def direction(figure: Figure | None, kind: str = "ci") -> int:
    """1 or −1 when the interval lies above or below zero, and 0 when it does not tell."""
    if figure is None or not (known(figure[f"{kind}_low"]) and known(figure[f"{kind}_high"])):
        return 0
    return int(figure[f"{kind}_low"] > 0) - int(figure[f"{kind}_high"] < 0)


def listing(items: Iterable[str], most: int | None = None, *, word: str = "and") -> str:
    """As in "a, b and c", or "a, b and 3 more"."""
    words = list(items)
    if most is not None and len(words) > most + 1:
        words[most:] = [f"{len(words) - most} more"]
    return f" {word} ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def count(how_many: int, noun: str) -> str:
    return f"{how_many:,} {noun}{'s' * (how_many != 1)}"


def instruction(rule: str) -> str:
    """A rule's description of who is treated, as a sentence."""
    return f"Treat {rule}." if rule in ("everyone", "no one") else f"Treat where {rule}."
