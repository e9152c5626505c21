import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse
from scipy.optimize import nnls
from torch.utils._python_dispatch import TorchDispatchMode

from grovr import GrovrWarning, InputError, LimitError
from grovr.represent import (
    active_atoms,
    codes_frame,
    load_dictionary,
    read_embeddings,
    train_sae,
)
from grovr.represent.autoencoder import Autoencoder, Trainer
from represent.samples import planted

FORMAT_1 = Path(__file__).with_name("dictionary-format-1.npz")
SMALL = {"atoms": 16, "k": 2, "steps": 40}


@pytest.fixture(scope="module")
def pool():
    return planted(600, concepts=12, dimensions=8, active=1.5)[1].astype(np.float32)


@pytest.fixture(scope="module")
def dictionary(pool):
    return train_sae(pool, **SMALL)


def test_nine_in_ten_planted_concepts_get_an_atom_on_rows_never_trained_on():
    strengths, embeddings = planted(25_000)
    learned = train_sae(embeddings[:20_000], atoms=192, k=6)
    codes = learned.encode(embeddings[20_000:])
    used = codes[:, active_atoms(codes)].toarray()
    best = np.corrcoef(strengths[20_000:].T, used.T)[:96, 96:].max(axis=1)
    assert (best > 0.9).mean() >= 0.9


@pytest.mark.parametrize("dead", [[], [3], list(range(2, 19))])
def test_sparse_gradients_equal_autograd_on_the_dense_model(dead):
    torch.manual_seed(len(dead))
    k, rows = 3, torch.randn(30, 7, dtype=torch.float64)
    model = Autoencoder(torch.randn(20, 7, dtype=torch.float64), k)
    for parameter in (model.encoder, model.bias, model.centre):
        parameter += 0.5 * torch.randn_like(parameter)
    model.bias -= 1.5  # Some chosen atoms are then below zero.
    encoder, bias, decoder, centre = (p.clone().requires_grad_() for p in model.parameters)

    def keep(scores, count):
        values, atoms = scores.topk(count)
        return torch.zeros_like(scores).scatter(1, atoms, values.relu())

    scores = (rows - centre) @ encoder.T + bias
    residual = rows - keep(scores, k) @ decoder - centre
    loss = residual.square().mean()
    if dead:
        refitted = keep(scores[:, dead], min(len(dead), 2 * k)) @ decoder[dead]
        loss = loss + (residual.detach() - refitted).square().mean() / 32
    loss.backward()
    decoder.grad -= (decoder.grad * decoder).sum(1, keepdim=True) * decoder

    reported, fired = model.backward(rows, torch.tensor(dead, dtype=torch.int64))
    torch.testing.assert_close(reported, residual.square().mean())
    assert set(fired.nonzero()[:, 0].tolist()) == set(keep(scores, k).nonzero()[:, 1].tolist())
    for ours, dense in zip(model.parameters, (encoder, bias, decoder, centre), strict=True):
        torch.testing.assert_close(ours.grad, dense.grad)


def test_the_dead_atom_loss_leaves_fewer_dead_atoms_and_a_better_fit(monkeypatch):
    random = np.random.default_rng(0)
    narrow = random.normal(size=(4000, 4)) @ random.normal(size=(4, 32))
    narrow += random.normal(0, 0.3, narrow.shape)
    revived = train_sae(narrow, atoms=256, k=4, whiten=False).fit
    monkeypatch.setattr("grovr.represent.autoencoder.PATIENCE", 10**9)
    left_dead = train_sae(narrow, atoms=256, k=4, whiten=False).fit
    assert revived.dead_atoms < 0.75 * left_dead.dead_atoms
    assert revived.explained_variance > left_dead.explained_variance


