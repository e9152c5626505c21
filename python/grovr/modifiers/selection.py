"""`nexis`: the smallest set of candidates that accounts for how an effect varies."""

import math
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np

from grovr.core.arrays import Floats, TableLike, VectorLike
from grovr.core.checks import check_choice, check_number
from grovr.core.errors import GrovrWarning, InputError, LimitError
from grovr.core.scores import Scores
from grovr.modifiers.evidence import Conditional, ModifierTest
from grovr.modifiers.gcm import GcmConditional
from grovr.modifiers.inputs import prepare
from grovr.modifiers.linear import LinearTest
from grovr.modifiers.pool import Pool
from grovr.modifiers.results import Modifier, NexisResult
from grovr.modifiers.robust import RobustTest
from grovr.modifiers.sandwich import Sandwich
from grovr.modifiers.search import Gate, Tester, backward, echoes, forward
from grovr.modifiers.subgroups import subgroups
from grovr.modifiers.trial import Trial

type TestName = Literal["robust", "linear", "gcm"]

# Certifying k candidates takes k·2^(k−1) tests.
MOST_SELECTED = 14
CONFOUNDING_LEVEL = 1e-6
LEAKAGE = 0.3


def nexis(
    Z: TableLike,
    Y: VectorLike | None = None,
    W: VectorLike | None = None,
    *,
    scores: TableLike | Scores | None = None,
    treated: object = None,
    control: object = None,
    before: VectorLike | None = None,
    clusters: VectorLike | None = None,
    strata: VectorLike | None = None,
    sample_weights: VectorLike | None = None,
    alpha: float = 0.05,
    test: TestName | ModifierTest = "robust",
    gate: Gate = "bonferroni",
    rho: float | None = None,
    interleave: bool = False,
    atoms: bool | None = None,
    leakage: float = LEAKAGE,
    min_active: int = 5,
    max_selected: int = 10,
    assume_randomised: bool = False,
    seed: int = 1,
) -> NexisResult:
    """Select the candidates on which the treatment effect depends, given one another.

    This is the Neural Exposure Interaction Search of Cadei et al. (2026). The forward step adds
    the strongest candidate while one passes the gate. The backward step then certifies those
    whose p-value is at most alpha/m given every subset of the others. Under the default
    test, others that are unrelated to a candidate are held fixed throughout.

    Args:
        Z: The candidates, measured before treatment: a data frame, an array, a SciPy sparse
            matrix, `Candidates` (for names, or a table per site), or a list of these.
        Y: The outcome.
        W: The randomised treatment: 0/1, true/false or yes/no.
        scores: For observational data, doubly robust scores in place of Y and W: a vector of
            effects, a column for each arm as from `double_robust_scores()`, or a `Scores`.
        treated, control: The two arms to compare, among the levels of W or the columns of
            `scores`. Needed with more than two arms, or names that leave the control in doubt.
        before: The outcome before treatment. Its change is then analysed.
        clusters: Each row's cluster. By default its site, if candidates are joined by key.
        strata: Each row's randomisation stratum, entered as fixed effects. Except in the
            linear test, rows are also weighted so that every stratum has the same share treated.
        sample_weights: Sampling weights.
        alpha: The chance allowed of certifying anything false.
        test: "robust", "linear" (the paper's), "gcm", or a function that takes the `Trial` and
            the columns given, and returns a function from a candidate's values to its p-value.
        gate: "fdr" lets Benjamini and Hochberg's procedure decide the forward step.
        rho: Stop when |t| is below this multiple of the smallest |t| admitted so far.
        interleave: After each entry, drop those that the rest of the selection explains.
        atoms: Test a mostly zero column on an S-shaped scale and, once it is selected,
            condition on being active as well as on size. By default on, except for "linear".
        leakage: With `atoms`, the part of its concept that an atom may miss, over the part that
            it measures. What this could explain is listed as the atom's echo, and not certified.
        min_active: The fewest rows, sites or clusters in which a candidate must vary.
        max_selected: The forward step ends here, with a warning. At most 14.
        assume_randomised: Skip the check that treatment does not depend on the candidates.
        seed: Seeds the folds of "gcm". The other tests are not random.
    """
    check_number("seed", seed, 0, whole=True)
    check_number("alpha", alpha, 0, 1, strict=True)
    check_search(
        test=test,
        gate=gate,
        rho=rho,
        leakage=leakage,
        min_active=min_active,
        max_selected=max_selected,
    )
    atoms = test != "linear" if atoms is None else atoms
    trial, pool = prepare(
        Z,
        Y=Y,
        W=W,
        scores=scores,
        treated=treated,
        control=control,
        before=before,
        clusters=clusters,
        strata=strata,
        sample_weights=sample_weights,
        min_active=min_active,
        atoms=atoms,
        as_published=test == "linear",
    )
    if not assume_randomised:
        _check_randomised(trial, pool)
    units = len(trial) if trial.clusters is None else int(trial.clusters.max()) + 1
    tester = Tester(_bind(test, trial, pool, seed), pool, leakage=leakage, units=units)
    selected, steps, stopped = forward(
        tester, alpha=alpha, gate=gate, rho=rho, interleave=interleave, limit=max_selected
    )
    if stopped == "limit":
        warnings.warn(
            f"The search stopped at {max_selected} modifiers while more passed the gate, so some "
            "may be proxies of those left out. Raise max_selected, or set rho.",
            GrovrWarning,
            stacklevel=2,
        )
    entries = {step.candidate: step.evidence for step in steps if step.action == "add"}
    sandwich, echoed = Sandwich(trial), echoes(tester, selected, alpha / len(pool))
    modifiers = tuple(
        Modifier(
            pool.labels[j],
            pool.sources[j],
            weakest.log_p <= math.log(alpha / len(pool)) and j not in echoed,
            tester.evidence(j),
            entries[j],
            weakest,
            *subgroups(trial, sandwich, pool.column(j, as_given=True), pool.kind(j)),
            tuple(pool.labels[echo] for echo, atom in echoed.items() if atom == j),
        )
        for j, weakest in backward(tester, selected, every_subset=test != "robust").items()
    )
    settings = {
        "n": len(trial),
        "clusters": None if trial.clusters is None else units,
        "strata": None if trial.strata is None else int(trial.strata.max()) + 1,
        "weighted": sample_weights is not None or bool(np.ptp(trial.weights) and strata is None),
        "outcome": "scores" if scores is not None else "level" if before is None else "change",
        "treated": None if treated is None else str(treated),
        "control": None if control is None else str(control),
        "test": test if isinstance(test, str) else getattr(test, "__name__", "custom"),
        "alpha": alpha,
        "gate": gate,
        "rho": rho,
        "interleave": interleave,
        "atoms": atoms,
        "leakage": leakage,
        "min_active": min_active,
        "max_selected": max_selected,
        "assume_randomised": assume_randomised,
        "seed": seed,
    }
    return NexisResult(
        modifiers, pool.set_aside, len(pool), stopped, settings, tuple(steps), tester
    )


