"""Four membership attacks. Each gives candidates a score, higher for a likelier member."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from sklearn.ensemble import ExtraTreesClassifier

from cortec.assess.cells import cells_of, some_sets
from cortec.assess.distance import Space, identities, nearest
from cortec.assess.features import Encoder
from cortec.assess.sampling import at_most, joined, size
from cortec.schema.resolve import Layout
from cortec.tables.code.rows import Rows

MOST_MODELLED = 50_000  # rows that an attack fits a model to, which bounds its memory

_SHADOW_REFERENCE = 5_000  # real rows need only mark the background, and more cost time
_SHADOW_TREES = 32  # each remembers every row, so a few are enough to rank by
_BOOTSTRAPS = 16  # gives a candidate's spread to about a fifth
_TABLES_OF_AN_ORDER = 150  # every sample counts each table, so this bounds the time

Scores = NDArray[np.floating]


@dataclass(frozen=True, eq=False)
class Adversary:
    """All that an attack knows besides the synthetic rows. Who is a member is not part of it."""

    layout: Layout
    space: Space
    candidates: Rows
    reference: Rows
    """Real rows of other people than the candidates."""
    seed: int


def _nearest_neighbour(adversary: Adversary, synthetic: Rows) -> Scores:
    points = adversary.space.points
    return -nearest(points(adversary.candidates), points(synthetic)).distance


def _shadow_model(adversary: Adversary, synthetic: Rows) -> Scores:
    """How synthetic a candidate looks to a model that tells synthetic rows from real ones."""
    rng = np.random.default_rng(adversary.seed)
    made = at_most(synthetic, MOST_MODELLED, rng)
    real = at_most(adversary.reference, _SHADOW_REFERENCE, rng)
    lessons = joined(made, real)
    encode = Encoder(adversary.layout, adversary.layout.axes, lessons)
    # Fully grown trees on all the rows remember each one, which is the point here.
    forest = ExtraTreesClassifier(_SHADOW_TREES, random_state=int(rng.integers(2**31)), n_jobs=-1)
    forest.fit(encode(lessons), np.repeat([1, 0], [size(made), size(real)]))
    return np.asarray(forest.predict_proba(encode(adversary.candidates))[:, 1].round(9))


def _exact_match(adversary: Adversary, synthetic: Rows) -> Scores:
    return np.isin(identities(adversary.candidates), identities(synthetic)).astype(np.float64)


def _likelihood_ratio(adversary: Adversary, synthetic: Rows) -> Scores:
    """A candidate's density under the synthetic rows, against its densities under real samples.

    The density is the product of smoothed tables of up to three columns, which are what a
    release holds. Sixteen bootstrap samples of the reference give each candidate a mean and a
    spread of its own, and the score is its distance from that mean in spreads.
    """
    rng = np.random.default_rng(adversary.seed)
    made = at_most(synthetic, MOST_MODELLED, rng)
    parts = (made, adversary.reference, adversary.candidates)
    codes = np.concatenate([rows.codes for rows in parts], axis=1)
    first_real, first_candidate = size(made), size(made) + size(adversary.reference)
    samples = [
        np.arange(first_real),
        *rng.integers(first_real, first_candidate, (_BOOTSTRAPS, size(made))),
    ]
    sizes = [axis.size for axis in adversary.layout.axes]
    sets = [s for order in (1, 2, 3) for s in some_sets(len(sizes), order, _TABLES_OF_AN_ORDER)]
    density = np.zeros((len(samples), size(adversary.candidates)))
    for cells in cells_of(codes, sizes, sets):
        for model, sample in enumerate(samples):
            density[model] += np.log(cells.counts(sample)[cells.of_row[first_candidate:]] + 0.5)
    spread = np.maximum(density[1:].std(axis=0), 1e-3)
    return np.asarray((density[0] - density[1:].mean(axis=0)) / spread)


ATTACKS: dict[str, Callable[[Adversary, Rows], Scores]] = {
    "nearest neighbour": _nearest_neighbour,
    "shadow model": _shadow_model,
    "exact match": _exact_match,
    "likelihood ratio": _likelihood_ratio,
}
