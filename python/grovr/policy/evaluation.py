"""What allocations that were fixed beforehand are worth, and how they differ."""

import warnings
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from grovr.core.arms import match_arms
from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.core.estimate import Estimate
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.result import Result
from grovr.core.scores import Scores
from grovr.data.inputs import Rows
from grovr.data.prices import Price, charge, read_prices
from grovr.data.scores import Cost, aligned, read_scores
from grovr.display.phrases import confidence, count, interval, number, percent
from grovr.policy.figures.disclosure import nearly_same
from grovr.policy.judging.judged import Judged
from grovr.policy.judging.rivals import over_best_of
from grovr.policy.problem import column_means, row_sums
from grovr.rules.allocation import arm_chances, in_arms_of, top_share
from grovr.rules.tree import PolicyTree

if TYPE_CHECKING:
    from matplotlib.axes import Axes

type Allocation = PolicyTree | VectorLike | TableLike | Hashable
type Ranking = VectorLike | TableLike | Mapping[Hashable, VectorLike]

HEADS = {"treat_none": "over no one", "treat_all": "over everyone", "random": "over random"}


def evaluate_policy(
    policies: Mapping[str, Allocation] | Allocation | None,
    Gamma: TableLike | Scores,
    *,
    X: TableLike | None = None,
    rankings: Mapping[str, Ranking] | None = None,
    share: float | Sequence[float] | None = None,
    control: object = None,
    clusters: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    enrolled: VectorLike | None = None,
    lower_is_better: bool = False,
    cost: Cost = 0.0,
    price: Price | None = None,
    worth: float | None = None,
    level: float = 0.95,
) -> "Evaluation":
    """Estimate the value of each allocation, and the paired difference between every two.

    Use rows that played no part in choosing the allocations, or their gains are overstated.

    Args:
        policies: One allocation, or several by name. Each is a rule, with `X`; a column of arms'
            names (with two arms also 0/1, yes/no or chances); a table with each arm's chance; or
            one arm or chance for everyone. For the treatment observed in these data, pass its
            propensity: the scores depend on the treatment itself.
        Gamma: A column of doubly robust scores for each arm, in the outcome's own units.
        X: The columns that the rules read.
        rankings: Priorities by name. The highest are treated, up to `share`, and ties draw lots.
            With several treatments, a ranking has a column for each arm that it may give, and a
            row is offered the arm for which it ranks highest.
        share: The share that a ranking treats, or several to compare.
        control: The untreated arm, unless the names of Gamma's columns leave no doubt.
        clusters: Ids of the units that were sampled or assigned together.
        sample_weights: Each row's weight in the population.
        enrolled: Weights for shares and spending, where those also count rows with no score.
        cost: What treatment costs in the outcome's units, or a dict with each arm's.
        price: What it costs in money: a number, a column, or either for each arm.
        worth: The money that a unit of the outcome is worth, so that prices count as costs.
        level: Of each interval, and of the adjusted intervals of all the differences at once.
    """
    check_number("level", level, 0, 1, strict=True)
    design = {"control": control, "clusters": clusters, "sample_weights": sample_weights}
    rows, scores = read_scores(Gamma, cost, lower_is_better=lower_is_better, **design)
    if len(np.unique(scores.sample.clusters[scores.sample.weights > 0])) < 2:
        raise InputError("A standard error needs at least two rows, in different clusters.")
    weights = rows.weights(enrolled, "enrolled")
    weights = scores.sample.weights if weights is None else weights
    if not isinstance(policies, Mapping):
        policies = {} if policies is None else {"policy": policies}
    found = [(str(k), _chances(rows, scores, X, v, str(k))) for k, v in policies.items()]
    if bool(rankings) != (share is not None):
        raise InputError("A ranking and share= go together: treat that share, highest first.")
    if not isinstance(rankings, Mapping | None):
        raise InputTypeError('rankings must name each ranking, as in {"risk": df["risk"]}.')
    for name, ranking in (rankings or {}).items():
        arm, priority = _offers(rows, scores.arms, ranking, str(name))
        for top in np.atleast_1d(np.asarray(share)).tolist():
            treated = top_share(priority, weights, top)[:, None]
            chances = treated * arm + (1 - treated) * scores.chances(0)
            found.append((f"{name}, top {confidence(top)}", chances))
    names = [name for name, _ in found]
    if not names:
        raise InputError("Give at least one rule, column of decisions or ranking.")
    if twice := [name for name in names if names.count(name) > 1]:
        raise InputError(f"Two allocations are called {twice[0]!r}. Give each once.")
    prices = None if price is None else read_prices(rows, price, scores.arms)
    _warn_of_a_handful(found, scores)
    return Evaluation(charge(scores, prices, worth), weights, dict(found), prices, level)