def test_refitted_values_are_non_negative_least_squares_on_the_encoders_atoms():
    embeddings = planted(700)[1]
    refitted = train_sae(embeddings, atoms=96, k=5, steps=100)
    chosen = replace(refitted, refit=False).encode(embeddings).toarray() > 0
    inputs = (embeddings - refitted.mean) / refitted.scale @ refitted.whitening - refitted.centre
    expected = np.zeros(chosen.shape)
    for row, atoms in enumerate(chosen):
        expected[row, atoms] = nnls(refitted.decoder[atoms].T, inputs[row])[0]
    np.testing.assert_allclose(refitted.encode(embeddings).toarray(), expected, atol=0.01)


def test_codes_and_fit_follow_the_stated_formulas(pool):
    dictionary = train_sae(pool, **SMALL, refit=False, whiten=False)
    other = pool[:50] * 1.3 + 0.1
    inputs = (other - pool.mean(0)) / pool.std(0)
    scores = (inputs - dictionary.centre) @ dictionary.encoder.T + dictionary.bias
    expected = np.where(scores >= np.sort(scores)[:, [-2]], scores, 0).clip(0)
    codes = dictionary.encode(other)
    assert sparse.issparse(codes) and (codes.data > 0).all()
    np.testing.assert_allclose(codes.toarray(), expected, atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(dictionary.decoder, axis=1), 1, atol=1e-5)

    error = inputs - expected @ dictionary.decoder - dictionary.centre
    fit = dictionary.evaluate(other)
    assert fit.explained_variance == pytest.approx(
        1 - (error**2).mean() / inputs.var(0).mean(), 1e-4
    )
    assert dictionary.evaluate(other[:3]).dead_atoms == (~expected[:3].any(axis=0)).sum()


def test_the_seed_alone_decides_the_dictionary_whatever_the_source(dictionary, pool, tmp_path):
    frame = pd.DataFrame(pool).add_prefix("e")
    np.save(tmp_path / "pool.npy", pool)
    frame.assign(id=range(600)).to_parquet(tmp_path / "pool.parquet", row_group_size=70)
    pd.DataFrame({"vector": list(pool)}).to_parquet(tmp_path / "lists.parquet")
    frame.to_csv(tmp_path / "pool.csv", index=False)
    state = torch.get_rng_state()
    for source in [*tmp_path.iterdir(), frame, iter(np.array_split(pool, 7))]:
        np.testing.assert_array_equal(train_sae(source, **SMALL).encoder, dictionary.encoder)
    assert torch.equal(state, torch.get_rng_state())
    assert not np.allclose(train_sae(pool, **SMALL, seed=2).encoder, dictionary.encoder)


def test_a_stream_is_never_held_in_memory(dictionary):
    random = np.random.default_rng(0)
    batches = (random.random((2000, 128), dtype=np.float32) for _ in range(60))
    tracemalloc.start()
    learned = train_sae(batches, atoms=8, k=2, steps=5)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert learned.fit.rows == 120_000
    assert peak < 120_000 * 128 * 4 / 4


def test_units_and_constant_columns_do_not_change_the_codes(pool):
    padded = np.column_stack([pool, np.full(600, 3.0)])
    rescaled = padded * np.linspace(500, 2000, 9) + 1000
    codes = [train_sae(x, **SMALL).encode(x).toarray() for x in (padded, rescaled)]
    assert np.isclose(*codes, atol=1e-2).mean() > 0.995


def test_columns_are_matched_by_name(pool):
    frame = pd.DataFrame(pool).add_prefix("e")
    learned = train_sae(frame, **SMALL)
    assert (learned.encode(frame.iloc[:, ::-1]) != learned.encode(pool)).nnz == 0
    shouted = frame.assign(id=range(600)).rename(columns=str.upper)
    assert (learned.encode(shouted) != learned.encode(pool)).nnz == 0
    with pytest.raises(InputError, match="600 embeddings have no id"):
        learned.encode(frame.assign(id=None))
    with pytest.raises(InputError, match="lack the columns 'e0'"):
        learned.encode(frame.rename(columns={"e0": "f0"}))
    with pytest.raises(InputError, match="7 dimensions, but the dictionary was trained on 8"):
        learned.encode(pool[:, :7])


