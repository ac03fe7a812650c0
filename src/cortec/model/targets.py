"""Tables that a model should match, and iterative proportional fitting to them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cortec.model.junction import Floats, Model, View, ratio
from cortec.model.tree import Index
from cortec.release.contents import Part
from cortec.release.derived import Estimate
from cortec.schema.axis import Axes, cell_count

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


@dataclass(frozen=True, eq=False)
class Stack:
    """The tables that several parts of the rows have over the same axes, end to end."""

    parts: tuple[Part, ...]
    axes: Axes
    counts: Floats
    variance: Floats

    @property
    def scope(self) -> Axes:
        return (*self.parts[0].axes, *self.axes)

    def index(self) -> Index:
        """For each cell of `scope`, its place in `counts`; one past the end if in no part."""
        width = cell_count(self.axes)
        places = part_index(self.parts)[:, None] * width + np.arange(width)
        return np.asarray(np.minimum(places, len(self.counts))).ravel()

    def view(self, model: Model) -> View:
        """The stack's cells, and then one more if some rows are in none of its parts."""
        whole, index = model.view(self.scope), self.index()
        return View(whole.clique, index[whole.index], int(index.max()) + 1)


def part_index(parts: Sequence[Part]) -> Index:
    """For each cell of the cohort rule, its part's place; one past the end if it is in none."""
    index = np.full(cell_count(parts[0].axes), len(parts), dtype=np.intp)
    for place, part in enumerate(parts):
        index[list(part.cells)] = place
    return index


def stacks(tables: Sequence[Estimate]) -> list[Stack]:
    groups: dict[tuple[Axes, Axes, int], list[Estimate]] = {}
    seen: dict[tuple[Part, Axes], int] = {}
    for table in tables:
        # A part measured twice over the same axes starts a second stack.
        turn = seen[table.part, table.axes] = seen.get((table.part, table.axes), 0) + 1
        groups.setdefault((table.part.axes, table.axes, turn), []).append(table)
    return [
        Stack(
            tuple(table.part for table in group),
            group[0].axes,
            np.concatenate([table.counts.ravel() for table in group]),
            np.concatenate([table.variance.ravel() for table in group]),
        )
        for group in groups.values()
    ]