def check_search(
    *,
    test: object,
    gate: str,
    rho: float | None,
    leakage: float,
    min_active: int,
    max_selected: int,
) -> None:
    if not callable(test):
        check_choice("test", test, ("robust", "linear", "gcm"))
    check_choice("gate", gate, ("bonferroni", "fdr"))
    if rho is not None:
        check_number("rho", rho, 0, 1)
    check_number("leakage", leakage, 0)
    check_number("min_active", min_active, 1, whole=True)
    check_number("max_selected", max_selected, 1, whole=True)
    if max_selected > MOST_SELECTED:
        raise LimitError(
            f"max_selected can be at most {MOST_SELECTED}, as the time to certify doubles with "
            f"each modifier; got {max_selected}."
        )


def _bind(
    test: TestName | ModifierTest, trial: Trial, pool: Pool, seed: int
) -> Callable[[Floats], Conditional]:
    if callable(test):
        return partial(test, trial)
    if test == "gcm":
        return partial(GcmConditional, trial, seed=seed)
    return RobustTest(trial, pool) if test == "robust" else LinearTest(trial, pool)


def _check_randomised(trial: Trial, pool: Pool) -> None:
    """Refuse when, within strata, some candidate predicts treatment beyond all doubt."""
    if trial.treatment is None:
        return
    assignment = replace(trial, outcome=trial.treatment, treatment=None)
    tester = Tester(RobustTest(assignment, pool), pool)
    if found := next(tester.passing(CONFOUNDING_LEVEL / len(pool)), None):
        raise InputError(
            f"Treatment depends on {pool.labels[found[0]]!r} (t = {found[1].statistic:.1f}), so "
            "it does not look randomised, and confounding would pass for effect modification. "
            "For observational data, give scores=, or fit them on the confounders. If it was "
            "assigned by cluster or within strata, name them. If you know the design, overrule "
            "this with assume_randomised=True."
        )
