import json

import numpy as np
import pandas as pd
import pyarrow
import pytest
from scipy import sparse

import grovr
from grovr import Candidates
from modifiers.oracles import simulations

N = 600


@pytest.fixture(scope="module")
def trial():
    rng = np.random.default_rng(1)
    Z = np.c_[simulations.common_atoms(rng, N, 20).toarray(), rng.normal(size=(N, 3))]
    Z[:, 0] = rng.gamma(4, 0.25, N) * (rng.random(N) < 0.15)
    W = rng.integers(0, 2, N)
    return Z, W * (2 * Z[:, 0] + Z[:, 21]) + rng.normal(size=N), W


def assert_same(result, expected):
    assert expected.certified
    pd.testing.assert_frame_equal(result.to_frame(), expected.to_frame(), rtol=1e-6, atol=0)


STORAGE = {
    "csr": sparse.csr_array,
    "coo matrix": sparse.coo_matrix,
    "frame": pd.DataFrame,
    "sparse frame": lambda Z: pd.DataFrame(Z).astype(pd.SparseDtype(float, 0)),
    "nullable frame": lambda Z: pd.DataFrame(Z).astype("Float64"),
    "lists": lambda Z: Z.tolist(),
    "parts": lambda Z: [sparse.csr_array(Z[:, :20]), Candidates(Z[:, 20:], names=[20, 21, 22])],
}


@pytest.mark.parametrize("storage", STORAGE)
@pytest.mark.parametrize("missing", [False, True])
def test_storage_makes_no_difference(trial, storage, missing):
    Z, Y, W = trial
    Z = np.where(missing & (np.arange(N)[:, None] % 30 == np.arange(23)), np.nan, Z)
    stored = STORAGE[storage](Z.copy())
    assert_same(grovr.nexis(stored, Y, W), grovr.nexis(Z, Y, W))
    if sparse.issparse(stored):
        np.testing.assert_array_equal(stored.toarray(), Z)


def test_an_arrow_table_keeps_its_names(trial):
    Z, Y, W = trial
    table = pyarrow.table({f"z{j}": column for j, column in enumerate(Z.T)})
    assert sorted(grovr.nexis(table, Y, W).certified) == ["z0", "z21"]


@pytest.mark.parametrize("test", ["robust", "linear", "gcm"])
def test_scale_and_the_origin_of_a_dense_column_make_no_difference(trial, test):
    Z, Y, W = trial
    shifted = Z + np.r_[np.zeros(20), 1e6, 1e6, 1e6]
    scales = 10.0 ** np.random.default_rng(0).integers(-170, 170, 23)
    assert_same(grovr.nexis(shifted * scales, Y, W, test=test), grovr.nexis(Z, Y, W, test=test))


@pytest.mark.parametrize("scale", [1e-90, 1e90])
def test_the_outcomes_scale_makes_no_difference(trial, scale):
    Z, Y, W = trial
    found, expected = (grovr.nexis(Z, y, W).to_frame()["p_entry"] for y in (Y * scale, Y))
    assert found.tolist() == pytest.approx(expected.tolist(), rel=1e-6, abs=0)


def test_the_order_of_rows_and_columns_makes_no_difference(trial):
    Z, Y, W = map(pd.DataFrame, trial)
    shuffled = Z.sample(frac=1, random_state=0).iloc[:, ::-1]
    assert_same(grovr.nexis(shuffled, Y, W), grovr.nexis(Z, Y, W))


def test_before_analyses_the_change(trial):
    Z, Y, W = trial
    before = 10 * np.random.default_rng(0).normal(size=N)
    assert_same(grovr.nexis(Z, Y + before, W, before=before), grovr.nexis(Z, Y, W))


def test_rows_of_weight_zero_are_left_out_and_the_scale_of_weights_is_ignored(trial):
    Z, Y, W = trial
    weights = np.arange(N) % 5
    used = weights > 0
    expected = grovr.nexis(Z[used], Y[used], W[used], sample_weights=weights[used])
    assert_same(grovr.nexis(sparse.csr_array(Z), Y, W, sample_weights=1000 * weights), expected)


def test_two_columns_of_scores_are_control_and_treated(trial):
    Z, Y, W = trial
    scores = pd.DataFrame({"control": 2 * (1 - W) * Y, "treated": 2 * W * Y})
    expected = grovr.nexis(Z, scores=scores["treated"] - scores["control"])
    for given in (
        scores,
        scores.to_numpy(),
        scores[["treated", "control"]].rename(columns=str.title),
    ):
        assert_same(grovr.nexis(Z, scores=given), expected)
    unclear = scores.set_axis(["old", "new"], axis=1).iloc[:, ::-1]
    assert_same(grovr.nexis(Z, scores=unclear, control="OLD"), expected)
    with pytest.raises(grovr.InputError, match="Name it in control="):
        grovr.nexis(Z, scores=unclear)


