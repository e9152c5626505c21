"""Joining forests that were grown apart."""

import warnings
from collections.abc import Iterable
from dataclasses import replace
from itertools import pairwise

from grovr.core.errors import GrovrWarning, InputError, InputTypeError
from grovr.forests.base import Forest
from grovr.forests.options import checked
from grovr_bridge import call, hold


def merge_forests[F: Forest](
    forest_list: Iterable[F], *, compute_oob_predictions: bool = True
) -> F:
    """One forest with all the trees of several of the same kind, grown on the same data.

    It keeps the first forest's nuisance estimates and seed.
    """
    options = checked(locals())
    forests = list(forest_list) if isinstance(forest_list, Iterable) else []
    if not forests or not all(isinstance(forest, Forest) for forest in forests):
        raise InputTypeError("forest_list must be a list of one or more forests.")
    first, trees = forests[0], [forest._trees() for forest in forests]
    for position, forest in enumerate(forests):
        if forest.kind != first.kind:
            raise InputError(f"A {first.kind} and a {forest.kind} cannot be merged.")
        # grf compares only the shapes of the data.
        differing = call("forests.R::differing_fields", first.handle, forest.handle)
        if differing or forest.encoding != first.encoding:
            raise InputError(
                f"Forest {position} differs from the first in {(differing or ['its columns'])[0]}. "
                "Only forests grown on the same data, with the same ci_group_size, can be merged."
            )
    for low, high in pairwise(sorted(forests, key=lambda forest: forest.seed)):
        # grf seeds tree group i with seed + i.
        if high.seed - low.seed < low.num_trees / low.field("_ci_group_size")[0]:
            warnings.warn(
                f"Forests with the seeds {low.seed} and {high.seed} share subsamples, so merging "
                "them adds little. Use seeds further apart than num_trees.",
                GrovrWarning,
                stacklevel=2,
            )
    return replace(first, handle=hold("grf::merge_forests", trees, **options), native=None)
