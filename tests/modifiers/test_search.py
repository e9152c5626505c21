import json
import pickle
import subprocess
import sys
import tracemalloc
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from scipy import sparse, stats

import grovr
from grovr.modifiers import Evidence, plots
from grovr.modifiers.inputs import prepare
from modifiers.oracles import design_matrix, least_squares, simulations, small_trial


def scripted(table, **options):
    """NEXIS on candidates a, b, c, d, whose p-values are looked up as table["a|bc"]."""
    rng = np.random.default_rng(0)
    Z = pd.DataFrame(rng.normal(size=(50, 4)), columns=list("abcd"))

    def name(values):
        return Z.corrwith(pd.Series(values)).idxmax()

    def test(trial, given):
        others = "".join(sorted(map(name, given.T)))
        return lambda values: table.get(f"{name(values)}|{others}", 0.9)

    return grovr.nexis(Z, scores=rng.normal(size=50), test=test, **options)


# a stands in for b and c together, and enters first.
PROXY = {"a|": 1e-9, "b|": 1e-8, "c|": 1e-7, "b|a": 1e-4, "c|ab": 1e-5, "c|a": 1e-3}
PROXY |= {"a|b": 1e-3, "a|c": 1e-3, "b|c": 1e-9, "c|b": 1e-9, "b|ac": 2e-4}


def test_certification_takes_the_weakest_evidence_over_all_subsets():
    result = scripted(PROXY)
    assert (result.certified, result.candidates) == (["b", "c"], ["a"])
    table = result.to_frame()
    assert table["p_marginal"].tolist() == pytest.approx([1e-9, 1e-8, 1e-7])
    assert table["p_entry"].tolist() == pytest.approx([1e-9, 1e-4, 1e-5])
    assert table["p_certification"].tolist() == pytest.approx([0.9, 2e-4, 1e-3])
    assert result.path["level"].tolist() == pytest.approx([0.05 / 4, 0.05 / 3, 0.05 / 2])


def test_the_empty_subset_counts_and_the_certification_level_is_alpha_over_m():
    result = scripted({"a|": 1e-9, "a|b": 1e-9, "b|a": 1e-9, "b|": 0.013})
    assert (result.certified, result.candidates) == (["a"], ["b"])


def test_the_interleaved_step_drops_a_proxy_on_the_way():
    result = scripted(PROXY, interleave=True)
    assert (result.certified, result.candidates) == (["b", "c"], [])
    assert result.path["action"].tolist() == ["add", "add", "add", "drop"]


def test_an_interleaved_search_that_circles_ends():
    circle = {"a|": 1e-9, "b|a": 1e-9, "c|b": 1e-9, "a|c": 1e-9}
    assert scripted(circle, interleave=True).stopped == "cycle"


@pytest.mark.parametrize(
    "answer", [lambda t: Evidence.from_t(t, 1e3), lambda t: 2 * stats.norm.sf(t)]
)
def test_the_gap_gate_stops_at_a_much_weaker_candidate(answer):
    table = {"a|": answer(10), "b|a": answer(4)}
    assert len(scripted(table, rho=0.3).modifiers) == 2
    stopped = scripted(table, rho=0.5)
    assert (len(stopped.modifiers), stopped.stopped) == (1, "gap")


def test_the_fdr_gate_and_the_baselines_follow_their_definitions():
    table = {"a|": 0.02, "b|": 0.024, "c|": 0.045}
    assert scripted(table).modifiers == ()
    result = scripted(table, gate="fdr")
    assert result.candidates == ["a"]
    found = result.screening
    assert (found.uncorrected, found.fdr, found.bonferroni) == (["a", "b", "c"], ["a", "b"], [])


def test_reaching_the_limit_warns_and_a_limit_too_high_is_refused():
    with pytest.warns(grovr.GrovrWarning, match="stopped at 2"):
        assert scripted(PROXY, max_selected=2).stopped == "limit"
    with pytest.raises(grovr.LimitError, match="at most 14"):
        scripted(PROXY, max_selected=15)


def test_a_test_that_gives_no_p_value_is_refused():
    with pytest.raises(grovr.InputError, match="gave nan for 'a'"):
        scripted({"a|": np.nan})
    with pytest.raises(grovr.InputError, match="gave None for 'a'"):
        scripted({"a|": None})


@pytest.mark.parametrize("design", [{}, {"clusters": True}, {"weights": True, "strata": True}])
@pytest.mark.parametrize("seed", range(4))
def test_the_linear_search_is_the_papers_algorithm(seed, design):
    data = small_trial(seed, n=480, **design)
    trial, _ = prepare(**data, as_published=True)
    Z, m, selected = data["Z"], 7, []

    def p(j, given):
        return least_squares(trial, design_matrix(trial, Z[:, list(given)], Z[:, j]))[1]

    while rest := {j: p(j, selected) for j in range(m) if j not in selected}:
        if min(rest.values()) > 0.05 / len(rest):
            break
        selected.append(min(rest, key=rest.get))
    subsets = [s for size in range(len(selected)) for s in combinations(selected, size)]
    weakest = {j: max(p(j, s) for s in subsets if j not in s) for j in selected}
    found = grovr.nexis(**data, test="linear")
    assert selected and list(found.to_frame().index) == selected
    assert found.to_frame()["p_certification"].to_dict() == pytest.approx(weakest, rel=1e-6, abs=0)
    assert found.certified == [j for j in selected if weakest[j] <= 0.05 / m]