def test_strata_with_one_arm_are_left_out_with_a_warning(trial):
    Z, Y, W = trial
    strata = np.where((W == 1) & (np.arange(N) < 40), 9, np.arange(N) % 3)
    with pytest.warns(grovr.GrovrWarning, match="only one arm"):
        result = grovr.nexis(Z, Y, W, strata=strata)
    used = strata != 9
    assert_same(result, grovr.nexis(Z[used], Y[used], W[used], strata=strata[used]))


def test_unusable_columns_are_set_aside_and_not_counted(trial):
    Z, Y, W = trial
    frame = pd.DataFrame(Z).add_prefix("z")
    extra = frame.assign(
        flat=0.1,
        empty=np.nan,
        blank=pd.Series([None] * N, dtype="str"),
        rare=np.arange(N) < 4,
        usual=np.arange(N) >= 4,
        copy=(7 - 3 * frame["z21"]).astype(np.float32),
    )
    result = grovr.nexis(extra, Y, W)
    reasons = result.set_aside["reason"]
    assert reasons[["flat", "empty", "blank"]].eq("constant").all()
    assert reasons[["rare", "usual", "copy"]].tolist() == ["rare", "rare", "duplicate"]
    assert result.to_dict()["duplicates"] == {"copy": "z21"}
    assert result.tested == 23
    assert_same(result, grovr.nexis(frame, Y, W))


def test_levels_and_missingness_are_candidates_that_map_to_their_column():
    rng = np.random.default_rng(0)
    region = pd.Series(rng.choice(["north", "south", "east", "west"], 2000))
    region[0] = "Jane's farm"
    income = np.where(rng.random(2000) < 0.2, np.nan, rng.normal(size=2000))
    Z = pd.DataFrame({"region": region, "income": income, "sex": rng.choice(["f", "m"], 2000)})
    W = rng.integers(0, 2, 2000)
    result = grovr.nexis(
        Z, W * (2 * (region == "east") + np.isnan(income)) + rng.normal(size=2000), W
    )
    assert result.certified == ["region=east", "income is missing"]
    assert result.sources == ["region", "income"]
    assert result.tested == 7
    assert "region=Jane's farm" in result.set_aside.index
    assert "Jane" not in json.dumps(result.to_dict())


@pytest.fixture(scope="module")
def villages():
    rng = np.random.default_rng(0)
    codes = simulations.atoms(rng, 80, [25] * 9 + [4]).toarray()
    site, W = rng.integers(0, 75, 1500), rng.integers(0, 2, 1500)
    return codes, site, W * 2 * codes[site, 3] + rng.normal(size=1500), W


def test_a_site_table_is_joined_by_key_and_its_sites_are_the_clusters(villages):
    codes, site, Y, W = villages
    expected = grovr.nexis(codes[site], Y, W, clusters=site)
    ids = np.arange(80)[::-1]
    by_index = Candidates(pd.DataFrame(codes[ids], index=ids), key=site.astype(float))
    by_ids = Candidates(sparse.csr_array(codes[ids]), ids=ids.astype(str), key=site)
    padded = Candidates(codes[ids], ids=[f"{number:03}" for number in ids], key=site)
    by_column = Candidates(
        pd.DataFrame(codes[ids]).assign(site=ids), key=pd.Series(site, name="site")
    )
    for table in (by_index, by_ids, padded, by_column):
        result = grovr.nexis(table, Y, W)
        assert_same(result, expected)
        assert result.set_aside["reason"].to_dict() == {9: "rare"}


