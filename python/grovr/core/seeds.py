"""Independent seeds derived from the user's one seed."""

import zlib

import numpy as np


def generator(seed: int, purpose: str) -> np.random.Generator:
    """A random stream of its own for each purpose."""
    return np.random.default_rng(np.random.SeedSequence([seed, zlib.crc32(purpose.encode())]))


def derive_seed(seed: int, purpose: str) -> int:
    """A seed for R. grf seeds tree i with seed + i, so neighbouring seeds share most trees."""
    return int(generator(seed, purpose).integers(1, 2**30))
