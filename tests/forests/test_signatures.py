"""Each Python signature against R's formals(), so that a change in grf is noticed."""

import inspect

import numpy as np
import pytest

import grovr
from forests.samples import FITS, fit
from grovr.forests.effects import EffectForest
from grovr.forests.kinds import KINDS
from grovr.forests.options import RULES
from grovr.forests.tree import ForestTree
from grovr_bridge import call, hold

PAIRS = {
    **{kind: getattr(grovr, kind) for kind in KINDS},
    **{f"predict.{kind}": forest.predict for kind, forest in KINDS.items()},
    **{
        name: getattr(EffectForest, name)
        for name in (
            "average_treatment_effect",
            "best_linear_projection",
            "get_forest_weights",
            "get_tree",
            "split_frequencies",
            "variable_importance",
        )
    },
    "get_scores.instrumental_forest": EffectForest.get_scores,
    "get_scores.multi_arm_causal_forest": KINDS["multi_arm_causal_forest"].get_scores,
    "test_calibration": KINDS["causal_forest"].test_calibration,
    "get_leaf_node": ForestTree.get_leaf_node,
    "merge_forests": grovr.merge_forests,
    "generate_causal_data": grovr.data.generate_causal_data,
    "generate_causal_survival_data": grovr.data.generate_causal_survival_data,
}
# The object that a method belongs to, and options for the shape of an R array or list.
ONLY_IN_R = {"object", "forest", "tree", "...", "drop", "node.id"}
ONLY_IN_PYTHON = {"self", "treated", "control", "engine", "executor", "progress", "by_column"}
# None stands for these defaults, which R computes.
COMPUTED = {
    "min(ceiling(sqrt(ncol(X)) + 20), ncol(X))",
    "runif(1, 0, .Machine$integer.max)",
}


def formals(name):
    function = hold("base::get", name, envir=hold("base::loadNamespace", "grf"))
    defaults = hold("base::as.list", hold("base::formals", function))
    names, texts = call("base::names", defaults), call("base::as.character", defaults)
    return {
        formal.lower().replace(".", "_"): (text, position + 1, defaults)
        for position, (formal, text) in enumerate(zip(names, texts, strict=True))
        if formal not in ONLY_IN_R
    }


@pytest.mark.parametrize("name", PAIRS)
def test_names_order_and_defaults_are_rs(name):
    theirs = formals(name)
    extra = ONLY_IN_PYTHON | ({"seed"} if name.startswith("generate") else set())
    parameters = inspect.signature(PAIRS[name]).parameters
    ours = {key.lower(): value.default for key, value in parameters.items() if key not in extra}
    assert list(ours) == list(theirs)
    for key, (text, position, defaults) in theirs.items():
        # R declares horizon as NULL and then requires it.
        if text == "" or key == "horizon":
            assert ours[key] is inspect.Parameter.empty, key
        elif text in COMPUTED or (name, key) == ("predict.survival_forest", "prediction_type"):
            assert ours[key] is None, key
        else:
            value = call("base::eval", hold("base::getElement", defaults, position))
            expected = value[0] if isinstance(value, list) else value  # The first of R's choices.
            assert np.array_equal(np.ravel(ours[key]), np.ravel(expected)), key


@pytest.mark.parametrize("kind", FITS)
def test_every_argument_refuses_nonsense_by_name(kind):
    for name, parameter in inspect.signature(getattr(grovr, kind)).parameters.items():
        if parameter.default is not parameter.empty and name != "progress":
            with pytest.raises((grovr.InputError, grovr.InputTypeError), match=f"{name}|nonsense"):
                fit(kind, **{name: "nonsense"})
        if name in RULES:
            for value in (-1, np.nan, np.inf):
                with pytest.raises((grovr.InputError, grovr.InputTypeError), match=name):
                    fit(kind, **{name: value})
