"""The forward and backward steps of NEXIS (Cadei et al. 2026), and marginal screening."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from numbers import Real
from typing import Any, Literal

import numpy as np
from scipy import special

from grovr.core.arrays import Floats
from grovr.core.errors import InputError
from grovr.display.progress import progress
from grovr.modifiers.evidence import Conditional, Evidence
from grovr.modifiers.pool import Pool

type Gate = Literal["bonferroni", "fdr"]
type Stop = Literal["gate", "gap", "cycle", "exhausted", "limit"]

# Two candidates go together when their correlation is this many standard errors from zero.
RELATED = 3.0


class Tester:
    """A test of the pool's candidates given some of them. Each answer is computed once."""

    def __init__(
        self,
        test: Callable[[Floats], Conditional],
        pool: Pool,
        *,
        leakage: float = 0.0,
        units: int = 0,
    ) -> None:
        self.test, self.pool, self.leakage, self.units = test, pool, leakage, units
        self._answers: dict[tuple[int, frozenset[int]], Evidence] = {}
        self._latest: tuple[frozenset[int], Conditional] | None = None

    def _conditional(self, given: frozenset[int]) -> Conditional:
        if self._latest is None or self._latest[0] != given:
            columns = [column for j in sorted(given) for column in self.pool.conditioning(j)]
            rows = self.pool.blocks[0].matrix.shape[0]
            self._latest = given, self.test(np.reshape(columns, (len(columns), rows)).T)
        return self._latest[1]

    def evidence(self, candidate: int, given: Sequence[int] = ()) -> Evidence:
        key = candidate, frozenset(given)
        if key not in self._answers:
            answer = self._conditional(key[1])(self.pool.column(candidate))
            if not isinstance(answer, Evidence):
                if not (isinstance(answer, Real) and 0 <= answer <= 1):
                    raise InputError(
                        f"The test gave {answer} for {self.pool.labels[candidate]!r}. It must "
                        "give a p-value between 0 and 1, and 1 where it cannot tell."
                    )
                answer = Evidence(math.log(max(answer, 5e-324)))
            self._answers[key] = answer
        return self._answers[key]

    def passing(self, level: float, given: Sequence[int] = ()) -> Iterator[tuple[int, Evidence]]:
        """The other candidates with a p-value of at most `level`, strongest first.

        Strength is the screen's score if the test has one. Among candidates that pass, that
        favours the best fit, where the p-value would favour the most degrees of freedom.
        """
        conditional: Any = self._conditional(frozenset(given))
        scores = conditional.screen() if hasattr(conditional, "screen") else None
        if scores is None:
            found = [(j, self.evidence(j, given)) for j in range(len(self.pool)) if j not in given]
            found.sort(key=lambda pair: pair[1].log_p)
            yield from (pair for pair in found if pair[1].log_p <= math.log(level))
            return
        hopeful = np.flatnonzero(scores >= -special.ndtri(level / 2))
        for j in hopeful[np.argsort(-scores[hopeful], kind="stable")].tolist():
            if j not in given:
                key = j, frozenset(given)
                evidence = self._answers.get(key) or conditional(self.pool.column(j), level)
                if evidence.log_p <= math.log(level):
                    self._answers[key] = evidence
                    yield j, evidence

    def echo_of(self, candidate: int, given: Sequence[int], level: float) -> int | None:
        """The stronger atom whose imprecision could account for the candidate's passing `level`.

        An atom misses part of its concept, and whatever goes with the concept picks that part up.
        With `leakage` the ratio of missed to measured variance and r their correlation, this
        adds leakage × r / √(1 − r²) × the atom's t to the candidate's.
        """
        own, leaks = self.evidence(candidate, given), {}
        for atom in (j for j in given if self.leakage and self.pool.is_atom(j)):
            strength = _strength(self.evidence(atom, [j for j in given if j != atom]))
            r = abs(np.corrcoef(self.pool.column(atom), self.pool.column(candidate))[0, 1])
            if strength > _strength(own) and r * math.sqrt(self.units) > RELATED:
                leaks[atom] = self.leakage * strength * r / math.sqrt(max(1 - r**2, 1e-12))
        if leaks and _normal_score(own.log_p) - sum(leaks.values()) < _normal_score(
            math.log(level)
        ):
            return max(leaks, key=leaks.__getitem__)
        return None


