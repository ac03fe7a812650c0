"""Reducing the sampling error of child rows, by kernel thinning (Dwivedi and Mackey).

A *history* is all the rows of one parent. Its rows depend on each other, so they cannot be edited
one at a time as flat rows are. Instead each parent gets several histories, which are halved until
one is left. Of each pair, the one is kept that offsets the error in the marginals so far. By
symmetry either is as likely to be kept, so the result is still a sample from the model.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cortec.model.numeric import Codes
from cortec.schema.axis import Axes
from cortec.schema.cells import row_cells
from cortec.schema.partition import Index

# The limit on rows times marginals, about a second's work. Large samples get fewer halvings, but
# they also have little error to remove.
_WORK = 4e6


def halvings(rows: int, tables: int) -> int:
    """How many halvings are affordable. Each halves the variance, and there are at most three."""
    # Drawing a row takes about as long as counting it in twenty marginals.
    return int(np.clip(np.log2(_WORK / (rows * (tables + 20) + 1)), 0, 3))


def thinned(
    codes: Codes, history: Index, scopes: Sequence[Axes], times: int, rng: np.random.Generator
) -> Index:
    """The histories that are kept after `times` halvings, which balance the marginals `scopes`.

    `history` numbers each row's history. Those of one parent have consecutive numbers.
    """
    from scipy.sparse import csr_array

    keys = [row_cells(codes, axes) * np.int64(len(scopes)) + n for n, axes in enumerate(scopes)]
    _, cells, sizes = np.unique(np.concatenate(keys), return_inverse=True, return_counts=True)
    kept = np.arange((history.max() // 2**times + 1) * 2**times)
    places = np.tile(history, len(scopes)), cells
    counts = csr_array((sizes[cells] ** -0.25, places), (len(kept), len(sizes)))
    error = np.zeros(len(sizes))
    for _ in range(times):
        differences = counts[kept[::2]] - counts[kept[1::2]]
        signs = rng.choice([-1, 1], len(kept) // 2)
        for pair, (low, high) in enumerate(pairwise(differences.indptr)):
            changed, difference = differences.indices[low:high], differences.data[low:high]
            signs[pair] = np.sign(-error[changed] @ difference) or signs[pair]
            error[changed] += signs[pair] * difference
        kept = np.where(signs > 0, kept[::2], kept[1::2])
        error /= 2
    return kept