@pytest.mark.parametrize(
    "ids",
    [
        np.arange(600) + 1.0,
        np.arange(600) // 3,
        np.linspace(30, 31, 600),
        np.arange(600).astype(str),
    ],
)
def test_an_id_or_coordinate_is_never_taken_for_a_dimension(pool, ids):
    frame = pd.DataFrame(pool).add_prefix("e")
    frame.insert(0, "site", ids)
    with pytest.raises(InputError, match="'site' does not look like a dimension"):
        read_embeddings(frame)
    named = read_embeddings(frame, id_column="site")
    assert named.values.shape == (600, 8) and list(named.ids) == list(ids)
    assert read_embeddings(frame, columns=["e*"]).values.shape == (600, 8)


def test_a_parquet_index_survives_reading_in_batches(tmp_path):
    values = np.random.default_rng(0).random((5000, 3))
    for index in (pd.RangeIndex(100, 5100), pd.Index(np.arange(5000)[::-1]), pd.RangeIndex(5000)):
        pd.DataFrame(values, index.rename("site")).add_prefix("e").to_parquet(
            tmp_path / "e.parquet"
        )
        for id_column in (None, "site"):
            read = read_embeddings(tmp_path / "e.parquet", id_column=id_column)
            np.testing.assert_allclose(
                read.select([4000]).values[0], values[index == 4000][0], 1e-6
            )


def test_bad_pools_and_options_are_refused(pool):
    broken = pd.DataFrame(pool, index=[f"site{i}" for i in range(600)])
    broken.iloc[17, 2] = np.nan
    for source, options, message in [
        (broken, {}, "'site17' have missing"),
        (np.ones((50, 4)), {}, "nothing to learn"),
        (pool[0], {}, "a row for each observation"),
        (pool, {"k": 17}, "k must be"),
        (pool, {"device": "abacus"}, "not available"),
        ("absent.npy", {}, "no file of embeddings"),
    ]:
        with pytest.raises(InputError, match=message):
            train_sae(source, **SMALL | options)
    with pytest.raises(LimitError, match="Use at most"):
        train_sae(pool, atoms=10**8)
    with pytest.warns(GrovrWarning, match="one observation"):
        train_sae(pool[:20], **SMALL)


def test_a_saved_dictionary_gives_the_same_codes(dictionary, pool, tmp_path):
    dictionary.save(tmp_path / "atoms")
    loaded = load_dictionary(tmp_path / "atoms")
    assert (loaded.encode(pool) != dictionary.encode(pool)).nnz == 0
    assert loaded.to_dict() == dictionary.to_dict()


def test_a_format_1_file_still_opens_and_encodes():
    old = load_dictionary(FORMAT_1)
    assert (old.atoms, old.k, old.columns) == (6, 2, ("e0", "e1", "e2", "e3"))
    codes = old.encode(np.array([[1.0, -0.5, 0.25, 2.0]])).toarray()
    np.testing.assert_allclose(codes, [[1.8485, 1.6078, 0.0, 0.0, 0.0, 0.0]], atol=1e-4)


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_newer_damaged_and_pickled_files_are_refused(tmp_path):
    saved, path, marker = dict(np.load(FORMAT_1)), tmp_path / "d.npz", tmp_path / "ran"
    for change, message in [
        ({"format": 3}, "in format 3.*Upgrade"),
        ({"bias": np.zeros(5)}, "its bias has the wrong shape"),
        ({"bias": np.array([Touch(marker)])}, "not a dictionary"),
    ]:
        np.savez(path, **saved | change)
        with pytest.raises(InputError, match=message):
            load_dictionary(path)
    assert not marker.exists()
    path.write_bytes(FORMAT_1.read_bytes()[:500])
    with pytest.raises(InputError, match="damaged"):
        load_dictionary(path)


