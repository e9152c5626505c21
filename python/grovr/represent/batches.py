"""Shuffled batches of a pool, from the device's own memory when the pool fits there."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

from grovr.represent.scaling import Scaling
from grovr.represent.vectors import Embeddings

# For a device that does not say how much memory is free.
ASSUMED_ROOM = 2**30


def room(device: torch.device) -> int:
    """The bytes that a pool may take. A CPU reads it where it is, in memory or on disk."""
    if device.type == "cuda":
        return int(torch.cuda.mem_get_info(device)[0] // 2)
    return 0 if device.type == "cpu" else ASSUMED_ROOM


def shuffled_batches(
    pool: Embeddings, scaling: Scaling, size: int, random: np.random.Generator, device: torch.device
) -> Iterator[Tensor]:
    """The same rows in the same order, wherever the pool is kept."""
    width, resident = scaling.scaled(pool.rows(slice(1))).shape[1], None
    if 4 * len(pool) * width <= room(device):
        resident, done = torch.empty(len(pool), width, device=device), 0
        for block in pool.blocks():
            resident[done : done + len(block)] = torch.from_numpy(scaling.scaled(block))
            done += len(block)
    while True:
        order = random.permutation(len(pool))[: len(pool) // size * size].reshape(-1, size)
        order.sort()  # In order, for rows on disk.
        if resident is not None:
            yield from (resident[rows] for rows in torch.from_numpy(order).to(device))
        else:
            scaled = (torch.from_numpy(scaling.scaled(pool.rows(rows))) for rows in order)
            yield from (rows.to(device, non_blocking=True) for rows in scaled)
