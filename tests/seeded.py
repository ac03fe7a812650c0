"""Noise of the right kind and scale from a seeded generator, for tests of what follows the noise.

The product's own noise cannot be seeded. With this in its place, a test has no false alarms.
"""

from contextlib import contextmanager
from unittest.mock import patch

import numpy as np

from cortec.privacy import noise as samplers


@contextmanager
def seeded_noise(seed=0):
    rng = np.random.default_rng(seed)

    def counts(noise, exact):
        if noise.concentrated:
            return exact + np.rint(rng.normal(0, noise.scale, exact.shape)).astype(np.int64)
        up, down = rng.geometric(-np.expm1(-1 / noise.scale), (2, *exact.shape))
        return np.asarray(exact + up - down)

    def best(noise, scores):
        draw = rng.gumbel if noise.concentrated else rng.exponential
        return int(np.argmax(scores + draw(scale=noise.scale, size=len(scores))))

    with patch.multiple(samplers, noisy_counts=counts, noisy_max=best):
        yield
