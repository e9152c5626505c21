"""Which rows each rule learns from, and which it is judged on."""

from typing import NamedTuple

import numpy as np

from grovr.core.arrays import Bools, Ints
from grovr.core.estimate import Sample
from grovr.core.seeds import generator
from grovr.core.splits import draw_folds, draw_test
from grovr.policy.settings import PolicySettings

FOLDS, DEALS = 5, 2
FEWEST_CLUSTERS = 10  # To learn from, and as many to judge on. Without clusters, each row is one.


class Trial(NamedTuple):
    """One rule's rows. It counts `step` times in its order."""

    order: int
    step: int
    train: Bools
    judged: Bools


def draw_steps(sample: Sample, settings: PolicySettings) -> Ints:
    """Each row's step in each order. A step is judged on a rule learnt from those before it."""
    if settings.test_share is not None:
        return held_out_rows(sample.clusters, settings)[None].astype(np.int8)
    rng, orders = generator(settings.seed, "folds"), []
    scored = np.bincount(sample.clusters, sample.weights)[sample.clusters] > 0
    for _ in range(DEALS):
        fold = np.zeros(len(scored), np.int8)
        for rows in filter(np.any, (scored, ~scored)):  # Every fold gets its share of the scores.
            fold[rows] = draw_folds(sample.clusters[rows], FOLDS, rng)
        orders += [(fold - first) % FOLDS for first in range(FOLDS)]
    return np.array(orders)


def trials_of(steps: Ints) -> list[Trial]:
    return [
        Trial(order, step, of_row < step, of_row == step)
        for order, of_row in enumerate(steps)
        for step in range(1, int(of_row.max()) + 1)
    ]


def training_sets(sample: Sample, settings: PolicySettings) -> list[Bools]:
    """Each judged rule's rows, and last the printed rule's, if it is another."""
    trains = [trial.train for trial in trials_of(draw_steps(sample, settings))]
    return trains + [np.full(len(sample.weights), True)] * (settings.test_share is None)


def held_out_rows(clusters: Ints, settings: PolicySettings, purpose: str = "split") -> Bools:
    """The rows that a single split holds out: half, unless `test_share` says otherwise."""
    return draw_test(clusters, settings.test_share or 0.5, generator(settings.seed, purpose))


def too_few(sample: Sample, settings: PolicySettings) -> str | None:
    """Why the rows are too few to learn and judge a rule, if they are."""
    scored = sample.weights > 0
    units = "rows" if len(np.unique(sample.clusters)) == len(scored) else "clusters"
    count = len(np.unique(sample.clusters[scored]))
    if count < 2 * FEWEST_CLUSTERS:
        return f"Learning and judging a rule needs {2 * FEWEST_CLUSTERS} {units}; got {count}."
    if settings.test_share is None:
        return None
    judged = len(np.unique(sample.clusters[scored & held_out_rows(sample.clusters, settings)]))
    if min(judged, count - judged) >= FEWEST_CLUSTERS:
        return None
    return (
        f"A rule needs {FEWEST_CLUSTERS} {units} to learn from and as many to be judged on; there "
        f"are {count - judged} and {judged}. Change test_share, or leave it out."
    )