def _chances(
    rows: Rows, scores: Scores, X: TableLike | None, policy: Allocation, name: str
) -> Floats:
    if isinstance(policy, Result) and not isinstance(policy, PolicyTree):
        raise InputTypeError(f"{name!r} is a result. Pass its rule, such as policy.recommended.")
    if policy is None:
        raise InputError(f"{name!r} is None. An inconclusive verdict recommends no rule.")
    if not isinstance(policy, PolicyTree):
        return arm_chances(rows, policy, repr(name), scores.arms)
    if X is None:
        raise InputError(f"{name!r} is a rule. Give the columns that it reads in X=.")
    return in_arms_of(policy, scores.arms).chances(aligned(rows, X)).to_numpy()


def _offers(
    rows: Rows, arms: Sequence[Hashable], ranking: Ranking, name: str
) -> tuple[Floats, Floats]:
    """The arm that each row would get, as chances, and its priority."""
    if isinstance(ranking, pd.DataFrame) and (len(arms) > 2 or ranking.shape[1] > 1):
        ranking = dict(ranking.items())
    if not isinstance(ranking, Mapping):
        if len(arms) > 2:
            raise InputError(
                f"The ranking {name!r} does not say which arm to give. Put it under the name of "
                f"one of {listing(arms[1:])}, or give a ranking for each."
            )
        ranking = {arms[1]: ranking}
    priorities = np.full((len(rows), len(arms)), -np.inf)
    for arm, column in ranking.items():
        named = [i for i in range(1, len(arms)) if match_arms([arm], [arms[i]])]
        if len(named) != 1:
            raise InputError(f"The ranking {name!r} must be for {listing(arms[1:])}; got {arm!r}.")
        priorities[:, named[0]] = rows.numbers(column, "Priority")
    highest = priorities.max(axis=1)
    offered = priorities == highest[:, None]
    return offered / offered.sum(axis=1, keepdims=True), highest


def _warn_of_a_handful(found: list[tuple[str, Floats]], scores: Scores) -> None:
    whole = [(f"{arm} for everyone", scores.chances(i)) for i, arm in enumerate(scores.arms)]
    for (first, a), (second, b) in combinations(found + whole, 2):
        if first in dict(found) and nearly_same(a, b, scores.sample.weights > 0):
            warnings.warn(
                f"{first!r} and {second!r} differ for fewer than {FEWEST_PUBLISHED} people, so "
                "their difference is those people's own figure. Do not publish both.",
                GrovrWarning,
                stacklevel=3,
            )


