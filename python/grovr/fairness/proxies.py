"""Whether the questions that an allocation asks also sort people by a protected attribute."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass

import numpy as np

from grovr.core.arrays import Bools, Floats
from grovr.core.estimate import Sample
from grovr.core.files import Json
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.data.encoding import Encoding, Feature
from grovr.data.groups import MISSING, Grouping
from grovr.display.phrases import direction
from grovr.fairness.intervals import Interval, compare_shares, simultaneous
from grovr.rules.nodes import Leaf, Node, Path, Split, shorten_thresholds
from grovr.rules.wording import describe_branch, describe_path

# A smaller difference between groups is listed with its interval, but not called a proxy.
SMALLEST_NAMED_GAP = 0.05
MOST_SURROGATES, WEAKEST_SURROGATE = 3, 0.2


@dataclass(frozen=True)
class Question:
    """A split, put so that meeting `condition` raises the chance of treatment."""

    variable: str
    condition: str
    among: str | None
    asked: Bools
    met: Bools


def _question(
    split: Split, path: Path, matrix: Floats, features: tuple[Feature, ...], action: Floats
) -> Question:
    asked = np.ones(len(matrix), dtype=bool)
    for above, went_left in path:
        asked &= above.goes_left(matrix[:, above.feature]) == went_left
    goes_left = split.goes_left(matrix[:, split.feature])
    sides = [action[asked & side] for side in (goes_left, ~goes_left)]
    left = all(map(len, sides)) and bool(sides[0].mean() > sides[1].mean())
    among = describe_path(path, features) if path else None
    name = features[split.feature].column.name
    return Question(name, describe_branch(split, left, features), among, asked, goes_left == left)


def tree_questions(
    node: Node, matrix: Floats, encoding: Encoding, action: Floats, path: Path = ()
) -> Iterator[Question]:
    if isinstance(node, Split):
        yield _question(node, path, matrix, encoding.features, action)
        for child, left in ((node.left, True), (node.right, False)):
            yield from tree_questions(child, matrix, encoding, action, (*path, (node, left)))


def surrogate_questions(
    matrix: Floats, encoding: Encoding, action: Floats, weights: Floats
) -> list[Question]:
    """For an allocation with no tree: the single splits that follow its decisions most closely."""
    shares = weights / weights.sum()
    centred = action - shares @ action
    if (variance := shares @ centred**2) < 1e-12:
        return []
    found = []
    for position, values in enumerate(matrix.T):
        order = np.argsort(values)  # Missing values come last, so they go right.
        ordered = values[order]
        ends = np.flatnonzero((ordered[:-1] != ordered[1:]) & ~np.isnan(ordered[:-1]))
        left, covariance = (np.cumsum(x[order])[ends] for x in (shares, shares * centred))
        correlation = np.abs(covariance) / np.sqrt(np.maximum(left * (1 - left), 1e-12) * variance)
        # A split that sets a handful apart would name their level, or their value.
        correlation *= np.minimum(ends + 1, len(values) - ends - 1) >= FEWEST_PUBLISHED
        if encoding.features[position].level in encoding.features[position].column.rare:
            continue
        if correlation.max(initial=0) >= WEAKEST_SURROGATE:
            threshold = float(ordered[ends[correlation.argmax()]])
            found.append((correlation.max(), Split(position, threshold, False, Leaf(0), Leaf(1))))
    best: dict[str, Question] = {}
    for _, split in sorted(found, key=lambda pair: -pair[0]):
        if len(best) < MOST_SURROGATES and isinstance(
            s := shorten_thresholds(split, matrix), Split
        ):
            question = _question(s, (), matrix, encoding.features, action)
            best.setdefault(question.variable, question)
    return list(best.values())


@dataclass(frozen=True)
class Association:
    """How one split sorts the groups of one attribute, among the rows that reach it.

    `shares` holds each group's share that meets the condition. `gap` is that of `group` less that
    of `reference`, the clearest such difference. `strength` is Cramér's V, less its chance level.
    `favours` is whichever of the two meets it more often, which may be said when the gap may not.
    """

    number: int
    variable: str
    condition: str
    among: str | None
    direct: bool
    proxy: bool
    strength: float
    shares: dict[str, float]
    group: str
    reference: str
    gap: Interval
    favours: str

    def to_dict(self) -> Json:
        return {name: value for name, value in asdict(self).items() if name != "number"}


def _is_clear(gap: Interval) -> bool:
    return direction(gap.to_dict()) != 0 and abs(gap.estimate) >= SMALLEST_NAMED_GAP


def associate(
    number: int, question: Question, sample: Sample, grouping: Grouping, level: float
) -> Association | None:
    """None when fewer than two groups reach the split in numbers."""
    sample, met = sample.take(question.asked), question.met[question.asked]
    codes = grouping.codes[question.asked]
    present = np.flatnonzero(np.bincount(codes) >= FEWEST_PUBLISHED).tolist()
    if len(present) < 2:
        return None
    mass = np.bincount(codes, sample.weights)[present]
    unknown = np.array([MISSING in grouping.labels[code] for code in present])
    reference = present[np.lexsort((mass, ~unknown))[-1]]
    shares = {code: sample.mean(met, codes == code) for code in present}
    each = simultaneous(level, len(present) - 1)
    gaps = {
        code: compare_shares(sample, shares[code], shares[reference], each)[0]
        for code in present
        if code != reference
    }
    # People who skip one question skip others, which makes no column a proxy for the answer.
    proxied = [c for c in gaps if _is_clear(gaps[c]) and MISSING not in grouping.labels[c]]
    clearest = max(
        proxied or gaps, key=lambda c: np.nan_to_num(max(gaps[c].ci_low, -gaps[c].ci_high), nan=-2)
    )
    gap, direct = gaps[clearest], question.variable in grouping.columns

    values = np.array([share.value for share in shares.values()])
    overall = np.average(values, weights=mass)
    explained = np.average((values - overall) ** 2, weights=mass)
    by_chance = (len(present) - 1) * (sample.weights**2).sum() / sample.weights.sum() ** 2
    return Association(
        number,
        question.variable,
        question.condition,
        question.among,
        direct,
        bool(proxied) and not direct,
        math.sqrt(max(explained / max(overall * (1 - overall), 1e-12) - by_chance, 0)),
        {grouping.labels[code]: share.value for code, share in shares.items()},
        grouping.labels[clearest],
        grouping.labels[reference],
        gap,
        grouping.labels[clearest if gap.estimate > 0 else reference],
    )
