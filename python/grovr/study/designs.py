"""Which design each of a study's outcomes has. Nothing after this knows."""

from dataclasses import replace
from os.path import commonprefix

import numpy as np

from grovr.core.arms import control_position, match_arms
from grovr.core.arrays import Floats
from grovr.core.columns import listing
from grovr.core.errors import InputError
from grovr.data.inputs import Rows
from grovr.effects import fit as seam
from grovr.effects.censored import Censored
from grovr.effects.change import Change
from grovr.effects.measured import Measured
from grovr.effects.own import OwnEffects, OwnScores
from grovr.effects.takeup import TakeUp
from grovr.study.design import Design
from grovr.study.spec import of_outcome


def design_of(study: Design, name: str) -> seam.Design:
    spec, values = study.spec, study.outcomes[name]
    chosen: seam.Design = Measured(values)
    if name in spec.event:
        events, horizon = study.numbers(spec.event[name], "Event"), of_outcome(spec.horizon, name)
        chosen = Censored(values, events, horizon or 0.0)
        chosen = replace(chosen, target="survival_chance") if name in spec.surviving else chosen
    elif name in spec.before:
        chosen = Change(values, study.numbers(spec.before[name], "Earlier outcome"))
    elif name in spec.scores:
        chosen = OwnScores(_by_arm(study, spec.scores[name], "scores"), values)
    elif name in spec.y_hat:
        y_hat = Rows.of(study.inputs).numbers(study.inputs[spec.y_hat[name]], "y_hat")
        chosen = Measured(values, y_hat)
    if name in spec.predicted:
        given = _by_arm(study, spec.predicted[name], "predicted")
        levels = given.shape[1] == len(study.arms.names)
        chosen = OwnEffects(chosen, given[:, 1:] - given[:, :1] if levels else given)
    return with_take_up(study, chosen)


def with_take_up(study: Design, offer: seam.Design) -> seam.Design:
    column = study.spec.received
    return offer if column is None else TakeUp(offer, study.numbers(column, "Received"))


def _by_arm(study: Design, names: list[str], option: str) -> Floats:
    """A column for each arm, or for each but the control, put in the arms' order."""
    labels = study.arms.labels
    if len(names) not in (len(labels), len(labels) - 1):
        raise InputError(
            f"{option}= needs a column for each of the arms {listing(labels)}, or for each but the "
            f"first; got {listing(names)}."
        )
    arms = labels[-len(names) :]
    shared = len(commonprefix(names).rpartition("_")[0]) + 1 if "_" in commonprefix(names) else 0
    order = match_arms([name[shared:] for name in names], arms) if len(names) > 1 else [0]
    if order is None and len(labels) == 2:
        order = [0, 1] if control_position(names) == 0 else [1, 0]
    if order is None:
        raise InputError(
            f"{option}= must name its columns after the arms, as in {names[0]}_{arms[0]}. The arms "
            f"are {listing(arms)}."
        )
    return np.column_stack([study.numbers(names[position], option) for position in order])
