"""Candidates for NEXIS that are too many to hold as columns of a table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import pandas as pd
from scipy.sparse import csr_array

from grovr.core.arrays import Ints
from grovr.core.files import Json


@dataclass(frozen=True, eq=False)
class Offered:
    """Sparse `values`, with a row for each site. `of_row` is the site of each of a study's rows.

    search: NEXIS's options.
    rivals: the same candidates made with other seeds, under which each finding is sought again.
    """

    values: csr_array
    names: Sequence[str]
    of_row: Ints
    titles: Mapping[str, str] = field(default_factory=dict)
    search: Json = field(default_factory=dict)
    rivals: Sequence["Offered"] = ()

    def columns(self, names: Collection[str]) -> pd.DataFrame:
        """Those of these names that are offered, as ordinary columns of the study's rows."""
        places = [place for place, name in enumerate(self.names) if name in names]
        values = self.values[:, places].astype(float).toarray()[self.of_row]
        return pd.DataFrame(values, columns=[self.names[place] for place in places])