@pytest.mark.parametrize("seed", range(5))
def test_the_activity_filter_counts_sites_not_rows(seed):
    random = np.random.default_rng(seed)
    dense = random.random((80, 30)) * (random.random((80, 30)) < 0.07)
    sites, codes = random.choice(list("abcdefghij"), 80), sparse.csr_array(dense)
    by_site = pd.DataFrame(dense > 0).groupby(sites).any().sum()
    assert list(active_atoms(codes, sites=sites)) == list(by_site.index[by_site >= 5])
    kept = active_atoms(codes)
    assert list(kept) == [j for j in range(30) if np.count_nonzero(dense[:, j]) >= 5]
    np.testing.assert_array_equal(codes_frame(codes, kept)[f"atom_{kept[-1]}"], dense[:, kept[-1]])


def test_whitening_evens_out_strong_directions_without_raising_faint_noise():
    random = np.random.default_rng(0)
    spreads = np.r_[10, 8, 6, 4, np.full(36, 0.1)]
    pool = random.normal(size=(4000, 40)) * spreads
    scaled = train_sae(pool, **SMALL, standardise=False).scaled(pool).std(axis=0)
    assert scaled[0] / scaled[3] < 1.25 and scaled[4:].max() / scaled[0] < 0.05


def test_sparse_embeddings_give_the_dense_ones_dictionary(pool, tmp_path):
    counts = sparse.csr_array(pool.clip(0))
    sparse.save_npz(tmp_path / "counts.npz", counts)
    dense = train_sae(counts.toarray(), **SMALL, standardise=False)
    for source in (counts.tocoo(), tmp_path / "counts.npz"):
        assert (train_sae(source, **SMALL).encode(source) != dense.encode(counts)).nnz == 0


def test_very_wide_embeddings_are_cut_to_their_leading_directions(monkeypatch):
    for module in ("scaling", "training"):
        monkeypatch.setattr(f"grovr.represent.{module}.WIDEST", 100)
        monkeypatch.setattr(f"grovr.represent.{module}.KEPT", 12)
    strengths, wide = planted(2000, concepts=8, dimensions=300, active=1)
    learned = train_sae(wide, atoms=12, k=3, steps=400)
    codes = learned.encode(wide).toarray()
    assert learned.decoder.shape == (12, 12) and learned.dimensions == 300
    assert np.corrcoef(strengths.T, codes[:, codes.any(0)].T)[:8, 8:].max(axis=1).mean() > 0.85


def test_torch_encodes_as_numpy_does(dictionary, pool):
    through_torch = dictionary.encode(pool, device="cpu").toarray()
    np.testing.assert_allclose(through_torch, dictionary.encode(pool).toarray(), rtol=1e-6)


def test_a_pool_kept_on_the_device_trains_the_same_dictionary(dictionary, pool, monkeypatch):
    monkeypatch.setattr("grovr.represent.batches.room", lambda device: 10**9)
    np.testing.assert_allclose(train_sae(pool, **SMALL).encoder, dictionary.encoder, atol=1e-4)


def test_a_training_step_reads_nothing_back_from_the_device():
    class Waits(TorchDispatchMode):
        count = 0

        def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
            names = ("nonzero", "_local_scalar_dense", "masked_select", "unique")
            masks = [i for a in args if isinstance(a, list) for i in a if torch.is_tensor(i)]
            masked = any(i.dtype == torch.bool for i in masks)
            self.count += masked or any(name in str(operation) for name in names)
            return operation(*args, **kwargs or {})

    trainer = Trainer(Autoencoder(torch.randn(64, 8), 2), steps=100, batch_size=16)
    trainer.dead = torch.arange(5)
    with Waits() as waits:
        for _ in range(49):
            trainer.step(torch.randn(16, 8))
        assert waits.count == 0
        trainer.step(torch.randn(16, 8))  # The dead atoms are listed anew every 50 steps here.
        assert waits.count == 1
