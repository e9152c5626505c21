"""grf's random numbers: the 64-bit Mersenne Twister, and libc++'s draws from it."""

import math

import numpy as np

from grovr.core.compiled import routine, step
from grovr.forests.native.records import Pointer, Record, zeros
from grovr.forests.native.vectors import load4, store

WORDS, MIDDLE = 312, 156
_TWIST = 0xB5026F5AA96619E9 - 2**64
_LOW = 2**31 - 1
_TEMPER = 0xFFF7EEE000000000 - 2**64
_FACTORIALS = np.array([math.factorial(k) for k in range(10)], np.float64)
# Ahrens and Dieter's polynomial for (log(1 + v) − v) / v², highest power first.
_SERIES = np.array(
    [0.1250060, -0.1384794, 0.1421878, -0.1661269, 0.2000118, -0.2500068, 0.3333333, -0.5]
)


def new_stream(longest_shuffle: int, poisson_mean: int) -> Record:
    return Record(
        state=zeros(np.int64, WORDS + MIDDLE),
        words=zeros(np.int64, WORDS),
        used=zeros(np.int64, 1),
        picks=zeros(np.int32, longest_shuffle),
        mean=float(poisson_mean),
        none=math.exp(-poisson_mean),
        factorials=_FACTORIALS,
        series=_SERIES,
    )


@step
def reseed(stream: Record, seed: int) -> None:
    word = seed
    for i in range(WORDS):
        stream.state[i] = word
        word = 6364136223846793005 * (word ^ (word >> 62 & 3)) + i + 1
    stream.used[0] = WORDS


@routine
def _refill(stream: Record) -> None:
    state = stream.state
    for i in range(0, WORDS, 4):
        joined = load4(state, i) & ~_LOW | load4(state, i + 1) & _LOW
        odd = joined & 1
        word = load4(state, i + MIDDLE) ^ joined >> 1 ^ ((odd ^ 1) - 1) & _TWIST
        store(state, i, word)
        if i < MIDDLE:  # A copy after the end spares the later words from wrapping around.
            store(state, i + WORDS, word)
        word = word ^ word >> 29 & 0x5555555555555555
        word = word ^ word << 17 & 0x71D67FFFEDA60000
        word = word ^ word << 37 & _TEMPER
        store(stream.words, i, word ^ word >> 43)


@step
def skip(stream: Record, count: int) -> None:
    used = stream.used[0] + count
    while used > WORDS:
        _refill(stream)
        used -= WORDS
    stream.used[0] = used


@step
def next_word(stream: Record) -> int:
    skip(stream, 1)
    word: int = stream.words[stream.used[0] - 1]
    return word


@step
def uniform(stream: Record) -> float:
    word = next_word(stream)
    # Both halves are exact, so the sum rounds once, as converting the whole word does.
    return (word >> 32 & 0xFFFFFFFF) * 2.0**-32 + (word & 0xFFFFFFFF) * 2.0**-64


@step
def covering_mask(count: int) -> int:
    """The fewest low bits that hold every number below `count`."""
    mask = 0
    while mask < count - 1:
        mask += mask + 1
    return mask


@routine
def shuffle(stream: Record, items: Pointer, count: int, wanted: int) -> None:
    """Draw for a shuffle of all `count` items, but put only the first `wanted` in place."""
    picks, words = stream.picks, stream.words
    left, used, mask = count, stream.used[0], covering_mask(count)
    while left > 1:
        if used == WORDS:
            _refill(stream)
            used = 0
        if left <= (mask + 1) >> 1:
            mask >>= 1
        # So many words can be read before the mask shrinks, even if none is rejected.
        end = min(WORDS, used + left - ((mask + 1) >> 1))
        for at in range(used, end):
            pick = words[at] & mask
            picks[left - 1] = pick
            left -= pick < left
        used = end
    stream.used[0] = used
    for i in range(min(wanted, count - 1)):
        other = i + picks[count - 1 - i]
        items[i], items[other] = items[other], items[i]


@routine
def poisson(stream: Record) -> int:
    """A product of uniforms for a small mean; otherwise Ahrens and Dieter's method of 1982."""
    mean, count = stream.mean, 0
    if mean < 10:
        product = uniform(stream)
        while product > stream.none:
            product *= uniform(stream)
            count += 1
        return count
    u, radius = 0.0, 0.0
    while radius > 1 or radius == 0:
        u, v = 2 * uniform(stream) - 1, 2 * uniform(stream) - 1
        radius = u * u + v * v
    spread = math.sqrt(mean)
    normal = mean + spread * (u * math.sqrt(-2 * math.log(radius) / radius))
    if normal > 0:
        count = int(normal)
        if count >= int(mean - 1.1484):
            return count
        short, u = mean - count, uniform(stream)
        if 6 * mean * mean * u >= short * short * short:
            return count
        px, py, fx, fy = _densities(stream, count)
        if fy - u * fy <= py * math.exp(px - fx):
            return count
    while True:
        e, u = -math.log(1 - uniform(stream)), uniform(stream)
        u += u - 1
        t = 1.8 + math.copysign(e, u)
        if t > -0.6744:
            count = int(mean + spread * t)
            px, py, fx, fy = _densities(stream, count)
            if 0.1069 / mean * abs(u) <= py * math.exp(px + e) - fy * math.exp(fx + e):
                return count


@routine
def _densities(stream: Record, count: int) -> tuple[float, float, float, float]:
    """The Poisson chance of `count` is py·exp(px), and its normal approximation is fy·exp(fx)."""
    mean = stream.mean
    short, spread = mean - count, math.sqrt(mean)
    if count < 10:
        px, py = -mean, math.pow(mean, float(count)) / stream.factorials[count]
    else:
        stirling = 0.8333333e-1 / count
        stirling -= 4.8 * stirling * stirling * stirling
        v, series = short / count, 0.0
        if abs(v) > 0.25:
            px = count * math.log(1 + v) - short - stirling
        else:
            for i in range(8):
                series = series * v + stream.series[i]
            px = count * v * v * series - stirling
        py = 0.3989423 / math.sqrt(count)
    b1 = 0.4166667e-1 / mean
    b2 = 0.3 * b1 * b1
    c3 = 0.1428571 * b1 * b2
    c2, c1, c0 = b2 - 15 * c3, b1 - 6 * b2 + 45 * c3, 1 - b1 + 3 * b2 - 15 * c3
    r = (0.5 - short) / spread
    r *= r
    return px, py, -0.5 * r, 0.3989423 / spread * (((c3 * r + c2) * r + c1) * r + c0)
