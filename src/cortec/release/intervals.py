"""How far noise may have moved a count or a rate, from the discrete distribution's own tails.

Every interval here misses the truth with at most the stated probability, whatever the true counts
are.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from cortec.privacy.costs import Noise

MISS = 0.05
"""The chance that a 95% interval misses."""

Floats = NDArray[np.float64]

# The ends that a rate's interval can have. They crowd near 0 and 1, for rare outcomes.
_RATES = np.sin(np.linspace(0, np.pi / 2, 601)) ** 2
_GAUSSIAN_TERMS = 4096  # past this many, an integral is as good as the sum
_GAUSSIAN_REACH = 10  # scales; the mass beyond is under 1e-22
_LATTICE = 1024  # a power of two, for the Fourier transform
_STEPS_IN_A_DEVIATION = 28  # the lattice spans 18 deviations each way, and leaves out under 1e-11


def exceeds(noise: Noise, amounts: Floats) -> Floats:
    """The chance that one draw is greater than each amount."""
    # The noise is symmetric, so a negative amount is read off the upper tail too.
    whole = np.floor(amounts)
    tail = _upper_tail(noise, np.where(whole < 0, -whole - 1, whole))
    return np.where(whole < 0, 1 - tail, tail)


@lru_cache(maxsize=1024)
def margin(noise: Noise, miss: float = MISS) -> int:
    """The least whole number that the noise on one count passes, either way, at most that often."""
    low, high = -1, math.ceil(noise.scale * (2 - math.log(miss)))
    while high - low > 1:
        middle = (low + high) // 2
        if 2 * _upper_tail(noise, np.array([float(middle)]))[0] <= miss:
            high = middle
        else:
            low = middle
    return high


@dataclass(frozen=True)
class Draws:
    """Independent draws of one noise, and how each enters a rate's numerator and denominator.

    `above` and `below` are 0 or 1, or -1 for a draw that is subtracted.
    """

    noise: Noise
    times: int
    above: int
    below: int


def rate_interval(
    above: Floats, below: Floats, draws: tuple[Draws, ...], miss: float = MISS
) -> tuple[Floats, Floats]:
    """An interval for each true rate, from its noisy numerator and denominator.

    Take a candidate rate r. If the true rate is at most r, then `above - r * below` is at most a
    weighted sum of the noise draws, whose distribution is known and holds nothing private. So
    candidates are tried upwards from 0 until one cannot be ruled out, and then downwards from 1.
    An end errs only if the first candidate past the true rate was ruled out, which is one test.
    """
    reach = _reach(draws, miss / 2)
    low = _last_ruled_out(above, below, _RATES, reach)
    return low, -_last_ruled_out(-above, below, -_RATES[::-1], reach[::-1])


def _last_ruled_out(above: Floats, below: Floats, rates: Floats, reach: Floats) -> Floats:
    last = np.full(above.shape, rates[0])
    going = np.ones(above.shape, dtype=bool)
    for rate, most in zip(rates, reach, strict=True):
        going &= above - rate * below > most
        if not going.any():
            break
        last[going] = rate
    return last


@lru_cache(maxsize=64)
def _reach(draws: tuple[Draws, ...], miss: float) -> Floats:
    """For each candidate rate, an amount that the weighted sum passes at most that often."""
    batches = np.array_split(_RATES, 40)  # small enough for the arrays to stay in the CPU's cache
    return np.concatenate([_reach_at(rates, draws, miss) for rates in batches])


def _reach_at(rates: Floats, draws: tuple[Draws, ...], miss: float) -> Floats:
    """Each weighted draw is rounded up to a lattice, on which the draws are convolved."""
    weights = [np.maximum(np.abs(one.above - rates * one.below), 1e-12) for one in draws]
    # The tail of a narrow noise is far longer than its deviation suggests, hence the scale.
    spreads = [one.times * max(one.noise.variance, 2 * one.noise.scale**2) for one in draws]
    deviation = np.sqrt(sum(s * weight**2 for s, weight in zip(spreads, weights, strict=True)))
    step = deviation / _STEPS_IN_A_DEVIATION
    half = _LATTICE // 2
    ends = np.arange(-half - 1, half)
    transform = np.ones((len(rates), half + 1), dtype=complex)
    for one, weight in zip(draws, weights, strict=True):
        mass = -np.diff(exceeds(one.noise, np.outer(step / weight, ends)))
        transform *= np.fft.rfft(np.fft.ifftshift(mass, axes=-1)) ** one.times
    within = np.cumsum(np.fft.fftshift(np.fft.irfft(transform), axes=-1), axis=-1)
    return np.asarray(((within < 1 - miss).sum(axis=-1) - half) * step)


def _upper_tail(noise: Noise, whole: Floats) -> Floats:
    """The chance that one draw is greater than each whole number, none of them negative."""
    if not noise.concentrated:
        return np.exp(-(whole + 1) / noise.scale) / (1 + math.exp(-1 / noise.scale))
    return np.asarray(np.interp(whole, *_gaussian_tails(noise.scale)))


@lru_cache(maxsize=256)
def _gaussian_tails(scale: float) -> tuple[Floats, Floats]:
    """Whole numbers from 0, and the upper tail at each."""
    stride = math.ceil(_GAUSSIAN_REACH * scale / _GAUSSIAN_TERMS)
    points = np.arange(0, _GAUSSIAN_REACH * scale + 2 * stride, float(stride), dtype=np.float64)
    if stride > 1:
        # Too wide to sum term by term. From this width on, the integral is within 1e-6 of the sum.
        return points, np.array([math.erfc((point + 0.5) / scale / 2**0.5) / 2 for point in points])
    density = np.exp(-((points / scale) ** 2) / 2)
    beyond = np.append(np.cumsum(density[:0:-1])[::-1], 0.0)
    return points, beyond / (1 + 2 * beyond[0])