@dataclass(frozen=True, repr=False, eq=False)
class Evaluation(Result):
    """Each allocation's value and gains. They are net of cost, and more is better."""

    scores: Scores
    enrolled: Floats
    chances: dict[str, Floats]
    prices: Floats | None
    level: float

    def _judged(self, name: str) -> Judged:
        check_choice("The allocation", name, list(self.chances))
        once = np.ones((1, len(self.scores)), np.int8)
        return Judged(self.scores, self.enrolled, once, self.chances[name][None])

    @cached_property
    def _best_arm(self) -> int:
        return 1 + int(column_means(self.scores.sample.weights, self.scores.rewards)[1:].argmax())

    @cached_property
    def value(self) -> dict[str, Estimate]:
        """The mean reward. It is empty where the scores hold only differences between arms."""
        return {name: self._judged(name).value() for name in self.chances if self.scores.levels}

    @cached_property
    def gain(self) -> dict[str, dict[str, Estimate]]:
        """Over no one, the best-looking arm for everyone, and the same shares at random."""
        treatments = len(self.scores.arms) - 1
        return {
            name: {
                "treat_none": (judged := self._judged(name)).gain(),
                "treat_all": over_best_of(judged.gain(over=self._best_arm), treatments),
                "random": judged.gain_over_random(),
            }
            for name in self.chances
        }

    def difference(self, first: str, second: str) -> Estimate:
        """What the first gains over the second. Rows on which they agree add no noise."""
        return self._judged(first).gain(over=self._judged(second))

    @cached_property
    def differences(self) -> dict[tuple[str, str], Estimate]:
        return {pair: self.difference(*pair) for pair in combinations(self.chances, 2)}

    @property
    def adjusted_level(self) -> float:
        """The level at which the intervals of all the differences hold at once."""
        return 1 - (1 - self.level) / max(len(self.differences), 1)

    def _figures(self, name: str) -> Json:
        shares, spend = column_means(self.enrolled, self.chances[name]).tolist(), None
        if self.prices is not None:
            paid = row_sums(self.chances[name], self.prices)
            spend = float(np.average(paid, weights=self.enrolled))
        return {
            "share_treated": sum(shares[1:]),
            "shares": dict(zip(map(str, self.scores.arms), shares, strict=True)),
            "spend": spend,
            "value": self.value[name].to_dict(self.level) if self.value else None,
            "gain": {over: gain.to_dict(self.level) for over, gain in self.gain[name].items()},
        }

    def to_dict(self) -> Json:
        return {
            "n": int(np.count_nonzero(self.scores.sample.weights)),
            "level": self.level,
            "adjusted_level": self.adjusted_level,
            "best_arm": str(self.scores.arms[self._best_arm]),
            "policies": {name: self._figures(name) for name in self.chances},
            "differences": [
                {"policy": a, "over": b, **gain.to_dict(self.level, adjusted=self.adjusted_level)}
                for (a, b), gain in self.differences.items()
            ],
        }

    def to_frame(self) -> pd.DataFrame:
        """A row for each allocation's value, and for its gain over each baseline or other."""
        found, rows = self.to_dict(), []
        for name, own in found["policies"].items():
            about = {"policy": name, "share_treated": own["share_treated"], "spend": own["spend"]}
            figures = [("value", own["value"])] if own["value"] else []
            figures += [(f"gain over {over}", gain) for over, gain in own["gain"].items()]
            figures += [
                (f"difference from {gain['over']}", {k: gain[k] for k in list(gain)[2:]})
                for gain in found["differences"]
                if gain["policy"] == name
            ]
            rows += [about | {"figure": kind} | figure for kind, figure in figures]
        return pd.DataFrame(rows).set_index(["policy", "figure"]).dropna(axis=1, how="all")

    def _heading(self) -> str:
        scored = count(int(np.count_nonzero(self.scores.sample.weights)), "row")
        net = "" if self.scores.costs is None else ", net of cost"
        return (
            f"Gains for each person on {scored}{net}, with {confidence(self.level)} intervals. "
            "More is better."
        )

    def __repr__(self) -> str:
        found, lines = self.to_dict(), [self._heading()]
        heads = dict(HEADS)
        if len(self.scores.arms) > 2:
            heads["treat_all"] = f"over {found['best_arm']!r} for everyone"
        width = max(map(len, heads.values()))
        for name, own in found["policies"].items():
            given = [f"{percent(s)} {arm!r}" for arm, s in own["shares"].items()][1:]
            about = f"treats {percent(own['share_treated'])}"
            about += f" ({', '.join(given)})" * (len(given) > 1)
            if own["spend"] is not None:
                about += f" and spends {number(own['spend'])} a person"
            lines += ["", f"{name}: {about}"]
            lines += [f"  {heads[k]:<{width}}  {interval(v)}" for k, v in own["gain"].items()]
        if pairs := found["differences"]:
            joint = f", with intervals that hold for all {len(pairs)} at once" * (len(pairs) > 1)
            lines += ["", f"Paired differences{joint}:"]
            lines += [f"  {d['policy']} over {d['over']}: {interval(d, 'adjusted')}" for d in pairs]
        return "\n".join(lines)

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        from grovr.policy.plots import plot_evaluation

        return plot_evaluation(self.to_dict(), ax=ax)
