"""Arms by name: which one is the control, and which of two lists' names are the same arm."""

import re
from collections.abc import Hashable, Sequence

from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.core.levels import TRUTH_WORDS, level_key

TWO_ARMS = ("control", "treated")
ARM_WORDS = TRUTH_WORDS | {"control": 0, "placebo": 0, "untreated": 0}
ARM_WORDS |= {"treat": 1, "treated": 1, "treatment": 1}


def control_position(arms: Sequence[Hashable], control: object = None) -> int:
    """The arm that `control` names, or else the one that the names leave in no doubt."""
    keys = [level_key(arm) for arm in arms]
    if control is not None:
        if control in arms:
            return list(arms).index(control)
        if keys.count(level_key(control)) != 1:
            raise InputError(f"The control must be one of {listing(arms)}; got '{control}'.")
        return keys.index(level_key(control))
    # What all names share says nothing, so y0 and y1 come down to 0 and 1.
    words = [re.findall(r"[^\W\d_]+|\d+(?:\.\d+)?", key) for key in keys]
    shared = set(words[0]).intersection(*words)
    sides = [ARM_WORDS.get(" ".join(w for w in name if w not in shared)) for name in words]
    if sides.count(0) == 1:
        return sides.index(0)
    if len(arms) == 2 and sides.count(1) == 1 and None in sides and not keys[0][-1:].isdigit():
        return sides.index(None)
    if [name[-1:] for name in words] == [[str(position)] for position in range(len(arms))]:
        return 0
    raise InputError(f"It is unclear which of {listing(arms)} is untreated. Name it in control=.")


def match_arms(given: Sequence[Hashable], arms: Sequence[Hashable]) -> list[int] | None:
    """The position in `given` of each of `arms`, if both name the same ones."""
    for key in (str, level_key):
        have, want = list(map(key, given)), list(map(key, arms))
        if len(set(want)) == len(have) and set(have) == set(want):
            return [have.index(name) for name in want]
    return None
