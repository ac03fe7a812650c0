"""The only calls of OpenDP's samplers. Only the gate may import this.

OpenDP adds the noise to the integers themselves with exact samplers, fed by the operating system.
Nothing here takes a seed.
"""

from collections.abc import Mapping
from functools import partial
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from cortec.cores import side_by_side
from cortec.privacy.costs import Noise
from cortec.privacy.mechanisms import measurement
from cortec.privacy.threshold import Threshold, keys_measurement

_LARGE = 200  # cells, whose noise takes ten times as long as starting a thread


def noisy_counts(noise: Noise, counts: NDArray[np.int64]) -> NDArray[np.int64]:
    """Every count plus its own draw of discrete noise."""
    # The draws are independent, so two threads can each noise half of a large table. OpenDP does
    # not promise that threads may share a measurement, so check this when upgrading it: in 0.16
    # these samplers keep no state, and their random bytes come from OpenSSL, which is thread-safe.
    parts = np.array_split(_integers(counts), 2 if counts.size >= _LARGE else 1)
    noisy = side_by_side(partial(measurement(noise), part) for part in parts)
    return np.array(list(chain(*noisy)), dtype=np.int64).reshape(counts.shape)


def noisy_max(noise: Noise, scores: NDArray[np.int64]) -> int:
    """The place of the highest score after noise. The noisy scores are never seen."""
    return int(measurement(noise)(_integers(scores)))


def noisy_keys(threshold: Threshold, counts: Mapping[str, int]) -> dict[str, int]:
    """The keys whose count plus noise reaches the threshold, with that sum, in sorted order."""
    # A key that nobody holds could otherwise come out of one table and not of its neighbour.
    keys = sorted(key for key, count in counts.items() if count > 0)
    # OpenDP gets places, not text: it would cut a key at a NUL and so merge two of them.
    draw = keys_measurement(threshold.noise.scale, threshold.least)
    passed = draw({place: counts[key] for place, key in enumerate(keys)})
    return {keys[place]: passed[place] for place in sorted(passed)}


def _integers(values: NDArray[np.int64]) -> NDArray[np.int64]:
    """A flat, contiguous copy, which OpenDP reads straight from memory."""
    return values.astype(np.int64, order="C", casting="safe").ravel()
