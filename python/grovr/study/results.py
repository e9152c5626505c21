"""One outcome's results, by attribute or as the dict that results.json holds."""

import copy
from dataclasses import dataclass, fields
from typing import Any

from grovr.core.files import Json
from grovr.study.spec import OVERALL


def ruled(results: Json) -> dict[str, tuple[int, Json]]:
    """Each finished outcome, and any weighted sum of them, with its number counted from 1."""
    names = results["spec"]["outcomes"]
    found = {
        name: (names.index(name) + 1, figures) for name, figures in results["outcomes"].items()
    }
    return found | ({OVERALL: (len(names) + 1, results[OVERALL])} if results.get(OVERALL) else {})


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% interval, and the one adjusted for the family."""

    estimate: float
    std_err: float
    ci_low: float
    ci_high: float
    adjusted_low: float
    adjusted_high: float

    @classmethod
    def each(cls, named: Json) -> dict[str, "Interval"]:
        return {name: cls(*(x.get(f.name) for f in fields(cls))) for name, x in named.items()}


class OutcomeResult(dict[str, Any]):
    @property
    def contrasts(self) -> dict[str, Interval]:
        """Each arm against the control."""
        return Interval.each(self.get("contrasts") or {"treated": self["ate"]})

    @property
    def ate(self) -> Interval | None:
        """None with more than two arms."""
        return self.contrasts["treated"] if self["ate"] else None

    @property
    def verdict(self) -> str | None:
        return str(self["policy"]["verdict"]) if self["policy"] else None

    @property
    def gain(self) -> dict[str, Interval]:
        """What the rule gains over each alternative."""
        return Interval.each((self["policy"] or {}).get("gain", {}))

    @property
    def other_outcomes(self) -> dict[str, Interval]:
        """What the rule does to each other outcome."""
        return Interval.each((self["policy"] or {}).get("other_outcomes", {}))

    def to_dict(self) -> Json:
        return copy.deepcopy(dict(self))
