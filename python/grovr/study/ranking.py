"""The price of a readable rule: its judged value against a full ranking of people."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.seeds import derive_seed
from grovr.forests.native import Growing, Ranked, regression
from grovr.policy import Judged, Policy
from grovr.ranking.qini import maq
from grovr.ranking.rate import rank_average_treatment_effect_fit
from grovr.rules.allocation import top_share
from grovr.study.spec import StudySpec

REPLICATES, MOST_TREES, MOST_POINTS, HALVINGS = 200, 200, 50, 50


def compare_with_ranking(
    policy: Policy,
    given: Floats | None,
    spec: StudySpec,
    threads: int,
    columns: Callable[[Ints], Ints] | None = None,
) -> tuple[Json, Floats]:
    """The figures, and each judged row's priority: its best arm's predicted net benefit.

    A forest is learnt on the rule's own first order of folds. Effects that are `given` were not
    learnt here, and are judged on the same rows. `columns` limits what some training rows may use.
    """
    problem, judged = policy.problem, policy.judged.first(1)
    scores, weights, steps = problem.scores, problem.sample.weights, judged.steps[0]
    priority, best = np.full(len(scores), np.nan), np.ones(len(scores), dtype=np.intp)
    ranked = Ranked.of(problem.matrix) if given is None else None
    # Where places differ in price, treating the rule's share could cost far more than the budget.
    priced = problem.budget if problem.budget and np.ptp(problem.budget.prices[:, 1:]) else None

    def predict(train: Ints, rows: Ints) -> Floats:
        if given is not None:
            return scores.take(rows).as_rewards(np.insert(given[rows], 0, 0, axis=1))[:, 1:]
        assert ranked is not None
        train = train[weights[train] > 0]
        # Scores are noisy, so leaves are large; and a ranking needs no variance estimates.
        growing = Growing(
            num_trees=min(spec.num_trees, MOST_TREES),
            min_node_size=max(5, round(len(train) ** 0.5 / 2)),
            ci_group_size=1,
            seed=derive_seed(spec.seed, "ranking"),
            threads=threads,
        )
        taken, new = ranked.take(train), problem.matrix[rows]
        if columns is not None:
            if not len(usable := columns(train)):
                return np.zeros((len(rows), problem.arms - 1))
            taken, new = Ranked.of(problem.matrix[np.ix_(train, usable)]), new[:, usable]
        benefits = scores.benefits[train, 1:].T
        grown = (regression(taken, y, growing, weights=weights[train], new=new) for y in benefits)
        predicted: Floats = np.column_stack([np.asarray(forest.new) for forest in grown])
        return np.nan_to_num(predicted)

    def treat_the_top(train: Ints, rows: Ints) -> Floats:
        predicted, enrolled = predict(train, rows), judged.enrolled[rows]
        priority[rows], best[rows] = predicted.max(axis=1), predicted.argmax(axis=1) + 1
        if priced is not None:
            return _within_budget(predicted, priced.prices[rows], enrolled, priced.limit)
        share = np.average(1 - judged.by_order[0, rows, 0], weights=enrolled).clip(0, 1)
        top, arms = top_share(priority[rows], enrolled, share)[:, None], np.eye(problem.arms)
        chances: Floats = top * arms[best[rows]] + (1 - top) * arms[0]
        return chances

    rival = judged.rival(treat_the_top)
    rows = np.flatnonzero(steps * weights)
    # Each fold has a forest of its own, so only the order within a fold means anything.
    ranks = pd.Series(priority[rows]).groupby(steps[rows]).rank(pct=True).to_numpy()
    clusters = problem.sample.clusters[rows]
    resampling: dict[str, Any] = {
        "R": REPLICATES,
        "sample_weights": (weights * steps)[rows],
        "clusters": clusters if len(np.unique(clusters)) < len(rows) else None,
        "seed": derive_seed(spec.seed, "bootstrap"),
    }
    effects = scores.benefits[rows, best[rows]]
    curves = _curves(effects, ranks, resampling, threads, qini=spec.engine != "native")
    source = {"source": "forest" if given is None else "given"}
    return curves | _against_rule(judged, rival, priced=priced is not None) | source, priority


def _within_budget(benefits: Floats, prices: Floats, weights: Floats, limit: float) -> Floats:
    """The chances that buy most predicted benefit for the money, by halving a shadow price."""
    benefits, arms = np.insert(benefits, 0, 0, axis=1), np.eye(prices.shape[1])

    def bought(shadow: float) -> tuple[Floats, float]:
        chances = arms[(benefits - shadow * prices).argmax(axis=1)]
        return chances, float(np.average((chances * prices).sum(axis=1), weights=weights))

    if bought(0)[1] <= limit:
        return bought(0)[0]
    low, high = 0.0, 2 * float((benefits[prices > 0] / prices[prices > 0]).max())
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if bought(middle)[1] > limit else (low, middle)
    (dear, over), (cheap, under) = bought(low), bought(high)
    return cheap + (dear - cheap) * (limit - under) / (over - under)


def _curves(
    effects: Floats, ranks: Floats, resampling: dict[str, Any], threads: int, *, qini: bool
) -> Json:
    """Steps are too wide, and figures too round, to give anyone's score by subtraction."""
    points = int(np.clip(len(effects) // (3 * FEWEST_PUBLISHED), 1, MOST_POINTS))
    shares = np.arange(1, points + 1) / points
    rate = rank_average_treatment_effect_fit(effects, ranks, q=shares, **resampling)
    figures: Json = {"autoc": rate.headline.to_dict(), "toc": rate.to_dict(), "qini": None}
    for curve in figures["toc"]["rules"]:
        _blur(curve, [key for key in curve if key not in ("name", "rate", "q")])
    if qini:
        # maq stops where predicted benefit ends. Ranks trace the same curve all the way.
        found = maq(ranks, 1, effects, paired_inference=False, num_threads=threads, **resampling)
        curve = figures["qini"] = found.to_dict()
        spends = np.r_[0, shares] * curve["spend"][-1]
        curve |= {key: np.interp(spends, curve["spend"], curve[key]) for key in ("gain", "std_err")}
        curve["spend"] = spends
        _blur(curve, ["gain", "std_err"])
    return figures


def _blur(curve: Json, keys: list[str]) -> None:
    """Round to a power of two near a tenth of the usual standard error."""
    if (usual := np.nanmedian(np.array(curve["std_err"], dtype=np.float64))) > 0:
        unit = 2 ** np.round(np.log2(usual / 10))
        curve |= {key: (np.array(curve[key], np.float64) / unit).round() * unit for key in keys}


def _against_rule(rule: Judged, ranking: Judged, *, priced: bool) -> Json:
    """With the same share, gains are over random allocation. With the same money, over no one."""
    share = 1 - rule.shares[0]
    by_rule, by_ranking = (x.gain() if priced else x.gain_over_random() for x in (rule, ranking))
    gains = {"ranking_gain": by_ranking, "rule_gain": by_rule}
    gains["difference"] = ranking.gain(over=rule) if priced else ranking.gain_over_random(less=rule)
    reliable = (priced or 0 < share < 1) and by_ranking.conf_int()[0] > 0
    found: Json = {name: gain.to_dict() for name, gain in gains.items()}
    if 0 < np.abs(rule.by_order - ranking.by_order).any(axis=2).sum() < FEWEST_PUBLISHED:
        found |= {name: dict.fromkeys(found[name]) for name in ("ranking_gain", "difference")}
        reliable = False
    return found | {
        "share": share,
        "same": "budget" if priced else "share",
        "recovered": by_rule.estimate / by_ranking.estimate if reliable else None,
    }
