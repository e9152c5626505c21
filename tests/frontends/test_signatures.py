"""RATE, maq, EValue and policytree against R's formals(), so that a change there is noticed."""

import inspect

import numpy as np
import pytest

import grovr
from grovr_bridge import call, hold

# R's function → ours, the arguments that only R has, and those that only we have.
PAIRS = {
    "grf::rank_average_treatment_effect": (grovr.rank_average_treatment_effect, "", "seed"),
    "grf::rank_average_treatment_effect.fit": (
        grovr.rank_average_treatment_effect_fit,
        "",
        "control seed",
    ),
    "maq::maq": (grovr.maq, "", "control"),
    "maq::average_gain": (grovr.Qini.average_gain, "object", "self"),
    "maq::scale_maq": (grovr.Qini.scale, "object", "self"),
    "maq::predict.maq": (grovr.Qini.predict, "object type", "self"),
    **{
        f"maq::{name}": (getattr(grovr.Qini, name), "object_lhs object_rhs", "self other")
        for name in ("difference_gain", "integrated_difference")
    },
    "EValue::evalues.RR": (grovr.evalue.rr, "", "engine"),
    "EValue::evalues.OR": (grovr.evalue.or_, "", ""),
    "EValue::evalues.HR": (grovr.evalue.hr, "", ""),
    "EValue::evalues.RD": (grovr.evalue.rd, "", ""),
    "EValue::evalues.MD": (grovr.evalue.md, "", ""),
    "EValue::evalues.OLS": (grovr.evalue.ols, "", ""),
    "EValue::bias_plot": (grovr.evalue.bias_plot, "", "ax"),
    "policytree::policy_tree": (
        grovr.policy_tree,
        "verbose",
        "control sample_weights max_share max_gap protected engine threads force",
    ),
    "policytree::hybrid_policy_tree": (
        grovr.hybrid_policy_tree,
        "verbose",
        "control sample_weights engine threads force",
    ),
}
REQUIRED = inspect.Parameter.empty
# An argument → R's default and ours, where they differ on purpose.
DIFFERENT = {
    "q": ("seq(0.1, 1, by = 0.1)", None),  # None leaves R's in place.
    "rare": ("NA", REQUIRED),  # R stops unless it is given.
    "xmax": ("", None),
    "scale": ("1", REQUIRED),
}


@pytest.mark.parametrize("name", PAIRS)
def test_names_positions_and_defaults_are_rs(name):
    ours, only_in_r, only_here = PAIRS[name]
    package, function = name.split("::")
    in_r = hold("base::get", function, envir=hold("base::loadNamespace", package))
    formals = hold("base::as.list", hold("base::formals", in_r))
    theirs = {
        formal.replace(".", "_"): (formal, text or ("" if text == "" else "NA"))
        for formal, text in zip(
            call("base::names", formals), call("base::as.character", formals), strict=True
        )
        if formal != "..." and formal.replace(".", "_") not in only_in_r.split()
    }
    shared = [
        p for p in inspect.signature(ours).parameters.values() if p.name not in only_here.split()
    ]
    assert {parameter.name for parameter in shared} == set(theirs)
    positional = [p.name for p in shared if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert positional == list(theirs)[: len(positional)]
    for parameter in shared:
        formal, text = theirs[parameter.name]
        if parameter.name in DIFFERENT:
            assert (text, parameter.default) == DIFFERENT[parameter.name]
        elif text in ("", "NULL", "NA"):
            assert parameter.default is (REQUIRED if text == "" else None), formal
        else:
            value = call("base::eval", hold("base::getElement", formals, formal))
            assert parameter.default == np.ravel(value)[0], formal  # The first of R's choices.
