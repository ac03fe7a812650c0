"""Removing the sampling error of histories, which cannot be edited one cell at a time.

Each person gets several histories, and half are dropped until one is left. Of each two, the one
stays that makes up for the error so far, as in kernel thinning (Dwivedi and Mackey). Either is as
likely to stay as the other, so what is left is still a sample from the model.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cortec.model.numeric import Codes
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.partition import Index

_WORK = 4e6  # rows times tables, which takes about a second. Many rows have little error to remove.


def halvings(rows: int, tables: int) -> int:
    """Three leave an eighth of the variance. Drawing a row takes about as long as twenty tables."""
    return int(np.clip(np.log2(_WORK / (rows * (tables + 20) + 1)), 0, 3))


def thinned(
    codes: Codes, history: Index, scopes: Sequence[Axes], times: int, rng: np.random.Generator
) -> Index:
    """The histories that stay after halving so many `times`. A person's are numbered in a run."""
    from scipy.sparse import csr_array

    keys = [row_cells(codes, axes) * np.int64(len(scopes)) + n for n, axes in enumerate(scopes)]
    _, cells, sizes = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    left = np.arange((history.max() // 2**times + 1) * 2**times)
    places = np.tile(history, len(scopes)), cells
    counts = csr_array((sizes[cells] ** -0.25, places), (len(left), len(sizes)))
    error = np.zeros(len(sizes))
    for _ in range(times):
        gaps, signs = counts[left[::2]] - counts[left[1::2]], rng.choice([-1, 1], len(left) // 2)
        for pair, (low, high) in enumerate(pairwise(gaps.indptr)):
            own, gap = gaps.indices[low:high], gaps.data[low:high]
            signs[pair] = np.sign(-error[own] @ gap) or signs[pair]
            error[own] += signs[pair] * gap
        left = np.where(signs > 0, left[::2], left[1::2])
        error /= 2
    return left
