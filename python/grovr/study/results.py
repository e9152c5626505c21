"""One outcome's results, by attribute or as the dict that results.json holds."""

import copy
from dataclasses import dataclass
from typing import Any

from grovr.core.files import Json


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, and the one adjusted for the family."""

    estimate: float
    std_err: float
    ci_low: float
    ci_high: float
    adjusted_low: float
    adjusted_high: float


class OutcomeResult(dict[str, Any]):
    @property
    def ate(self) -> Interval:
        return Interval(**self["ate"])

    @property
    def verdict(self) -> str | None:
        return self["policy"] and str(self["policy"]["verdict"])

    @property
    def gain(self) -> dict[str, Interval]:
        """What the rule gains over each alternative."""
        return {
            name: Interval(**gain) for name, gain in (self["policy"] or {}).get("gain", {}).items()
        }

    def to_dict(self) -> Json:
        return copy.deepcopy(dict(self))
