"""From the arguments of `nexis` to a trial and its pool of candidates."""

import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arms import control_position
from grovr.core.arrays import Floats, Ints, TableLike
from grovr.core.columns import listing
from grovr.core.errors import GrovrWarning, InputError
from grovr.core.levels import level_key
from grovr.core.scores import Scores
from grovr.data.inputs import Rows
from grovr.data.scores import as_scores
from grovr.modifiers import tables
from grovr.modifiers.pool import Pool
from grovr.modifiers.trial import Trial


def prepare(
    Z: TableLike,
    *,
    min_active: int = 5,
    atoms: bool = True,
    as_published: bool = False,
    **roles: Any,
) -> tuple[Trial, Pool]:
    """Align the `roles`, named as in `nexis`, to the rows of Z. Rows of weight zero are dropped.

    `as_published` leaves out what the paper's test lacks: balanced strata, clipping and curves.
    """
    Y, W, scores, before = map(roles.get, ("Y", "W", "scores", "before"))
    clusters, strata, sample_weights = map(roles.get, ("clusters", "strata", "sample_weights"))
    arms: dict[str, Any] = {name: roles.get(name) for name in ("treated", "control")}
    given = tables.as_tables(Z)
    rows = tables.rows_of(given)
    parts = [part for table in given for part in tables.read(table, rows)]
    if scores is not None:
        if before is not None or strata is not None:
            raise InputError(
                "Scores already allow for the design, so before= and strata= do not apply. Fit "
                "the scores on the change in the outcome, with the strata among the covariates."
            )
        outcome, treatment = _effect_scores(rows, scores, **arms), None
        if isinstance(scores, Scores):
            sample = scores.sample
            if clusters is None and np.bincount(sample.clusters).max() > 1:
                clusters = sample.clusters
            if sample_weights is None and np.ptp(sample.weights):
                sample_weights = sample.weights
    elif Y is None or W is None:
        raise InputError("NEXIS needs the outcome Y and the treatment W, or else scores=.")
    else:
        named = any(arm is not None for arm in arms.values())
        treatment = rows.treatment(rows.complete(W, "Treatment"), **arms, allow_other=named)
        outcome = rows.numbers(Y, "Outcome")
        if before is not None:
            outcome = outcome - rows.numbers(before, "Earlier outcome")
    groups = _site_clusters(parts) if clusters is None else rows.clusters(clusters)
    _check_sites(parts, groups)
    blocks, weights = rows.clusters(strata, "Stratum"), rows.weights(sample_weights)
    weights = np.ones(len(rows)) if weights is None else weights
    if treatment is not None:  # Rows of other arms are left out.
        weights, treatment = weights * ~np.isnan(treatment), np.nan_to_num(treatment)
    if blocks is not None and treatment is not None:
        balanced = _balanced(weights, treatment, blocks)
        weights = weights if as_published else balanced
    used = np.flatnonzero(weights)
    if len(used) < len(rows):
        parts = [part.take_rows(used) for part in parts]
    trial = Trial(
        outcome[used],
        None if treatment is None else treatment[used],
        weights[used] / weights[used].mean() if len(used) else weights,
        *(None if codes is None else pd.factorize(codes[used])[0] for codes in (groups, blocks)),
    )
    _check(trial)
    return trial, Pool(parts, trial.clusters, min_active, atoms=atoms, curved=not as_published)


def _effect_scores(
    rows: Rows, given: TableLike | Scores, *, treated: object, control: object
) -> Floats:
    if not isinstance(given, Scores) and np.shape(given)[1:] in ((), (1,)):
        if treated is not None or control is not None:
            raise InputError("treated= and control= name columns of scores, and there is only one.")
        return rows.numbers(given, "Scores")
    two = not isinstance(given, Scores) and np.shape(given)[1] == 2
    settled = treated is not None and two
    scores = as_scores(rows, given, control=control, needs_control=not settled, name="Scores")
    arms = list(scores.arms)
    if treated is None and len(arms) > 2:
        raise InputError(
            f"Scores have {len(arms)} columns, and NEXIS compares two arms. Name one of "
            f"{listing(arms)} in treated=, and another in control= unless it is the untreated."
        )
    base = 0 if control is None else control_position(arms, control)
    arm = 1 - base if treated is None else _position(arms, treated)
    base = 1 - arm if settled and control is None else base
    if arm == base:
        raise InputError(f"'{treated}' is the control. Name another arm in treated=.")
    return rows.numbers(scores.rewards[:, arm] - scores.rewards[:, base], "Scores")


def _position(arms: list[Hashable], name: object) -> int:
    keys = [level_key(arm) for arm in arms]
    if name not in arms and keys.count(level_key(name)) != 1:
        raise InputError(f"treated must be one of {listing(arms)}; got '{name}'.")
    return arms.index(name) if name in arms else keys.index(level_key(name))


def _site_clusters(parts: list[tables.Columns]) -> Ints | None:
    """People at one site share its candidates and much else, so sites are the default clusters."""
    keys = [pd.factorize(part.sites)[0] for part in parts if part.sites is not None]
    keys = [key for key in keys if key.max(initial=0) + 1 < len(key)]
    if any(not np.array_equal(key, keys[0]) for key in keys):
        raise InputError(
            "The candidates are joined by more than one key. Name the clusters, which are "
            "usually the largest sites."
        )
    return keys[0] if keys else None


def _check_sites(parts: list[tables.Columns], clusters: Ints | None) -> None:
    for sites in (part.sites for part in parts if part.sites is not None):
        if clusters is not None and pd.Series(clusters).groupby(sites).nunique().max() > 1:
            warnings.warn(
                "Some sites span more than one cluster, so chance differences between sites can "
                "pass for modifiers. Cluster by site, or by something larger.",
                GrovrWarning,
                stacklevel=4,
            )
            return


def _balanced(weights: Floats, treatment: Floats, strata: Ints) -> Floats:
    """Weights under which every stratum has the same share treated.

    Fixed effects alone are not enough: where shares differ, a candidate's slope that differs by
    stratum would pass for one that differs by arm. These overlap weights give the average effect
    that fixed effects give, and are constant when the shares are equal.
    """
    treated, control = (np.bincount(strata, weights * arm) for arm in (treatment, 1 - treatment))
    mixed = (treated > 0) & (control > 0)
    if not mixed.any():
        raise InputError(
            "No stratum has both treated and control rows. Groups that were treated as a whole "
            "are clusters, not strata."
        )
    if lone := np.count_nonzero(weights[~mixed[strata]]):
        warnings.warn(
            f"{lone:,} rows are in strata with only one arm, and say nothing about the effect.",
            GrovrWarning,
            stacklevel=4,
        )
    share = (treated / np.where(mixed, treated + control, np.inf))[strata]
    overall = treated[mixed].sum() / (treated + control)[mixed].sum()
    balance = np.where(treatment == 1, (1 - share) / (1 - overall), share / overall)
    return np.asarray(weights * balance * mixed[strata])


def _check(trial: Trial) -> None:
    units = "rows" if trial.clusters is None else "clusters"
    one_arm = trial.treatment is not None and np.ptp(trial.treatment) == 0
    if len(trial) == 0 or one_arm or trial.smallest_arm < 3:
        where = "" if trial.treatment is None else " in each arm"
        raise InputError(f"NEXIS needs at least 3 {units} with positive weight{where}.")
    if np.ptp(trial.outcome) == 0:
        raise InputError("The outcome is the same in every row, so there is no effect to modify.")
