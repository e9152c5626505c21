"""Draws that anyone can repeat: a ticket for each id, and who gets what by those tickets."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, TableLike, VectorLike
from grovr.core.checks import check_number
from grovr.core.columns import find
from grovr.core.errors import InputError, LimitError
from grovr.core.levels import level_name
from grovr.data.inputs import Rows, as_frame
from grovr.io.values import first_rows
from grovr.rules.nodes import Leaf

# A prime whose square fits in 64 bits, and for which taking fifth powers only shuffles. Tickets
# are plain arithmetic because SQLite has no hash function.
TICKETS = 2**31 - 1
LONGEST_ID = 200


def check_draw(seed: int, places: int | None) -> None:
    check_number("seed", seed, 0, whole=True)
    if places is not None:
        check_number("places", places, 0, whole=True)


def tickets(ids: Sequence[str], seed: int, purpose: str) -> Ints:
    """For each id, a number below `TICKETS` that depends on the text 'seed:id:purpose' alone."""

    def stir(state: Ints, letters: Ints | int) -> Ints:
        base = state + letters
        square = base * base % TICKETS
        return np.asarray(square * square % TICKETS * base % TICKETS)

    state: Ints = np.zeros(1, np.int64)
    for letter in f"{seed}:":
        state = stir(state, ord(letter))
    text = np.array(ids, dtype=np.str_)
    state = state.repeat(len(text))
    for letters in text.view(np.int32).reshape(len(text), text.itemsize // 4).T:
        state = np.where(letters > 0, stir(state, letters), state)
    for letter in f":{purpose}":
        state = stir(state, ord(letter))
    return state


def winning_tickets(leaf: Leaf) -> int:
    """A ticket below this number gets the leaf's `action`."""
    return math.ceil(leaf.chance * TICKETS)


def purpose_of(leaf: Leaf) -> str:
    """A choice between two treatments has its own ticket, so that a queue does not sway it."""
    return "arm" if leaf.action and leaf.otherwise else "place"


def queue_ranks(leaves: Sequence[Leaf], control: int) -> list[int | None]:
    """Each leaf's turn for limited places, from 1, or None if it offers no treatment."""
    last = max(leaf.priority for leaf in leaves) + 1
    return [None if offer(leaf, control) is None else leaf.priority or last for leaf in leaves]


def offer(leaf: Leaf, control: int) -> Leaf | None:
    """What a leaf's people get once they have a place."""
    arms = {leaf.action, leaf.action if leaf.chance == 1 else leaf.otherwise} - {control}
    return leaf if len(arms) == 2 else Leaf(arms.pop()) if arms else None


@dataclass(frozen=True)
class Draw:
    """One lottery among the rows of a table. Without ids, each row's is its position from 1."""

    rows: int
    ids: list[str] | None
    seed: int
    places: int | None

    @classmethod
    def of(cls, X: TableLike, draw_by: VectorLike | None, seed: int, places: int | None) -> "Draw":
        """`draw_by` is a column of `X` by its name, or one value for each row."""
        check_draw(seed, places)
        rows = Rows.of(X)
        if draw_by is None:
            return cls(len(rows), None, seed, places)
        if isinstance(draw_by, str):
            frame = as_frame(X).rename(columns=str)
            draw_by = frame[find(frame, draw_by)]
        series = rows.complete(draw_by, "The id")
        ids = [level_name(value) for value in series.tolist()]
        if (repeated := pd.Index(ids).duplicated()).any():
            raise InputError(
                f"Each row needs an id of its own, but these repeat: {first_rows(series, repeated)}"
                ". Remove the repeated rows, or name another column in draw_by."
            )
        if max(map(len, ids), default=0) > LONGEST_ID:
            raise LimitError(f"An id may have {LONGEST_ID} characters. Give another draw_by.")
        return cls(len(rows), ids, seed, places)

    @cached_property
    def _drawn(self) -> dict[str, Ints]:
        return {}

    def tickets(self, purpose: str) -> Ints:
        if purpose not in self._drawn:
            ids = self.ids or list(map(str, range(1, self.rows + 1)))
            self._drawn[purpose] = tickets(ids, self.seed, purpose)
        return self._drawn[purpose]

    def arms(self, leaves: Sequence[Leaf], reached: Ints) -> Ints:
        """Each row's arm, by the chances of the leaf that it reached."""
        arms = np.array([leaf.action for leaf in leaves])[reached]
        for position, leaf in enumerate(leaves):
            if leaf.chance < 1:
                lost = self.tickets(purpose_of(leaf)) >= winning_tickets(leaf)
                arms[lost & (reached == position)] = leaf.otherwise
        return arms

    def turns(self, leaves: Sequence[Leaf], reached: Ints, control: int) -> Ints:
        """Each row's turn in the queue, from 1: by leaf, then by ticket. 0 is not in the queue.

        Equal tickets share the later turn, so that the order of the rows never decides.
        """
        ranks = np.array([rank or 0 for rank in queue_ranks(leaves, control)])[reached]
        keys = ranks * TICKETS + self.tickets("place")
        return np.where(ranks > 0, np.searchsorted(np.sort(keys[ranks > 0]), keys, "right"), 0)

    def placed(self, leaves: Sequence[Leaf], reached: Ints, control: int, places: int) -> Ints:
        """Each row's arm when the places, and not the leaves' chances, limit who is treated."""
        offered = self.arms([offer(leaf, control) or Leaf(control) for leaf in leaves], reached)
        return np.where(self.turns(leaves, reached, control) <= places, offered, control)
