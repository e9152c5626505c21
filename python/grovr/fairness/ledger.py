"""Which sums over people can be published without giving away a smaller one by subtraction."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from grovr.core.arrays import Floats, Ints
from grovr.core.limits import FEWEST_PUBLISHED
from grovr.core.seeds import generator

ZERO = 1e-7
CHUNK = 256


class Ledger:
    """The sums that have been published, of any one quantity such as a score.

    A sum is named by a table, a cell of it and a measure. It counts each of the cell's people as
    often as the measure says, such as by their chance of treatment.

    The ledger keeps ten panels of people, with no one in two. A panel has one member for each
    independent sum, chosen so that every combination of sums counts at least one of them. So
    whatever is added or subtracted, the result rests on ten people or on none. A sum is refused
    when the panels cannot all be extended, which now and then refuses a safe one.
    """

    def __init__(self, tables: Sequence[Ints], measures: Sequence[Floats]) -> None:
        """A table gives each person's cell, and a measure each person's multiple."""
        described = pd.DataFrame(dict(enumerate([*tables, *measures])))
        kinds = pd.factorize(pd.util.hash_pandas_object(described, index=False))[0]
        # No panel needs two people who are alike, and the rarest kinds are best saved for last.
        people = np.flatnonzero(pd.Series(kinds).groupby(kinds).cumcount() < FEWEST_PUBLISHED)
        people = people[np.argsort(-np.bincount(kinds)[kinds[people]], kind="stable")]
        self._tables = np.array([table[people] for table in tables])
        self._measures = np.array([measure[people] for measure in measures], dtype=np.float64)
        self._free = np.ones(len(people), dtype=bool)
        self._sums = np.empty((0, 3), dtype=np.intp)
        self._panels = np.empty((FEWEST_PUBLISHED, 0), dtype=np.intp)
        self._inverses = np.empty((FEWEST_PUBLISHED, 0, 0))
        # Each sum of a random quantity, by which one that follows from the others is known.
        self._probe = generator(0, "ledger").standard_normal(len(people))
        self._probed = np.empty(0)

    def admit(self, table: int, cell: int, measure: int) -> bool:
        """Whether this sum may be published too. If so, it is taken to have been."""
        counted = (self._tables[table] == cell) * self._measures[measure]
        inside = np.abs(counted) > ZERO
        if 0 < inside.sum() < FEWEST_PUBLISHED:
            return False
        # For each panel, the combination of earlier sums that counts its members as this one does.
        mimics = np.einsum("pm,pms->ps", counted[self._panels], self._inverses)
        probed = counted @ self._probe
        if abs(probed - mimics[0] @ self._probed) < ZERO:
            return True
        candidates = np.argsort(~inside, kind="stable")
        joining = dict(self._recruit(counted, mimics, candidates[self._free[candidates]]))
        if len(joining) < FEWEST_PUBLISHED:
            return False
        self._extend(counted, mimics, np.array([joining[panel] for panel in sorted(joining)]))
        self._sums = np.vstack([self._sums, [table, cell, measure]])
        self._probed = np.append(self._probed, probed)
        return True

    def _counts(self, people: Ints) -> Floats:
        """How often each published sum counts each of these people."""
        tables, cells, measures = self._sums.T
        inside = self._tables[:, people][tables] == cells[:, None]
        return np.asarray(inside * self._measures[:, people][measures])

    def _recruit(self, counted: Floats, mimics: Floats, free: Ints) -> Iterator[tuple[int, int]]:
        """For each panel, someone who tells the new sum from its mimic."""
        waiting = list(range(FEWEST_PUBLISHED))
        for start in range(0, len(free), CHUNK):
            people = free[start : start + CHUNK]
            apart = np.abs(counted[people] - mimics @ self._counts(people))
            for panel in sorted(waiting, key=lambda panel: (apart[panel] > ZERO).sum()):
                if (widest := apart[panel].max()) > ZERO:
                    chosen = np.argmax(apart[panel] > widest / 4)  # Small pivots lose digits.
                    apart[:, chosen] = 0
                    waiting.remove(panel)
                    yield panel, people[chosen]
            if not waiting:
                return

    def _extend(self, counted: Floats, mimics: Floats, joining: Ints) -> None:
        """Border each panel's inverse matrix with the new sum and member."""
        counts = self._counts(joining).T
        pivots = counted[joining] - (mimics * counts).sum(axis=1)
        minus_one = np.full((FEWEST_PUBLISHED, 1), -1.0)
        down = np.hstack([np.einsum("pms,ps->pm", self._inverses, counts), minus_one])
        across = np.hstack([mimics, minus_one]) / pivots[:, None]
        self._inverses = np.pad(self._inverses, ((0, 0), (0, 1), (0, 1)))
        self._inverses += down[:, :, None] * across[:, None, :]
        self._panels = np.column_stack([self._panels, joining])
        self._free[joining] = False
