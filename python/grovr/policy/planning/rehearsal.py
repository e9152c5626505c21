"""The size at which a study finds a rule as well as shows it, by running the learner itself."""

import math
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np
import pandas as pd
from scipy.special import ndtri
from scipy.stats import qmc

from grovr.core.arrays import Floats
from grovr.core.estimate import Sample
from grovr.core.scores import Scores
from grovr.core.seeds import generator
from grovr.data.encoding import Encoding
from grovr.display.progress import progress
from grovr.policy.learn import solve
from grovr.policy.learning.learner import level_price
from grovr.policy.planning.noise import Noise
from grovr.policy.planning.power import Targeting
from grovr.policy.problem import Problem
from grovr.policy.settings import PolicySettings

# A larger trial is stood in for by one of this size with less noise, and so the same z-scores.
MOST_ROWS, MOST_CLUSTERS = 1500, 150
ON_EACH_SIDE, SMALLEST_SIDE = 150, 0.05  # The rows that a small side needs, and its least share.
LEVELS = 25  # Few enough that the learner tries the true cut, and so can gain all that is planned.
FIRST_GUESS = 1.6  # Times the units that a rule fixed beforehand needs.


@dataclass(frozen=True)
class Rehearsal:
    """Simulated trials in which the rule has to be found among so many covariates."""

    rule: Targeting
    noise: Noise
    covariates: int
    whole_clusters: bool
    level: float

    def units_for(self, power: float, fixed: float, trials: int, seed: int) -> float:
        """Robbins and Monro's search: each trial makes the next smaller or larger, by ever less."""
        normal, rng = NormalDist(), generator(seed, "plan")
        margin, critical = normal.inv_cdf(power), normal.inv_cdf((1 + self.level) / 2)
        slope = normal.pdf(margin) * (critical + margin) / 2  # Of power, against log units.
        # Much of a verdict is the luck of the rule's two sides, so that is spread evenly.
        lucks = ndtri(qmc.Halton(2, rng=rng).random(trials))
        units = FIRST_GUESS * fixed
        with progress("Simulating trials", trials) as advance:
            for done, luck in enumerate(lucks):
                problem = self._trial(units, luck, rng)
                found = solve(problem, level=self.level).verdict == "target"
                units = max(units * math.exp((power - found) / (slope * (done + 8))), fixed)
                advance()
        return units

    def _trial(self, units: float, luck: Floats, rng: np.random.Generator) -> Problem:
        """Scores in which the first covariate alone tells the rule's two sides apart."""
        rule, noise = self.rule, self.noise
        most = max(MOST_ROWS, ON_EACH_SIDE / min(rule.share, 1 - rule.share))
        count = round(min(units, MOST_CLUSTERS if noise.size else most))
        size = round(min(noise.size or 1, most / count))
        clusters = np.repeat(np.arange(count), size)
        rows, planned = len(clusters), units * (noise.size or 1)
        X = rng.random((rows, self.covariates))
        if self.whole_clusters:
            X[:, 0] = (rng.permutation(count)[clusters] + 0.5) / count
        X[:, 0] = np.floor(LEVELS * (X[:, 0] - rule.share))
        side, shares = (X[:, 0] >= 0).astype(int), np.array([rule.share, 1 - rule.share])
        errors = rng.normal(0, math.sqrt(noise.own * size * count / units), rows)
        errors += rng.normal(0, math.sqrt(noise.shared * count / units), count)[clusters]
        drawn = np.bincount(side, errors, 2) / np.maximum(np.bincount(side, minlength=2), 1)
        values, vectors = np.linalg.eigh(noise.of_sides(rule.share) / units)
        parts = rule.parts + vectors @ (np.sqrt(values.clip(0)) * luck)
        effects = errors + (parts / shares - drawn)[side]
        scores = Scores(
            np.column_stack([-effects, effects]) / 2, (0, 1), Sample.of(rows, None, clusters)
        )
        # The judged rules learn from three fifths of the planned rows, on average.
        price = level_price(0.6 * planned, rule.rival_share)
        settings = PolicySettings(
            max_share=rule.share if rule.budget else None,
            depth_threshold=price * math.sqrt(planned / rows),
            min_node_size=None if planned < 2 * rows else round(0.015 * rows),
            seed=int(rng.integers(2**31 - 1)),
        )
        return Problem(X, Encoding.fit(X), pd.RangeIndex(rows), scores, settings, threads=1)
