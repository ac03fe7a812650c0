"""People with the rows beneath them, as tables that join."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cortec.decode.rows import draw_codes
from cortec.model.distribution import Distribution
from cortec.model.fit_histories import fit_histories
from cortec.model.histories import Histories, People
from cortec.model.values import Values
from cortec.progress import step
from cortec.release.model import Release, contents
from cortec.schema.views import views
from cortec.tables.arrays import from_numpy
from cortec.tables.write.typed import typed_batch

_BATCH_CELLS = 4_000_000  # of a view's rows


class Related:
    """Each table is drawn by itself, from the same people, so that none is held in memory."""

    def __init__(
        self,
        release: Release,
        whole: Distribution,
        model: Distribution,
        n: int,
        seed: int,
        *,
        selecting: bool,
    ) -> None:
        """`model` is the `whole` model of the people, within the group that is wanted."""
        self._release, self._model, self._n, self._seed = release, model, n, seed
        self._views, self._selecting = views(release.table_schema), selecting
        self._histories: dict[str, Histories] = {}
        with step("Fitting the tables beneath", len(self._views.beneath)) as advance:
            for name, view in self._views.beneath.items():
                self._histories[name] = fit_histories(view, whole, contents(release).beneath[name])
                advance(1)

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        table, first = self._views.tables[name], 1
        rng = np.random.default_rng([self._seed, list(self._views.tables).index(name)])
        for people in self._people():
            if name in self._histories:
                view = self._views.beneath[name]
                drawn = self._histories[name].sample(people, rng)
                drawn = drawn.taken(np.argsort(drawn.person, kind="stable"))
                ticks = self._histories[name].ticks(drawn, rng)
                own = {index - view.own[0]: ticks[index] for index in view.own if index in ticks}
                batch, person = (
                    typed_batch(table.schema, drawn.codes[view.own[0] :], own),
                    drawn.person,
                )
                if table.order and table.order not in table.schema.columns:
                    place = np.arange(len(person)) - np.searchsorted(person, person)
                    batch = batch.add_column(0, table.order, from_numpy(place + 1))
            else:
                width, person = len(table.schema.columns), np.arange(people.codes.shape[1])
                own = {index: ticks for index, ticks in people.ticks.items() if index < width}
                batch = typed_batch(table.schema, people.codes[:width], own)
            yield batch.add_column(0, table.schema.privacy.person, from_numpy(first + person))
            first += people.codes.shape[1]

    def _people(self) -> Iterator[People]:
        rng, values = np.random.default_rng(self._seed), Values(self._model)
        widest = max(view.limit * len(view.layout.axes) for view in self._views.beneath.values())
        most = max(4 * _BATCH_CELLS // widest, 1)
        for codes in draw_codes(
            self._release, self._model, self._n, rng, selecting=self._selecting
        ):
            for start in range(0, codes.shape[1], most):
                yield People.of(self._model, values, codes[:, start : start + most], rng)
