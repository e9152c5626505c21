"""The first screen: for each recommendation, who is treated, what is gained and what it costs."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from grovr.core.files import Json
from grovr.display.phrases import (
    arm_name,
    confidence,
    count,
    interval,
    known,
    listing,
    number,
    parts,
    percent,
    scaled,
    with_unit,
)
from grovr.report import checks, decision, equity
from grovr.report.findings import some
from grovr.report.view import OutcomeView, StudyView, sign, widest

MOST_GAINS = 4
ALL = 1 - 1e-9
ALLOWS_FOR_TAKE_UP = " Only those who take it up cost anything."


class Answer(NamedTuple):
    figure: str
    detail: str = ""
    about: str = ""  # The outcome, where there are several.


@dataclass(frozen=True)
class Advice:
    """One recommendation, and the outcomes that call for it."""

    outcomes: list[OutcomeView]

    @property
    def first(self) -> OutcomeView:
        return self.outcomes[0]

    @property
    def facts(self) -> dict[str, list[Answer]]:
        """The three questions and their answers, unless no one is treated."""
        if not self.first.worth_of_advice:
            return {}
        return {
            f"Who is {self.first.study.treated}": [who(self.first)],
            "What is gained": self._gains(),
            "What it costs": [cost(*self.outcomes)],
        }

    @property
    def _weighed(self) -> list[OutcomeView]:
        """What the outcomes together are made of, with the heaviest first."""
        weights = self.first["weights"] if self.first.is_overall else {}
        weighed = [outcome for outcome in self.first.study.outcomes if outcome.name in weights]
        return sorted(weighed, key=lambda outcome: -weights[outcome.name])

    @property
    def _parts(self) -> dict[OutcomeView, Json]:
        """The effect on each of those that is shown as a gain."""
        effects = {o: decision.effect_on(self.first, o) for o in self._weighed[:MOST_GAINS]}
        return {outcome: effect for outcome, effect in effects.items() if effect}

    def _gains(self) -> list[Answer]:
        if self.first.is_overall:
            together = gain(self.first)
            said = f"Together, {together.figure}: {together.detail}"
            return [*(_change(*part) for part in self._parts.items()), Answer("", said)]
        several, rest = len(self.outcomes) > 1, len(self.outcomes[MOST_GAINS:])
        gains = [gain(o)._replace(about=o.label * several) for o in self.outcomes[:MOST_GAINS]]
        return gains + [Answer("", f"It also gains in {count(rest, 'other outcome')}.")] * (
            rest > 0
        )

    @property
    def reasons(self) -> list[str]:
        said = [decision.reason(self.first)]
        if self.first.verdict == "treat_none":
            said += [
                s for outcome in self.outcomes[:MOST_GAINS] for s in decision.averages(outcome)
            ]
        return [*said, *self._against_current(1), *self._side_effects(1)]

    @property
    def simpler(self) -> list[str]:
        """The rule of one question, unless any of the outcomes gains from a second."""
        said = [decision.simpler(outcome) for outcome in self.outcomes]
        return said[0] if all(said) else []

    @property
    def cautions(self) -> list[str]:
        """What must be read with it: its side effects, fairness and frailty."""
        said = [*self._side_effects(-1), *self._against_current(-1), *self._against_current(0)]
        said += equity.concerns(self.first)
        if self.first.verdict == "treat_none":
            return said
        said += checks.reach(self.outcomes)
        rests_on = self._weighed if self.first.is_overall else self.outcomes
        return said + checks.frailties(self.first.study, rests_on)

    def _against_current(self, way: int) -> Iterator[str]:
        gains = {o: gain for o in self.outcomes if (gain := o.over_current) and sign(gain) == way}
        if not gains:
            return
        if way < 0:
            losses = (
                f"{o.amount(scaled(gain, -1))}{f' in {o.label}' * (len(self.outcomes) > 1)}"
                for o, gain in gains.items()
            )
            lost = listing(losses, MOST_GAINS)
            yield f"It does worse than current practice, by {lost} per person."
            yield (
                "But current practice goes well over the budget."
                if self.first["policy"].get("current_over_budget")
                else "If that can continue, do not change to this."
            )
            return
        on = f" on {some(self.first.study, [o.label for o in gains])}"
        verb = "beats" if way else "is not shown to beat"
        yield f"It {verb} current practice{on * (len(gains) < len(self.outcomes))}."

    def _side_effects(self, way: int) -> Iterator[str]:
        """The other outcomes that it reliably improves, or worsens."""
        first, study = self.first, self.first.study
        others = [o for o in study.outcomes if o not in self.outcomes and first.worth_of_advice]
        effects = {
            o: decision.effect_on(first, o) for o in others if way < 0 or o not in self._parts
        }
        found = {o: effect for o, effect in effects.items() if effect and o.helps(effect) == way}
        verb = "worsens" if way < 0 else "also improves"
        if len(found) > MOST_GAINS or (found and way > 0):
            yield f"It {verb} {some(study, [other.label for other in found])}."
        elif found:
            sizes = (f"{o.label} by {o.amount(scaled(x, sign(x)))}" for o, x in found.items())
            yield f"It {verb} {listing(sizes)}."


def advice(study: StudyView) -> list[Advice]:
    """Each different recommendation. That for the outcomes together stands first, and alone."""
    same: dict[tuple[bool, str], list[OutcomeView]] = {}
    for outcome in study.decided:
        if outcome.recommendation:
            same.setdefault((outcome.is_overall, outcome.recommendation), []).append(outcome)
    return [Advice(outcomes) for outcomes in same.values()]


def overview(study: StudyView) -> str | None:
    """How the decisions fit together, unless there is just one."""
    if study.overall:
        weights = study.overall["weights"]
        named = listing((f"{study.label(name)} × {w:g}" for name, w in weights.items()), 6)
        return f"One decision weighs the outcomes, each in its standard deviations: {named}."
    if len(found := advice(study)) > 1:
        return (
            "The outcomes call for different allocations, and a programme can follow only one. "
            "Give the study overall weights to get one rule for them together."
        )
    return None if found else "No allocation is recommended."


def who(outcome: OutcomeView) -> Answer:
    study, policy, money, said = outcome.study, outcome["policy"], outcome.worth_of_advice, []
    given = outcome.mixture
    if study.several_arms and outcome.verdict == "target":
        given = {arm: policy["shares"][arm] for arm in study.arms[1:] if policy["shares"][arm]}
    if given:
        said.append(
            listing(f"{percent(share)} get {arm_name(arm)}" for arm, share in given.items()) + "."
        )
    everyone = money["share_treated"] >= ALL
    if totals := money["totals"]:
        some_of = "All" if everyone else f"About {number(totals['treated'], 0)} of"
        said.append(f"{some_of} {number(totals['population'], 0)}.")
    if (budget := policy["budget"]) and budget["kind"] == "share":
        said.append(f"There are places for {confidence(budget['limit'])}.")
    return Answer("Everyone" if everyone else study.share(money["share_treated"]), " ".join(said))


def gain(outcome: OutcomeView) -> Answer:
    money, study = outcome.worth_of_advice, outcome.study
    figure, (noun, fewer) = money["gain"], counted(outcome)
    estimate, limits = parts(figure, widest(figure))
    way = _way(outcome, lower=outcome["lower_is_better"])
    if money.get("net_of_cost") or outcome.is_overall:
        way = "better" + ", net of cost" * bool(money.get("net_of_cost"))
    # The level for one arm allows for its having been chosen.
    level = outcome["policy"]["level"] if outcome.verdict == "target" else study.level
    over = ", averaged over everyone, treated or not" * (money["share_treated"] < ALL)
    said = [f"{confidence(level)} interval {limits}{over}."] * bool(limits)
    if (needed := money["number_needed_to_treat"]) and known(needed["estimate"]):
        case = f"One {noun} fewer" if fewer else f"One more {noun}"
        said.append(f"{case} for every {interval(needed, widest(needed))} {study.treated}.")
    if money["totals"] and not outcome.is_overall:
        cases = f" {'fewer' if fewer else 'more'} {noun}s" * bool(outcome.ends)
        said.append(f"In all, {total_gain(outcome, money)}{cases}.")
    return Answer(f"{with_unit(estimate, outcome.unit)} {way}", " ".join(said))


def _change(outcome: OutcomeView, effect: Json) -> Answer:
    """An effect that may go either way."""
    if not (way := sign(effect)):
        return Answer("no clear change", f"{outcome.amount(effect)}.", outcome.label)
    estimate, limits = parts(scaled(effect, way), widest(effect))
    said = f"{confidence(outcome.study.level)} interval {limits}."
    size = f"{with_unit(estimate, outcome.unit)} {_way(outcome, lower=way < 0)}"
    size += ", which is worse" * (outcome.helps(effect) < 0)
    return Answer(size, said, outcome.label)


def _way(outcome: OutcomeView, *, lower: bool) -> str:
    return (("longer", "shorter") if outcome["kind"] == "restricted_mean" else ("higher", "lower"))[
        lower
    ]


def counted(outcome: OutcomeView) -> tuple[str, bool]:
    """What a chance counts, and whether a gain is fewer of them."""
    if outcome["kind"] == "survival_chance":
        return "event", not outcome["lower_is_better"]
    return "case", outcome["lower_is_better"]


def total_gain(outcome: OutcomeView, money: Json) -> str:
    """For a chance, it is a number of cases."""
    total = money["totals"]["gain"]
    if outcome.ends:
        return interval(total, widest(total), scale=outcome.scale / 100)
    return outcome.amount(total)


def unit_cost(outcome: OutcomeView, money: Json) -> str | None:
    """The money spent for each unit gained, which for a chance is a case."""
    if not (each := money["cost_per_unit"]) or not known(each["estimate"]):
        return None
    return outcome.study.money_interval(scaled(each, 100 / outcome.scale) if outcome.ends else each)


def unit_gained(outcome: OutcomeView) -> str:
    noun, fewer = counted(outcome)
    return f"{noun} {'averted' if fewer else 'gained'}" if outcome.ends else "unit of gain"


def cost(*outcomes: OutcomeView) -> Answer:
    """Of the recommendation that these outcomes share."""
    study, money = outcomes[0].study, outcomes[0].worth_of_advice
    if money["spend"] is None:
        costed = [outcome for outcome in outcomes if outcome.costs]
        if not costed:
            return Answer("No price given", "Treatment is taken to be free.")
        amounts = (_own_cost(o) + f" of {o.label}" * (len(outcomes) > 1) for o in costed)
        basis = f"For each person {study.treated}, in the outcome's units."
        return Answer(
            listing(amounts, 2), basis + ALLOWS_FOR_TAKE_UP * bool(study.spec["received"])
        )
    said = ["Averaged over everyone enrolled."] * (money["share_treated"] < ALL)
    said += ["This is on top of the control's price, as is any budget."] * study.control_has_price
    if (budget := outcomes[0]["policy"]["budget"]) and budget["kind"] == "money":
        said.append(f"The budget is {study.money(budget['limit'])} per person.")
    if money["totals"]:
        said.append(f"In all, {study.money(money['totals']['spend'])}.")
    place = "for each who takes it up" if study.spec["received"] else "a place"
    for outcome in outcomes[:MOST_GAINS]:
        own, of = outcome.worth_of_advice, f" in {outcome.label}" * (len(outcomes) > 1)
        if each := unit_cost(outcome, own):
            said.append(f"Each {unit_gained(outcome)}{of} costs {each}.")
        if study.worth(outcome.name) and (even := own["break_even_price"]):
            said.append(
                f"The gain{of} pays for a price of up to {study.money_interval(even)} {place}."
            )
    if not any(outcome.costs for outcome in outcomes):
        said.append("Whether the gain is worth this was not tested.")
    return Answer(f"{study.money(money['spend'])} per person", " ".join(said))


def _own_cost(outcome: OutcomeView) -> str:
    costs = [arm["mean_cost"] for arm in outcome["by_arm"].values()]
    ends = dict.fromkeys(number(end(costs)) for end in (min, max))
    return with_unit(" to ".join(ends), outcome.unit)