def false_discovery_level(log_p: Sequence[float], alpha: float, tests: int) -> float:
    """The Benjamini–Hochberg threshold, given at least those p-values that are below alpha."""
    levels = alpha * np.arange(1, len(log_p) + 1) / tests
    return float(np.max(levels[np.sort(log_p) <= np.log(levels)], initial=alpha / tests))


@dataclass(frozen=True)
class Step:
    action: Literal["add", "drop"]
    candidate: int
    evidence: Evidence
    level: float


def forward(
    tester: Tester, *, alpha: float, gate: Gate, rho: float | None, interleave: bool, limit: int
) -> tuple[list[int], list[Step], Stop]:
    """The selection in order of entry, the steps that led to it, and why they ended."""
    selected: list[int] = []
    steps: list[Step] = []
    visited = {frozenset(selected)}
    while remaining := len(tester.pool) - len(selected):
        level = alpha / remaining
        if gate == "fdr":
            log_p = [evidence.log_p for _, evidence in tester.passing(alpha, selected)]
            level = false_discovery_level(log_p, alpha, remaining)
        passing = tester.passing(level, selected)
        best = next((p for p in passing if tester.echo_of(p[0], selected, level) is None), None)
        if best is None:
            return selected, steps, "gate"
        admitted = [_strength(step.evidence) for step in steps if step.action == "add"]
        if rho is not None and _strength(best[1]) < rho * min(admitted, default=0):
            return selected, steps, "gap"
        if len(selected) == limit:
            return selected, steps, "limit"
        selected.append(best[0])
        steps.append(Step("add", *best, level))
        for j in list(selected) if interleave else []:
            evidence = tester.evidence(j, [other for other in selected if other != j])
            if evidence.log_p > math.log(level := alpha / len(selected)):
                selected.remove(j)
                steps.append(Step("drop", j, evidence, level))
        if frozenset(selected) in visited:
            return selected, steps, "cycle"
        visited.add(frozenset(selected))
    return selected, steps, "exhausted"


def _strength(evidence: Evidence) -> float:
    """|t|, or the normal score of the p-value for a test that gives no statistic."""
    if math.isnan(evidence.statistic):
        return _normal_score(evidence.log_p)
    return abs(evidence.statistic)


def _normal_score(log_p: float) -> float:
    return -float(special.ndtri_exp(log_p - math.log(2)))


def echoes(tester: Tester, selected: list[int], level: float) -> dict[int, int]:
    """Each candidate that passes given the selection only as an atom's echo, and that atom."""
    if not tester.leakage or not any(map(tester.pool.is_atom, selected)):
        return {}
    others = [j for j, _ in tester.passing(level, selected)]
    found = {
        j: tester.echo_of(j, [k for k in selected if k != j], level) for j in [*others, *selected]
    }
    return {j: atom for j, atom in found.items() if atom is not None}


def backward(tester: Tester, selected: list[int], *, every_subset: bool) -> dict[int, Evidence]:
    """Each selected candidate's weakest evidence, given any subset of the others.

    The subsets catch a candidate that matters only because another is held fixed, which needs the
    two to go together. Unless `every_subset`, unrelated ones stay fixed, and their effects then
    do not count as noise.
    """
    fixed = {j: set[int]() if every_subset else _unrelated(tester, j, selected) for j in selected}
    found: dict[int, list[Evidence]] = {j: [] for j in selected}
    with progress("Certifying", 2 ** len(selected) - 1) as advance:
        for size in range(len(selected)):
            for given in combinations(selected, size):
                for j in set(selected) - set(given):
                    if fixed[j] <= set(given):
                        found[j].append(tester.evidence(j, given))
                advance("")
    return {j: max(found[j], key=lambda evidence: evidence.log_p) for j in selected}


def _unrelated(tester: Tester, candidate: int, selected: list[int]) -> set[int]:
    """The others that are uncorrelated with it, in every form and given the rest as well."""
    pool, place = tester.pool, selected.index(candidate)
    precision = np.linalg.pinv(np.atleast_2d(np.corrcoef([pool.column(j) for j in selected])))
    partial = precision[place] / np.sqrt(precision[place, place] * precision.diagonal())
    unrelated = set()
    for other, r in zip(selected, partial, strict=True):
        marginal = np.corrcoef([pool.column(candidate), *pool.conditioning(other)])[0, 1:]
        if max(abs(r), *np.abs(marginal)) * math.sqrt(tester.units) <= RELATED:
            unrelated.add(other)
    return unrelated - {candidate}
