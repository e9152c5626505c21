"""The price of a readable rule: its held-out value against the forest's own ranking."""

from typing import Any

import numpy as np

from grovr.core.arrays import Floats
from grovr.core.files import Json
from grovr.core.seeds import derive_seed
from grovr.fairness.allocation import top_share
from grovr.policy.learn import Policy
from grovr.policy.value import gain_over_random
from grovr.ranking.qini import maq
from grovr.ranking.rate import rank_average_treatment_effect_fit

REPLICATES = 200


def compare_with_ranking(policy: Policy, priority: Floats, threads: int) -> Json:
    """`priority` is each held-out row's predicted net benefit, from a forest that saw none."""
    problem = policy.problem
    sample, effects = problem.held_out, problem.effects[problem.test]
    clustered = len(np.unique(sample.clusters)) < len(effects)
    resampling: dict[str, Any] = {
        "R": REPLICATES,
        "sample_weights": sample.weights if np.ptp(sample.weights) else None,
        "clusters": sample.clusters if clustered else None,
        "seed": derive_seed(problem.settings.seed, "bootstrap"),
    }
    rate = rank_average_treatment_effect_fit(effects, priority, **resampling)
    qini = None
    if problem.settings.engine != "native":
        # maq stops where predicted benefit ends. Ranks trace the same curve all the way.
        ranks = np.unique(priority, return_inverse=True)[1] + 1.0
        qini = maq(ranks, 1, effects, paired_inference=False, num_threads=threads, **resampling)
    top = top_share(priority, sample.weights, policy.share_treated)
    by_rule = gain_over_random(sample, problem.treats(policy.tree.root)[problem.test], effects)
    by_ranking = gain_over_random(sample, top, effects)
    ranking_gain = sample.estimate(by_ranking)
    reliable = 0 < policy.share_treated < 1 and ranking_gain.conf_int()[0] > 0
    return {
        "autoc": rate.headline.to_dict(),
        "toc": rate.to_dict(),
        "qini": None if qini is None else qini.to_dict(),
        "share": policy.share_treated,
        "ranking_gain": ranking_gain.to_dict(),
        "rule_gain": sample.estimate(by_rule).to_dict(),
        "difference": sample.estimate(by_ranking - by_rule).to_dict(),
        "recovered": by_rule.value / by_ranking.value if reliable else None,
    }
