"""A results dict with the names, units and levels that every sentence, table and figure needs."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from grovr.core.columns import find
from grovr.core.errors import InputError
from grovr.core.files import Json
from grovr.core.levels import TRUTH_WORDS, level_key
from grovr.display.phrases import (
    Figure,
    arm_name,
    capital,
    confidence,
    direction,
    interval,
    known,
    listing,
    money,
    number,
    parts,
    percent,
    with_unit,
)
from grovr.report.older import brought_up_to_date
from grovr.report.restate import restated
from grovr.rules.tree import PolicyTree
from grovr.rules.wording import DENIALS

OVERALL = "overall"
POINTS = "percentage points"
ACTIONS = ("Do not treat", "Treat")


def widest(figure: Figure | None) -> str:
    """The interval that findings rest on: the adjusted one, where there is one."""
    return "adjusted" if figure and "adjusted_low" in figure else "ci"


def sign(figure: Figure | None) -> int:
    return direction(figure, widest(figure))


def firm(figure: Figure | None) -> str:
    """An estimate with the interval that findings rest on."""
    return interval(figure, widest(figure))


def trusted(arm: Json) -> bool:
    """Whether an arm's average effect supports any claim."""
    return not (arm["overlap"]["poor"] or arm["adjustment"]["failed"])


def frontiers_of(outcome: Json) -> list[Json]:
    found = outcome["frontiers"] or {}
    return [f for f in (found.get("budget"), *(found.get("gap") or {}).values()) if f]


class StudyView:
    """A study's results, of any format."""

    def __init__(self, results: Json) -> None:
        self.results = results = brought_up_to_date(results)
        self.spec: Json = results["spec"]
        self.data: Json = results["data"]
        self.level: float = results["adjusted_level"]
        self.made: Json = results.get("made", {})
        self.arms: list[str] = list(self.data["arm_rows"])
        self.columns = {column["column"] for column in self.data["columns"]}
        self.several_arms = len(self.arms) > 2
        self.outcomes = [OutcomeView(self, *item) for item in results["outcomes"].items()]
        self.overall = (
            OutcomeView(self, OVERALL, results["overall"]) if results["overall"] else None
        )
        self.decided = [self.overall, *self.outcomes] if self.overall else self.outcomes

    def outcome(self, name: str) -> "OutcomeView":
        found = {outcome.name: outcome for outcome in self.decided}
        name = find([*found, *self.results["failures"]], name)
        if name not in found:
            raise InputError(f"Outcome {name!r} failed: {self.results['failures'][name]}")
        return found[name]

    def label(self, column: str) -> str:
        return str(self.results["labels"].get(column, column))

    def labels(self, columns: Iterable[str], most: int | None = 15) -> str:
        return listing(map(self.label, columns), most)

    def caption(self, column: str) -> str:
        """As in "Weight, kg"."""
        return ", ".join(filter(None, [self.label(column), self.results["units"].get(column)]))

    def trait(self, row: Json) -> str:
        """A covariate, or one of its levels."""
        name, level = row["covariate"], row["level"]
        # "Has diabetes" needs no ": 1", though "Sex" does.
        stated = self.label(name).partition(" ")[0].lower() in DENIALS
        if level is None or (stated and TRUTH_WORDS.get(level_key(level))):
            return self.caption(name)
        return f"{self.label(name)}: {level}"

    def arm(self, name: str) -> str:
        """An arm as a heading."""
        if self.several_arms:
            return name if arm_name(name) == f"'{name}'" else capital(arm_name(name))
        return "Control" if name == self.arms[0] else "Treated"

    def money(self, amount: float | None) -> str:
        return with_unit(money(amount), self.results["units"].get("money"))

    def money_interval(self, figure: Figure | None) -> str:
        """A cost for each unit gained has no upper limit where the gain may be zero."""
        if not figure:
            return self.money(None)
        low, high = (figure[f"{widest(figure)}_{end}"] for end in ("low", "high"))
        limits = f"{self.money(low)} " + (f"to {self.money(high)}" if known(high) else "or more")
        return self.money(figure["estimate"]) + f" ({limits})" * known(low)

    def worth(self, outcome: str) -> float | None:
        """The money that a unit of an outcome is worth."""
        given: float | dict[str, float] | None = self.spec["worth"]
        return given.get(outcome) if isinstance(given, dict) else given

    def share(self, share: float | None) -> str:
        """As in "30% of people", with whatever weights the share carries."""
        return f"{percent(share)} of people{self.weighting}"

    @property
    def weighting(self) -> str:
        if self.spec["equalize_cluster_weights"]:
            return " in the average cluster"
        return " (weighted)" if self.spec["weight"] else ""

    @property
    def title(self) -> str:
        treatment = self.label(self.spec["treatment"])
        return str(self.spec["title"] or f"Effects of “{treatment}”, and whom to treat")

    @property
    def randomised(self) -> bool:
        return self.spec["propensity"] is not None or self.spec["strata"] is not None

    @property
    def treated(self) -> str:
        """What those whom a rule picks are."""
        return "offered it" if self.spec["received"] else "treated"

    @property
    def control_has_price(self) -> bool:
        """Prices then count only for what they add to it."""
        price, control = self.spec["price"], self.arms[0]
        names = {level_key(control), level_key(self.data["arms"][control])}
        return isinstance(price, dict) and any(price[a] for a in price if level_key(a) in names)

    @property
    def decided_together(self) -> bool:
        """Whether one recommendation, for the outcomes together, comes before the others."""
        return bool(self.overall and self.overall.recommendation)

    @property
    def comparisons(self) -> int:
        """The number of effects that the adjusted level allows for."""
        return int(self.results["family_size"]) * (len(self.arms) - 1)

    @property
    def needs_evalues(self) -> bool:
        return any(arm["evalue"]["needed"] for o in self.outcomes for arm in o["by_arm"].values())

    @property
    def current(self) -> str:
        """What the figures for today's allocation are about."""
        return str(self.made.get("current", "current practice"))


