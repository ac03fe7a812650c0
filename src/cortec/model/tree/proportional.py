"""Tables that a model should match, and iterative proportional fitting to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cortec.model.numeric import Floats, ratio
from cortec.model.tree.junction import Model, View

_CLOSE_ENOUGH = 2e-4  # in L1 distance between two tables of shares


@dataclass(frozen=True, eq=False)
class Target:
    view: View
    counts: Floats


def fit_proportionally(model: Model, targets: Sequence[Target], sweeps: int) -> None:
    """Scale the model to each target in turn. Where targets disagree, it settles between them."""
    # Depth-first order crosses each edge of the tree twice a sweep, and no more.
    paths: list[tuple[int, ...]] = []
    for place, clique in enumerate(model.tree.cliques):
        paths.append((*paths[clique.parent], place) if place else ())
    ordered = sorted(targets, key=lambda target: paths[target.view.clique])
    for _ in range(sweeps):
        if max((match(model, target) for target in ordered), default=0) < _CLOSE_ENOUGH:
            return


def match(model: Model, target: Target) -> float:
    """Scale the model to one target, and give the distance that it had from it."""
    now = model.marginal(target.view)
    # A floor far under one row keeps clashing targets from emptying the model between them.
    wanted = np.maximum(target.counts / target.counts.sum(), 1e-14)
    model.scale(target.view, ratio(wanted, now))
    return float(np.abs(wanted - now).sum())
