"""Why a rule gave one row its action, in plain words."""

from collections.abc import Hashable, Mapping
from dataclasses import asdict, dataclass
from html import escape

import numpy as np
import pandas as pd

from grovr.core.arrays import Ints, TableLike, VectorLike
from grovr.core.errors import InputError
from grovr.core.files import Json, plain
from grovr.core.result import Result
from grovr.data.inputs import Rows
from grovr.rules.lottery import TICKETS, Draw, offer, purpose_of, queue_ranks, winning_tickets
from grovr.rules.nodes import Leaf, leaves_of, route
from grovr.rules.rule import Rule
from grovr.rules.sentences import describe_leaf, format_chance
from grovr.rules.steps import Step, explain_step


@dataclass(frozen=True)
class Lot:
    """A row's part in a lottery. Its `ticket` is None when there was no id to draw it by."""

    chance: float | None
    seed: int
    id: str | None
    ticket: int | None
    turn: int | None
    words: str


@dataclass(frozen=True, repr=False)
class Explanation(Result):
    """The action that one row gets, and each question on the way to it.

    The action is None for a lone record in a lottery that has not been drawn.
    """

    action: Hashable | None
    leaf: int
    steps: tuple[Step, ...]
    lottery: Lot | None = None
    subject: str = "This row"

    def to_frame(self) -> pd.DataFrame:
        index = pd.RangeIndex(1, len(self.steps) + 1, name="step")
        return pd.DataFrame(map(asdict, self.steps), index, list(Step.__dataclass_fields__))

    def to_dict(self) -> Json:
        action = plain(self.action)
        return {
            "subject": self.subject,
            "action": action if isinstance(action, str | int | float | None) else str(action),
            "leaf": self.leaf,
            "steps": plain([asdict(step) for step in self.steps]),
            "lottery": self.lottery and asdict(self.lottery),
        }

    def __repr__(self) -> str:
        reasons = [step.words for step in (*self.steps, self.lottery) if step]
        fate = "enters a lottery" if self.action is None else f"gets '{self.action}'"
        why = " because:" if reasons else ", as everyone does under this rule."
        lines = [f"{number}. {words}" for number, words in enumerate(reasons, 1)]
        return "\n".join([f"{self.subject} {fate}{why}", *lines])

    def _repr_html_(self) -> str:
        return f'<p style="white-space: pre-wrap">{escape(repr(self))}</p>'


def explain_rule(
    rule: Rule,
    X: TableLike,
    *,
    row: Hashable | None = None,
    seed: int = 1,
    places: int | None = None,
    draw_by: VectorLike | None = None,
) -> Explanation:
    """Why the rule gives one row its action, with the distance to each threshold.

    `X` is one record, as a dict, Series or array, or a table with `row` a label of its index.
    To explain a draw, give the `seed`, `places` and `draw_by` that it was made with.
    """
    if row is None and places is not None:
        raise InputError("Places depend on who else applies. Give the whole table, and one row.")
    if isinstance(X, pd.Series | Mapping) and row is None:
        X = pd.DataFrame({name: [value] for name, value in X.items()})
    elif isinstance(X, np.ndarray) and row is None:
        X = np.atleast_2d(X)
    index = Rows.of(X).index
    found = np.arange(len(index)) if row is None else np.flatnonzero(index.isin([row]))
    if len(found) != 1:
        which = "" if row is None else f" labelled {row!r}"
        raise InputError(
            f"The data have {len(found):,} rows{which}. Name exactly one with row=, by its label."
        )
    draw, position = Draw.of(X, draw_by, seed, places), int(found[0])
    table, rule = pd.DataFrame(rule.columns_of(X), index, copy=False), rule.narrowed()
    # Only the whole column shows whether it holds codes or value labels.
    codes = {c.name: c.level_codes(table[c.name]) for c in rule.encoding.columns if c.levels}
    if places is None:  # A fault in another row's number is then no obstacle.
        others = np.arange(len(table)) != position
        table = table.assign(**{n: table[n].mask(others) for n in table.columns if n not in codes})
    matrix = rule.encode(table)
    reached, fates = route(rule.root, matrix), _fates(rule, draw)
    leaf, path = list(leaves_of(rule.root))[reached[position]]
    steps = []
    for step in path:
        name = rule.encoding.features[step[0].feature].column.name
        cell, code = table[name].iloc[position], codes[name][position] if name in codes else None
        steps.append(explain_step(rule, fates, matrix[position], step, cell, code))
    action = rule.actions[rule.drawn(reached, draw)[position]]
    lot = _lot(rule, draw, reached, position)
    if leaf.is_lottery and row is None and draw_by is None:
        action, words = None, f"{_terms(rule, leaf)} The draw needs this row's id."
        lot = Lot(leaf.chance, seed, None, None, None, words)
    subject = "This row" if row is None else f"Row {row}"
    return Explanation(action, int(reached[position]) + 1, tuple(steps), lot, subject)


def _fates(rule: Rule, draw: Draw) -> list[str]:
    """What each leaf's rows get, in words."""
    names = [f"'{action}'" for action in rule.actions]
    if draw.places is None:
        return [describe_leaf(leaf, names) for leaf in rule.ends]
    ranks, fates = queue_ranks(rule.ends, rule.control), []
    for leaf, rank in zip(rule.ends, ranks, strict=True):
        offered = describe_leaf(offer(leaf, rule.control) or Leaf(rule.control), names)
        fates.append(offered + f" if places reach priority {rank}" * bool(rank))
    return fates


def _terms(rule: Rule, leaf: Leaf) -> str:
    return (
        f"Rows like this get '{rule.actions[leaf.action]}' with a chance of "
        f"{format_chance(leaf.chance)}, and otherwise '{rule.actions[leaf.otherwise]}'."
    )


def _lot(rule: Rule, draw: Draw, reached: Ints, position: int) -> Lot | None:
    leaf, said = rule.ends[reached[position]], []
    id = draw.ids[position] if draw.ids else str(position + 1)
    drawn = f"With seed {draw.seed}, {f"id '{id}'" if draw.ids else f'position {id}'} has ticket"
    chance, ticket, turn = None, None, None
    if draw.places is not None:
        turn = int(draw.turns(rule.ends, reached, rule.control)[position])
        if not turn:
            return None
        ticket = int(draw.tickets("place")[position])
        said.append(
            f"Places go by priority, and then to the lowest tickets. {drawn} {ticket:,}, which is "
            f"turn {turn:,} for {draw.places:,} place{'s' * (draw.places != 1)}."
        )
        leaf = (turn <= draw.places and offer(leaf, rule.control)) or Leaf(0)
    if leaf.is_lottery:
        chance, ticket = leaf.chance, int(draw.tickets(purpose_of(leaf))[position])
        said.append(
            f"{_terms(rule, leaf)} {drawn} {ticket:,} of {TICKETS:,}, and those below "
            f"{winning_tickets(leaf):,} get '{rule.actions[leaf.action]}'."
        )
    if said and not draw.ids:
        said.append("A draw that was made by id must be explained by that id too.")
    return Lot(chance, draw.seed, id, ticket, turn, " ".join(said)) if said else None