def test_clusters_smaller_than_the_sites_are_warned_of(villages, recwarn):
    codes, site, Y, W = villages
    grovr.nexis(Candidates(codes, key=site), Y, W, clusters=site // 2)
    assert not recwarn
    with pytest.warns(grovr.GrovrWarning, match="span more than one cluster"):
        grovr.nexis(Candidates(codes, key=site), Y, W, clusters=np.arange(len(site)) // 3)


def test_series_in_a_list_or_a_dict_are_matched_by_index(trial):
    Z, Y, W = trial
    frame = pd.DataFrame(Z[:, [21, 0]], columns=["a", "b"])
    shuffled = frame["b"].sample(frac=1, random_state=0)
    for parts in ([frame["a"], shuffled], [frame[["a"]], {"b": shuffled}]):
        assert_same(grovr.nexis(parts, Y, W), grovr.nexis(frame, Y, W))


@pytest.mark.parametrize(
    ("levels", "condition"),
    [
        (pd.Categorical(["low", "mid", "high"], ["low", "mid", "high"], True), "above 'mid'"),
        (pd.to_datetime(["2020-01-01", "2020-02-01", "2020-03-01"]), "after 2020-02-01"),
        (np.array([20200101, 20200102, 20200103]), "above 20200102"),
    ],
)
def test_a_subgroup_is_named_in_its_columns_own_terms(levels, condition):
    rank = np.arange(300) % 3
    scores = rank + np.random.default_rng(0).normal(size=300)
    (modifier,) = grovr.nexis(pd.DataFrame({"z": levels[rank]}), scores=scores).modifiers
    assert (modifier.inside.condition, modifier.inside.n) == (condition, 100)


def test_faults_in_a_site_table_are_named(villages):
    codes, site, Y, W = villages
    faults = {
        "no row of candidates for '7.": Candidates(codes[:70], key=site),
        "More than one row of candidates has the id '0'": Candidates(
            codes, ids=np.arange(80) % 79, key=site
        ),
        "3 ids for 80 rows": Candidates(codes, ids=[1, 2, 3], key=site),
        "2 names for 10": Candidates(codes, names=["a", "b"], key=site),
        "need key=": Candidates(codes[site], ids=site),
        "per site need a key": [codes[site], Candidates(codes)],
        "More than one candidate is named 0": [codes[site], codes[site]],
        "more than one key": [Candidates(codes, key=site), Candidates(codes, key=site // 2)],
    }
    for message, Z in faults.items():
        with pytest.raises(grovr.InputError, match=message):
            grovr.nexis(Z, Y, W)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"Y": None}, "needs the outcome"),
        ({"Y": np.ones(N)}, "same in every row"),
        ({"Y": np.r_[np.nan, np.ones(N - 1)]}, "finite"),
        ({"W": np.arange(N) % 3}, "3 levels"),
        ({"Z": np.ones((N, 2))}, "None of the 2 candidates varies"),
        ({"Z": np.ones((N, 0))}, "no candidates"),
        ({"Z": np.r_[np.inf, np.arange(N - 1)]}, "infinite"),
        ({"Z": sparse.csr_array(np.r_[-np.inf, np.zeros(N - 1)][:, None])}, "infinite"),
        ({"clusters": np.arange(N) % 2}, "at least 3 clusters"),
        ({"strata": np.arange(N)}, "No stratum has both"),
        ({"scores": np.ones((N, 3))}, "3 columns"),
        ({"scores": np.arange(N), "strata": np.arange(N) % 2}, "already allow for the design"),
        ({"alpha": 5}, "alpha"),
        ({"test": "ols"}, "test must be"),
        ({"rho": -1}, "rho"),
    ],
)
def test_bad_input_is_refused_with_its_cause(trial, change, message):
    with pytest.raises(grovr.InputError, match=message):
        grovr.nexis(**dict(zip("ZYW", trial, strict=True)) | change)


def test_a_named_contrast_among_several_arms_is_the_search_on_those_two():
    rng = np.random.default_rng(0)
    Z, arm = rng.normal(size=(900, 3)), rng.choice(["placebo", "Cash", "Visit"], 900)
    Y = (arm == "Cash") * 2 * Z[:, 0] + (arm == "Visit") * 2 * Z[:, 1] + rng.normal(size=900)
    two = arm != "Visit"
    found = grovr.nexis(Z, Y, arm, treated="cash", control="placebo")
    assert found.certified == [0] and "cash against placebo" in repr(found)
    assert_same(found, grovr.nexis(Z[two], Y[two], arm[two] == "Cash"))
    scores = pd.DataFrame({name: 3 * Y * (arm == name) for name in ("Visit", "placebo", "Cash")})
    for arms, effect in [
        ({"treated": "visit"}, scores["Visit"] - scores["placebo"]),
        ({"treated": "Cash", "control": "Visit"}, scores["Cash"] - scores["Visit"]),
    ]:
        assert_same(grovr.nexis(Z, scores=scores, **arms), grovr.nexis(Z, scores=effect))
    pair = grovr.nexis(Z, scores=scores[["Visit", "Cash"]], treated="Visit")
    assert_same(pair, grovr.nexis(Z, scores=scores["Visit"] - scores["Cash"]))
    for arms, message in [({}, "Name one of"), ({"treated": "placebo"}, "is the control")]:
        with pytest.raises(grovr.InputError, match=message):
            grovr.nexis(Z, scores=scores, **arms)


def test_a_level_of_fewer_than_ten_people_is_neither_named_nor_measured_in_what_is_shared():
    rng = np.random.default_rng(0)
    job = pd.Series(["mayor"] * 8 + ["farmer", "trader"] * 200, name="job")
    found = grovr.nexis(job, scores=20 * (job == "mayor") + rng.normal(size=len(job)))
    shared = found.to_dict()
    assert found.certified == ["job=mayor"] and "mayor" not in str(shared)
    assert shared["sources"] == ["job"]
    for side in ("inside", "outside"):
        assert shared["modifiers"][0][side]["estimate"] is shared["modifiers"][0][side]["n"] is None
    assert "too few" in found.plot().get_yticklabels()[0].get_text().replace("\n", " ")
