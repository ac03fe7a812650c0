"""The models of a set of related tables, which are drawn from the top table down.

A child row's *context* is what is known before it is drawn: its parent's columns, its earlier rows,
and summaries of the parent's other child tables. So fitting a child table needs simulated parents.
"""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from cortec.model.context.histories import Histories
from cortec.model.distribution import Distribution, Rows
from cortec.model.numeric import SEED
from cortec.model.rows.population import MOST_ROWS
from cortec.model.rows.reweight import Weighted
from cortec.schema.amount import Amount
from cortec.schema.kin import beside, with_context, with_summaries
from cortec.schema.related import View

Tables = dict[str | None, Rows]
"""Drawn rows by the name of their child table. The key of the top table is None."""


@dataclass(frozen=True, eq=False)
class Context:
    """The source of simulated parents while one child table is fitted."""

    view: View
    parents: Callable[[int, np.random.Generator], Rows]
    """Draws the given number of parents, from among those that have rows in this table."""
    mean_rows: float
    """The mean number of rows of such a parent."""
    enough: float
    """With this many parents, the simulation's sampling error is small beside the real table's."""

    def simulated(
        self, model: Distribution, amount: Amount, size: int, copies: int, rng: np.random.Generator
    ) -> Weighted | None:
        """About `size` rows, weighted as in the release. None if the rules allow no row."""
        count = max(round(min(size / self.mean_rows, self.enough)), 30)
        codes = Histories(self.view, self.parents(count, rng)).drawn(model, copies, rng).codes
        return Weighted(codes, amount.by_row(codes).astype(np.float64)) if codes.size else None


@dataclass(frozen=True, eq=False)
class Family:
    views: Mapping[str, View]
    people: Distribution
    """The model of the top table, without any survey weights."""
    real: float
    """The noisy number of people in the real table."""
    models: dict[str, Distribution] = field(default_factory=dict)
    """The child tables that are fitted so far. Each comes after the tables that it depends on."""

    def context(self, name: str, rests_on: Iterable[str]) -> Context:
        """Simulated parents for table `name`, whose context also draws on the tables `rests_on`."""
        view, people = self.views[name], self.people
        top = view.parent or view
        (axis,) = people.layout.over((people.layout.declared.axes[top.rows],))
        if people.table((axis,)) @ (has_rows := np.array(top.rows_by_bin) > 0) > 0:
            people = people.given(axis, has_rows)
        mean = max(float(people.table((axis,)) @ top.rows_by_bin), 1.0)
        earlier = self.behind(rests_on)

        def parents(count: int, rng: np.random.Generator) -> Rows:
            drawn = people.with_values(people.sample(count, rng), rng)
            return _parents(view, self.beneath(drawn, earlier, rng))

        if not earlier:
            return Context(view, parents, mean, 5 * self.real)
        # Drawing the earlier tables costs as much as an iteration of the fit, so one pool of
        # parents is drawn here and reused.
        count = round(min(2 * MOST_ROWS / self.rows_each(earlier), 5 * self.real)) + 30
        pool = parents(count, np.random.default_rng(SEED + 3))
        pool = pool.taken(np.flatnonzero(pool.ticks[view.rows] > 0))
        size = len(pool.person)

        def pooled(count: int, rng: np.random.Generator) -> Rows:
            return pool.taken(np.resize(rng.permutation(size), count * bool(size)))

        mean = max(pool.ticks[view.rows].sum() / max(size, 1), 1.0)
        return Context(view, pooled, mean, 5 * self.real * size / count)

    def behind(self, names: Iterable[str]) -> list[str]:
        """These fitted tables and all that they depend on, in the order in which they are drawn."""
        needed = set(names)
        for name in reversed(self.models):
            if name in needed:
                view, tilts = self.views[name], self.models[name].tilts
                needed.update(view.rests_on(axis for axes in tilts for axis in axes))
        return [name for name in self.models if name in needed]

    def rows_each(self, names: Iterable[str]) -> float:
        """The mean number of rows that one person has in the top table and these, roughly."""
        total, layout = 1.0, self.people.layout
        for view in (self.views[name] for name in names):
            top = view.parent or view
            shares = self.people.table(layout.over((layout.declared.axes[top.rows],)))
            total += float(shares @ top.rows_by_bin) * (view.limit / 2 if view.parent else 1)
        return total

    def beneath(
        self, people: Rows, names: Collection[str], rng: np.random.Generator, balanced: bool = False
    ) -> Tables:
        """The `people`, together with rows drawn for them in each of these child tables."""
        tables: Tables = {None: people}
        for name in names:
            histories = Histories(self.views[name], _parents(self.views[name], tables))
            tables[name] = histories.sample(self.models[name], rng, balanced=balanced)
        return tables

    def exact(self, tables: Tables) -> tuple[Tables, NDArray[np.bool_]]:
        """Recompute each summary from the drawn rows, and flag the people who then break a rule.

        Steering cannot always meet every summary, as when one row is both the first and the last.
        """
        views, faulty = self.views, np.zeros(len(tables[None].person), np.bool_)
        if not any(view.exacting for view in views.values()):
            return tables, faulty
        family = {name: rows.kin() for name, rows in tables.items()}
        recomputed: Tables = {}
        for name, kin in with_context(views, with_summaries(views, family)).items():
            columns, ticks = kin.layout.columns, dict(tables[name].ticks)
            for place in (place for place in ticks if columns[place].summary):
                ticks[place] = columns[place].ruler.ticks_to(kin.values[place])
            recomputed[name] = replace(tables[name], codes=kin.codes, ticks=ticks)
            faulty[kin.person[kin.faulty(views.get(name or ""))]] = True
        return recomputed, faulty


def of_people(tables: Tables, kept: NDArray[np.bool_], views: Mapping[str, View]) -> Tables:
    """Keep only the rows of the `kept` people, and renumber people and parents from zero."""
    found: Tables = {}
    places = {name: np.cumsum(kept[rows.person]) - 1 for name, rows in tables.items()}
    for name, rows in tables.items():
        rows = rows.taken(np.flatnonzero(kept[rows.person]))
        parent = places[name and views[name].owner][rows.parent]
        found[name] = replace(rows, person=places[None][rows.person], parent=parent)
    return found


def _parents(view: View, tables: Tables) -> Rows:
    """The parents' rows in the child table's layout, with its own columns still to be drawn."""
    above = tables[view.owner]
    codes = np.zeros((len(view.layout.axes), len(above.person)), np.uint16)
    codes[: len(view.above)] = above.layout.declared_bins(above.codes)[list(view.sources)]
    sides = {None, view.owner, *(summary.table for summary in view.beside)}
    family = {name: rows.kin(values=False) for name, rows in tables.items() if name in sides}
    for place, bins in beside(view, family).items():
        codes[place] = bins
    ticks = {n: above.ticks[at] for n, at in enumerate(view.sources) if at in above.ticks}
    return Rows(view.layout, codes, ticks, above.person, above.parent)
