"""Pooling groups too small to publish.

Every table of a study starts from this one pooling. If two pooled a column in different ways, the
difference between them would be the small groups.
"""

import numpy as np
import pandas as pd

from grovr.core.limits import FEWEST_PUBLISHED

SMALLER_GROUPS, AND_OTHERS = "(smaller groups)", " (and a few others)"


def pool_small_groups(labels: pd.Series) -> pd.Series:
    """A categorical column with no group under ten, unless everyone together is.

    Leaving a group out would not hide it, since the total less the others is that group. Small
    groups become one, which joins the largest group, whose figures it moves least, if it must.
    """
    labels = labels.cat.remove_unused_categories()
    names, codes = list(map(str, labels.cat.categories)), labels.cat.codes.to_numpy()
    sizes = np.bincount(codes[codes >= 0])
    small = sizes < FEWEST_PUBLISHED
    if not small.any():
        return labels
    pool = SMALLER_GROUPS
    if sizes[small].sum() < FEWEST_PUBLISHED and not small.all():
        small[sizes.argmax()], pool = True, names[sizes.argmax()] + AND_OTHERS
    pooled = [pool if hidden else name for name, hidden in zip(names, small, strict=False)]
    # A group that takes others in keeps its place, and a new one comes last.
    order = [pool if name + AND_OTHERS == pool else name for name in names]
    order = [name for name in dict.fromkeys([*order, pool]) if name in pooled]
    codes = np.array([*map(order.index, pooled), -1])[codes]
    grouped = pd.Categorical.from_codes(codes, pd.Index(order), ordered=True)
    return pd.Series(grouped, labels.index, name=labels.name)
