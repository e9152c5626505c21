"""The sparse autoencoder: whether it finds planted concepts, and what a training step costs.

python benchmarks/dictionary.py recovery
python benchmarks/dictionary.py speed
python benchmarks/dictionary.py paper --device cuda
"""

import argparse
import time
import warnings
from dataclasses import replace

import numpy as np
import torch

from grovr.represent import active_atoms, train_sae
from grovr.represent.autoencoder import Autoencoder, Trainer


def planted(rows, concepts, dimensions, active, seed):
    """Each concept is present independently, `active` to a row on average."""
    random = np.random.default_rng(seed)
    directions = random.normal(size=(concepts, dimensions)) / np.sqrt(dimensions)
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    present = random.random((rows, concepts)) < active / concepts
    strengths = present * random.uniform(0.5, 1.5, present.shape)
    return strengths, strengths @ directions + random.normal(0, 0.02, (rows, dimensions))


def share_found(dictionary, strengths, embeddings):
    """The share of concepts whose strength correlates above 0.9 with some atom's code."""
    codes = dictionary.encode(embeddings)
    used = codes[:, active_atoms(codes)].toarray()
    concepts = strengths.shape[1]
    return (np.corrcoef(strengths.T, used.T)[:concepts, concepts:].max(axis=1) > 0.9).mean()


def recovery():
    print("| Concepts in a row | Atoms | k | Found | Worst of 3 seeds | Found without the refit |")
    print("|---|---|---|---|---|---|")
    for active, atoms, k in [(3, 192, 6), (5, 192, 10), (3, 1024, 25), (3, 192, 3)]:
        found, plain = [], []
        for seed in (1, 2, 3):
            strengths, embeddings = planted(30_000, 96, 48, active, seed)
            with warnings.catch_warnings(action="ignore"):  # That k = 25 is large is the point.
                dictionary = train_sae(embeddings[:20_000], atoms=atoms, k=k, seed=seed)
            held_out = strengths[20_000:], embeddings[20_000:]
            found.append(share_found(dictionary, *held_out))
            plain.append(share_found(replace(dictionary, refit=False), *held_out))
        figures = f"{np.mean(found):.0%} | {min(found):.0%} | {np.mean(plain):.0%}"
        print(f"| {active} | {atoms:,} | {k} | {figures} |", flush=True)


def dense_residual(model, rows):
    values, atoms = ((rows - model.centre) @ model.encoder.T + model.bias).topk(model.k)
    codes = rows.new_zeros(len(rows), len(model.bias)).scatter(1, atoms, values.relu())
    return rows - codes @ model.decoder - model.centre, atoms


class Dense(Autoencoder):
    """The same model under autograd with a dense decoder. It is spared the dead-atom loss."""

    def backward(self, rows, dead):
        for parameter in self.parameters:
            parameter.requires_grad_().grad = None
        residual = dense_residual(self, rows)[0]
        loss = residual.square().mean()
        loss.backward()
        for parameter in self.parameters:
            parameter.requires_grad_(False)
        along = torch.linalg.vecdot(self.decoder.grad, self.decoder)
        self.decoder.grad.addcmul_(self.decoder, along[:, None], value=-1)
        return loss.detach(), torch.ones_like(self.bias)


def speed(device, steps=300, batch=256, dimensions=768, atoms=4096, k=25):
    embeddings = planted(22_000, 1024, dimensions, 10, seed=1)[1]
    embeddings = torch.tensor((embeddings - embeddings.mean(0)) / embeddings.std(0)).float()
    pool, held_out = embeddings[:20_000].to(device), embeddings[20_000:].to(device)
    torch.manual_seed(1)
    start = torch.randn(atoms, dimensions).to(device)
    trainers = {
        name: Trainer(kind(start, k), steps=steps, batch_size=batch)
        for name, kind in [("grovr", Autoencoder), ("Dense torch", Dense)]
    }
    seconds, clock = dict.fromkeys(trainers, 0.0), clock_of(device)
    for batches in torch.randint(len(pool), (steps // 10, 10, batch)).to(device):
        for name, trainer in trainers.items():  # In turn, so that both meet the same load.
            began = clock()
            for rows in batches:
                trainer.step(pool[rows])
            seconds[name] += clock() - began
    print(f"| | ms a step | Relative | Held-out loss after {steps} steps |\n|---|---|---|---|")
    for name, trainer in trainers.items():
        loss = dense_residual(trainer.model, held_out)[0].square().mean()
        cost = f"{1000 * seconds[name] / steps:.1f} | {seconds[name] / seconds['grovr']:.1f}"
        print(f"| {name} | {cost} | {loss:.4f} |")


def clock_of(device):
    """Processor time, or on a GPU the time at which its queue is empty."""
    if device == "cpu":
        return time.process_time
    return lambda: torch.accelerator.synchronize() or time.perf_counter()


def paper(device, rows):
    """Training and encoding at the paper's size, and then its step beside dense torch's."""
    pool = np.random.default_rng(1).standard_normal((rows, 1152), dtype=np.float32)
    began = (clock := clock_of(device))()
    dictionary = train_sae(pool, atoms=9216, k=20, steps=5 * rows // 256, device=device)
    trained = clock()
    dictionary.encode(pool, device=device)
    print(f"{rows:,} rows: training {trained - began:.1f} s, encoding {clock() - trained:.1f} s\n")
    speed(device, steps=30 if device == "cpu" else 300, dimensions=1152, atoms=9216, k=20)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["recovery", "speed", "paper"])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rows", type=int, default=200_000, help="for `paper`")
    options = parser.parse_args()
    torch.set_num_threads(1)
    parts = {"speed": (speed, options.device), "paper": (paper, options.device, options.rows)}
    run, *arguments = parts.get(options.part, [recovery])
    run(*arguments)