@dataclass(frozen=True, eq=False)
class OutcomeView:
    """One outcome, or the weighted sum of them. Its items are `saved`'s, in the units shown."""

    study: StudyView = field(repr=False)
    name: str
    saved: Json = field(repr=False)

    def __getitem__(self, key: str) -> Any:
        return self._shown[key]

    @cached_property
    def _shown(self) -> Json:
        return restated(self.saved, self.scale, self.study.results["labels"], self.study.columns)

    @property
    def is_overall(self) -> bool:
        return self is self.study.overall

    @property
    def ends(self) -> list[float] | None:
        """The two values of an outcome whose mean is a chance."""
        return self.saved.get("values")

    @property
    def scale(self) -> float:
        return 100 / (self.ends[1] - self.ends[0]) if self.ends else 1

    @property
    def id(self) -> str:
        """A name for files and links that is safe and unique whatever the outcome is called."""
        words = "-".join(re.findall("[a-z0-9]+", self.name.lower()))[:40].strip("-")
        position = 0 if self.is_overall else self.study.spec["outcomes"].index(self.name) + 1
        return f"{position:02}-{words or 'outcome'}"

    @cached_property
    def label(self) -> str:
        """What was estimated, which for a change or a censored time is not the column itself."""
        if self.is_overall:
            return "All outcomes together"
        label, kind = self.study.label(self.name), self.saved["kind"]
        if kind in ("restricted_mean", "survival_chance"):
            unit = self.study.results["units"].get(self.name)
            horizon = with_unit(f"{self.saved['horizon']:,g}", unit)
            what = "restricted mean to" if kind == "restricted_mean" else "chance of passing"
            return f"{label} ({what} {horizon})"
        if self.ends and self.ends[0]:  # 1 and 2 may stand for yes and no.
            return f"{label} (chance of {self.ends[1]:,.10g})"
        return f"{label} (change)" if kind == "change" else label

    @property
    def unit(self) -> str | None:
        """The unit of a difference in the outcome."""
        if self.is_overall:
            return "weighted SDs"
        unit = self.study.results["units"].get(self.name)
        return POINTS if self.ends or unit == "%" else unit

    @property
    def caption(self) -> str:
        return ", ".join(filter(None, [self.label, self.unit]))

    @property
    def in_units(self) -> str:
        return f"in {self.unit}" if self.unit else f"in the units of {self.label}"

    @property
    def policy(self) -> Json | None:
        return self["policy"] or None

    @property
    def verdict(self) -> str | None:
        return self.policy["verdict"] if self.policy else None

    @property
    def recommendation(self) -> str | None:
        return self.policy["recommendation"] if self.policy else None

    @property
    def worth_of_advice(self) -> Json:
        """The share, gain and spending of a recommendation that treats anyone, and else empty."""
        treats = self.policy and self.verdict != "treat_none"
        return (self["policy"]["money"]["recommended"] if treats else None) or {}

    @property
    def over_current(self) -> Json | None:
        """What the recommendation gains over current practice, if that was given."""
        policy: Json = self["policy"]
        return (
            policy["gain"].get("current")
            if self.verdict == "target"
            else policy.get("over_current")
        )

    @property
    def mixture(self) -> dict[str, float]:
        """Each treatment's share, where a lottery is between two of them."""
        if self.verdict != "lottery":
            return {}
        chances = (
            PolicyTree.from_dict(self["policy"]["recommended"])
            .ends[0]
            .chances(len(self.study.arms))
        )
        return (
            {} if chances[0] else {a: x for a, x in zip(self.study.arms, chances, strict=True) if x}
        )

    @property
    def costs(self) -> bool:
        """Whether rewards are net of a cost."""
        return any(arm["mean_cost"] for arm in self["by_arm"].values())

    @cached_property
    def tree(self) -> PolicyTree:
        """The best rule found, with its actions as a reader should see them."""
        tree = PolicyTree.from_dict(self["policy"]["tree"])
        tree = replace(tree, control_first=True)
        return tree if self.study.several_arms else replace(tree, actions=ACTIONS)

    @property
    def frontiers(self) -> list[Json]:
        return frontiers_of(self._shown)

    @property
    def searches(self) -> dict[str, Json]:
        """NEXIS's search for each arm, if it was run."""
        return {
            name: arm["modifiers"] for name, arm in self["by_arm"].items() if arm.get("modifiers")
        }

    @property
    def doubted(self) -> list[str]:
        """The arms whose average effect supports no claim."""
        return [name for name, arm in self["by_arm"].items() if not trusted(arm)]

    @property
    def sound(self) -> bool:
        return not self.doubted

    @property
    def instruction(self) -> str:
        """The best rule found, recommended or not."""
        return str(self["policy"].get("instruction") or self.tree.instruction())

    def helps(self, effect: Figure | None) -> int:
        """1 for an effect that is reliably good, −1 for one that is reliably bad, and else 0."""
        return sign(effect) * (-1 if self["lower_is_better"] else 1)

    def amount(self, figure: Figure | None, level: float | None = None) -> str:
        """As in "2.1 kg (1.0 to 3.2)", which names the interval's `level` if that is given."""
        estimate, limits = parts(figure, widest(figure))
        if level is not None and limits:
            limits = (
                f"{confidence(level if widest(figure) == 'adjusted' else 0.95)} interval {limits}"
            )
        return with_unit(estimate, self.unit) + f" ({limits})" * bool(limits)

    def mean(self, arm: str, places: int | None) -> str:
        """An arm's mean, which for a chance is a percentage."""
        means = self.saved["arm_means"]
        value = means[arm]["estimate"] if means else None
        if self.ends and value is not None:
            return number(self.scale * (value - self.ends[0]), places) + "%"
        return number(value, places)
