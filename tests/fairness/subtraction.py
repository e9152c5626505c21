"""What a reader who knew who is in every published sum could work out from them."""

import numpy as np
from scipy.linalg import null_space, orth
from scipy.optimize import linprog


def smallest_recoverable(sums):
    """The fewest people that any combination of the sums rests on, as far as L1 search finds."""
    kinds, sizes = np.unique(sums.T, axis=0, return_counts=True)
    outside = null_space(orth(kinds).T).T
    fewest = sizes.sum()
    for target in np.flatnonzero(sizes < 10):
        equations = np.vstack([outside, np.eye(len(sizes))[target]])
        wanted = np.eye(len(equations))[-1]
        found = linprog(np.tile(sizes, 2), A_eq=np.hstack([equations, -equations]), b_eq=wanted).x
        fewest = min(fewest, sizes[np.abs(np.subtract(*found.reshape(2, -1))) > 1e-6].sum())
    return fewest
