"""A treatment column's arms, and their known chances."""

import csv
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from grovr.core.arms import TWO_ARMS
from grovr.core.arrays import Floats, Ints
from grovr.core.columns import find, listing
from grovr.core.errors import InputError, LimitError
from grovr.core.levels import distinct_levels, level_key, level_name
from grovr.core.options import EQUAL
from grovr.data.inputs import Rows
from grovr.data.treatment import level_position
from grovr.io.values import first_rows

MOST_ARMS = 10

# One number or column for every arm, or one under each arm's name.
type ByArm = float | str | Mapping[str, float | str]


@dataclass(frozen=True)
class Arms:
    """Each row's arm, with 0 for the control and −1 for none, and what the arms are called."""

    codes: Ints
    labels: tuple[str, ...]
    levels: list[object]
    arm_of_level: Ints

    @property
    def names(self) -> tuple[str, ...]:
        """A rule's actions."""
        return TWO_ARMS if len(self.labels) == 2 else self.labels

    def position(self, name: str) -> int:
        """The arm called `name`, or −1 for a level of the treatment that is in no arm."""
        if name in self.labels:
            return self.labels.index(name)
        try:
            found = f"The arms are {listing(self.labels)}."
            return int(self.arm_of_level[level_position(name, self.levels, found)])
        except InputError:
            for spelt in (self.labels, self.names):
                if level_key(name) in (keys := [level_key(arm) for arm in spelt]):
                    return keys.index(level_key(name))
            raise


def choose_arms(column: pd.Series, treated: Any = None, control: Any = None) -> Arms:
    """With `control` alone, every other level is an arm.

    `treated` is a level, or several as a list or as "B,C". "B+C" pools levels into one arm, as does
    a mapping from an arm's name to its levels. A level that is itself spelt so is not split.
    """
    codes, levels = distinct_levels(column)
    spelt, known = list(map(level_name, levels)), set(map(level_key, levels))
    found = f"Treatment column {column.name!r} has {len(levels):,} levels: {listing(spelt)}."

    def split(given: Any, mark: str) -> list[Any]:
        if not isinstance(given, str):
            return list(given) if np.iterable(given) else [given]
        if level_key(given) in known or not given.isprintable():
            return [given]
        return [part.strip() for part in next(csv.reader([given], delimiter=mark))] or [given]

    def pool(given: Any, name: str | None = None) -> tuple[str, list[int]]:
        members = [level_position(level, levels, found) for level in split(given, "+")]
        return name or "+".join(spelt[member] for member in members), members

    if len(levels) <= 2 or control is None:
        if len(levels) > 2:
            raise InputError(
                f"{found} Name the untreated one with control=. Every other level is then an arm, "
                "unless treated= chooses some."
            )
        chosen = next(iter(split(treated, ",")), None) if isinstance(treated, list) else treated
        two = Rows.of(column).treatment(column, treated=chosen, control=control, allow_other=True)
        first = int(codes[np.argmax(two == 0)])
        pools = [(spelt[first], [first]), (spelt[1 - first], [1 - first])]
    elif isinstance(treated, Mapping):
        pools = [pool(control), *(pool(members, name) for name, members in treated.items())]
    elif treated is not None:
        pools = [pool(control), *map(pool, split(treated, ","))]
    else:
        pools = [pool(control)]
        pools += [(name, [i]) for i, name in enumerate(spelt) if i not in pools[0][1]]
    used = [member for _, members in pools for member in members]
    if repeated := [spelt[member] for member in used if used.count(member) > 1]:
        raise InputError(f"The level '{repeated[0]}' is in two arms. Give each level once.")
    if len(pools) < 2 or len({level_key(name) for name, _ in pools}) < len(pools):
        raise InputError(f"{found} It needs two or more arms, with names that differ.")
    if len(pools) > MOST_ARMS:
        raise LimitError(
            f"{found} The limit is {MOST_ARMS} arms. Choose some with treated=, or pool levels as "
            "in 'B+C'."
        )
    arm_of_level = np.full(len(levels) + 1, -1)
    for arm, (_, members) in enumerate(pools):
        arm_of_level[members] = arm
    return Arms(arm_of_level[codes], tuple(name for name, _ in pools), levels, arm_of_level[:-1])


def per_row(frame: pd.DataFrame, given: float | str, role: str) -> Floats:
    """A column's numbers, or one number for everyone."""
    if isinstance(given, str):
        return Rows.of(frame).numbers(frame[find(frame, given)], role)
    return np.broadcast_to(float(given), len(frame))


def known_chances(arms: Arms, given: ByArm, frame: pd.DataFrame) -> Floats:
    """Each row's chance of each arm, among the chosen arms.

    `given` is the treated arm's chance, "equal" for every level, or a chance for each level.
    """
    count = len(arms.labels)
    if given == EQUAL:
        sizes = np.bincount(arms.arm_of_level[arms.arm_of_level >= 0])
        return np.tile(sizes / sizes.sum(), (len(frame), 1))
    if not isinstance(given, Mapping):
        if count > 2:
            raise InputError(
                f"With {count} arms, give propensity='equal', or a chance for each of "
                f"{listing(arms.labels)} as ARM=CHANCE."
            )
        chance = _chance(frame, given)
        return np.column_stack([1 - chance, chance])
    chances = np.zeros((len(frame), count + 1))  # The last is for levels that are in no arm.
    for name, value in given.items():
        chances[:, arms.position(name)] += _chance(frame, value)
    if absent := [arm for arm, first in zip(arms.labels, chances[0], strict=False) if not first]:
        raise InputError(f"The propensity has no chance for {listing(absent)}. Give every arm's.")
    total = chances.sum(axis=1)
    whole = arms.arm_of_level.min() >= 0
    if (off := (total > 1.02) | (whole & (total < 0.98))).any():
        raise InputError(f"The arms' propensities must add up to 1; they make {total[off][0]:.3g}.")
    among: Floats = chances[:, :-1] / chances[:, :-1].sum(axis=1, keepdims=True)
    return among


def _chance(frame: pd.DataFrame, given: float | str) -> Floats:
    chance = per_row(frame, given, "Propensity")
    if not (faulty := (chance <= 0) | (chance >= 1)).any():
        return chance
    if not isinstance(given, str):
        raise InputError(f"propensity must be above 0 and below 1; got {given}.")
    raise InputError(
        f"Propensity column {given!r} must lie strictly between 0 and 1, but has "
        f"{first_rows(frame[find(frame, given)], faulty)}. Leave out rows with no choice of arm."
    )
