"""The groups between which a learnt rule's gap in treatment is capped."""

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, TableLike
from grovr.core.errors import InputError
from grovr.data.encoding import Encoding
from grovr.data.groups import Grouping, group_labels
from grovr.data.inputs import Rows, has_column_names

# The share treated of a handful of people is noise, and would decide the whole rule.
SMALLEST_GROUP = 30


def check_gap(max_gap: float | None, protected: TableLike | None) -> None:
    if (max_gap is None) != (protected is None):
        raise InputError("max_gap and protected= go together: the cap, and the groups it is for.")


def protected_table(rows: Rows, protected: TableLike, covariates: Encoding) -> pd.DataFrame:
    """The attributes on these rows. None may be a covariate, by which the rule could decide."""
    attributes = rows.align_frame(protected, "protected")
    both = {column.name for column in covariates.columns} & set(map(str, attributes.columns))
    if both and has_column_names(protected):
        raise InputError(
            f"{min(both)!r} is both protected and a covariate. Remove it from the covariates, so "
            "that the rule cannot decide by it."
        )
    return attributes


def gap_groups(attributes: pd.DataFrame) -> Ints:
    """Each row's group among the crossed attributes, or −1 if that group is too small."""
    labelled = {str(name): group_labels(column) for name, column in attributes.items()}
    codes = Grouping.of(pd.DataFrame(labelled).reset_index(drop=True)).codes
    return np.where(np.bincount(codes)[codes] >= SMALLEST_GROUP, codes, -1)