@pytest.fixture(scope="module")
def trial():
    return simulations.two_modifiers(np.random.default_rng(0), n=3000, strength=3, proxies=6)


@pytest.fixture(scope="module")
def result(trial):
    return grovr.nexis(**trial)


@pytest.mark.parametrize("test", ["robust", "gcm"])
def test_the_modifiers_are_found_among_their_proxies(trial, test):
    assert sorted(grovr.nexis(**trial, test=test).certified) == [0, 1]


def test_an_effect_that_follows_an_atoms_size_leaves_nothing_for_a_proxy():
    rng = np.random.default_rng(0)
    z, W = rng.exponential(size=8000) * (rng.random(8000) < 0.2), rng.integers(0, 2, 8000)
    Z, Y = np.c_[z, (z > 2) & (rng.random(8000) < 0.5)], W * 5 * z + rng.normal(size=8000)
    assert [modifier.label for modifier in grovr.nexis(Z, Y, W).modifiers] == [0]


def test_gcm_sees_that_a_curved_effect_leaves_nothing_for_a_proxy():
    rng = np.random.default_rng(0)
    z, W = rng.uniform(-2, 2, 3000), rng.integers(0, 2, 3000)
    effect = 3 * np.tanh(4 * z)
    Z, Y = np.c_[z, np.sign(z) + 2 * rng.normal(size=3000)], W * effect + rng.normal(size=3000)
    assert grovr.nexis(Z, Y, W).certified == [0, 1]
    assert grovr.nexis(Z, Y, W, test="gcm").certified == [0]


def test_an_outcome_without_noise_yields_its_modifier_and_nothing_else():
    rng = np.random.default_rng(0)
    Z, W = rng.normal(size=(200, 50)), rng.integers(0, 2, 200)
    for test in ("robust", "linear"):
        assert [m.label for m in grovr.nexis(Z, W * Z[:, 7], W, test=test).modifiers] == [7]
        assert grovr.nexis(Z, W + Z[:, 7], W, test=test).modifiers == ()


def test_subgroup_effects_are_differences_in_means_with_welch_errors(trial, result):
    active = trial["Z"].toarray()[:, 0] > 0
    for side, rows in {"inside": active, "outside": ~active}.items():
        treated, control = (trial["Y"][rows & (trial["W"] == arm)] for arm in (1, 0))
        found = result.effects.loc[(0, side)]
        assert found["n"] == rows.sum()
        assert found["estimate"] == pytest.approx(treated.mean() - control.mean())
        assert found["std_err"] == pytest.approx(np.hypot(stats.sem(treated), stats.sem(control)))


def test_subgroups_of_scores_are_weighted_means_split_at_the_median_without_the_missing():
    rng = np.random.default_rng(0)
    z, weights = rng.normal(size=501), rng.uniform(1, 3, 501)
    scores = z + rng.normal(size=501)
    z[:20] = np.nan
    (modifier,) = grovr.nexis(z, scores=scores, sample_weights=weights).modifiers
    sides = [(modifier.inside, z > np.nanmedian(z)), (modifier.outside, z <= np.nanmedian(z))]
    for group, rows in sides:
        assert group.n == rows.sum()
        assert group.effect.estimate == pytest.approx(
            np.average(scores[rows], weights=weights[rows])
        )


def test_the_result_says_that_these_are_hypotheses(result):
    for text in (repr(result), result._repr_html_(), result.summary(), result.to_dict()["caution"]):
        assert "hypotheses" in text
        assert "after selection" in text


def test_the_result_can_be_sent_between_processes(result):
    assert pickle.loads(pickle.dumps(result)).to_dict() == result.to_dict()


@pytest.mark.parametrize("plot", [plots.plot_effects, plots.plot_path, plots.plot_screening])
def test_figures_are_drawn_from_json_alone(plot, result):
    empty = scripted({})
    assert empty.to_frame().empty and empty.effects.empty and empty.path.empty
    for source, lines in [(result, range(2, 26)), (empty, [0])]:
        content = json.loads(json.dumps(source.to_dict(), allow_nan=False))
        for modifier in content["modifiers"]:
            modifier["name"] = "$\\costs$"
            modifier["inside"]["ci_low"] = None
        ax = plot(content, Figure().subplots())
        ax.figure.draw_without_rendering()
        assert len(ax.get_yticklabels()) in lines


def test_sparse_candidates_are_never_made_dense():
    rng = np.random.default_rng(0)
    Z, W = simulations.atoms(rng, 20_000, [1000] + [20] * 4999), rng.integers(0, 2, 20_000)
    Y = W * 2 * Z[:, [0]].toarray()[:, 0] + rng.normal(size=20_000)
    design = {"strata": np.arange(20_000) // 40, "sample_weights": rng.uniform(1, 2, 20_000)}
    tracemalloc.start()
    result = grovr.nexis(sparse.coo_matrix(Z), Y, W, **design)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.certified == [0]
    assert peak < 20_000 * 5000 * 8 / 20


def test_nexis_does_not_start_r():
    script = (
        "import sys, numpy, grovr; z = numpy.arange(50.0); grovr.nexis(z, scores=z % 7);"
        "assert not {'rpy2', 'matplotlib', 'sklearn'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
