"""Weighted least squares with the cluster-robust errors of R's sandwich::vcovCL, without R.

sandwich inverts a matrix of rows × rows for each cluster. That matrix is the identity less one of
low rank, so the same numbers follow from a thin decomposition, in time linear in the rows.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from grovr.core.arrays import Floats, Ints
from grovr.core.errors import InputError
from grovr.core.estimate import Sample

CALIBRATION_TERMS = ("mean_forest_prediction", "differential_forest_prediction")
COLLINEAR = 1e-7  # As in R's lm.


def calibration(
    target: Floats,
    predictions: Floats,
    sample: Sample,
    exposure: Floats | float = 1.0,
    vcov_type: str = "HC3",
) -> pd.DataFrame:
    """grf's `test_calibration`, with its one-sided p-values.

    For effects, `target` is Y − Ŷ and `exposure` is W − Ŵ. For a regression, `target` is Y.
    """
    if not np.ptp(predictions):
        raise InputError("The forest predicts one value for every row: is the outcome constant?")
    mean = np.full(len(target), sample.average(predictions))
    design = np.column_stack([exposure * mean, exposure * (predictions - mean)])
    table = robust_fit(design, target, CALIBRATION_TERMS, sample, vcov_type)
    half = table["p_value"] / 2
    return table.assign(p_value=np.where(table["t_value"] < 0, 1 - half, half))


def robust_fit(
    design: Floats, target: Floats, terms: Sequence[str], sample: Sample, vcov_type: str = "HC3"
) -> pd.DataFrame:
    """Each term's coefficient, error, t test and 95% interval. Rows of zero weight are left out."""
    kept = sample.weights > 0
    design, target, weights = design[kept], target[kept], sample.weights[kept]
    clusters = np.unique(sample.clusters[kept], return_inverse=True)[1]
    rows, width, count = len(design), len(terms), clusters.max() + 1
    root = np.sqrt(weights / weights.mean())
    scaled = design * root[:, None]
    basis, triangle = np.linalg.qr(scaled)
    if (lost := np.abs(np.diag(triangle)) <= COLLINEAR * np.linalg.norm(scaled, axis=0)).any():
        raise InputError(
            f"No coefficient can be estimated for {terms[int(lost.argmax())]!r}: it is constant or "
            "a combination of the others. Leave it out."
        )
    inverse = np.linalg.inv(triangle)
    estimate = inverse @ (basis.T @ (root * target))
    residuals = root**2 * (target - design @ estimate)
    if vcov_type in ("HC2", "HC3"):
        factor = 1.0
        residuals = _unshrunk(basis, root * residuals, clusters, vcov_type) / root
    else:
        factor = count / (count - 1) * ((rows - 1) / (rows - width) if vcov_type == "HC1" else 1)
    influence = (basis * (residuals / root)[:, None]) @ inverse.T
    variance = [(np.bincount(clusters, column) ** 2).sum() for column in influence.T]
    std_err = np.sqrt(factor * np.array(variance))
    margin = stdtrit(rows - width, 0.975) * std_err
    table = {"estimate": estimate, "std_err": std_err, "t_value": estimate / std_err}
    table["p_value"] = 2 * stdtr(rows - width, -np.abs(table["t_value"]))
    table |= {"ci_low": estimate - margin, "ci_high": estimate + margin}
    return pd.DataFrame(table, pd.Index(terms, name="term"))


def _unshrunk(basis: Floats, residuals: Floats, clusters: Ints, vcov_type: str) -> Floats:
    """Each cluster's residuals times (I − its block of the hat matrix) to the power −1 or −½."""
    power, sizes = (-1 if vcov_type == "HC3" else -0.5), np.bincount(clusters)[clusters]
    order, adjusted = np.lexsort((clusters, sizes)), residuals.copy()
    for members in np.split(order, np.flatnonzero(np.diff(sizes[order])) + 1):
        rows = members.reshape(-1, sizes[members[0]])  # Clusters of one size are done together.
        if rows.shape[1] == 1:
            vectors, leverage = np.ones((len(rows), 1, 1)), (basis[rows] ** 2).sum(axis=2)
        else:
            vectors, singular, _ = np.linalg.svd(basis[rows], full_matrices=False)
            leverage = singular**2
        if leverage.max() > 1 - 1e-10:
            raise InputError(
                "A coefficient is decided by a single row or cluster, so it has no standard "
                "error. Leave out, or pool, the columns and levels that only one of them has."
            )
        along = np.einsum("cik,ci->ck", vectors, residuals[rows]) * ((1 - leverage) ** power - 1)
        adjusted[rows] += np.einsum("cik,ck->ci", vectors, along)
    return adjusted
