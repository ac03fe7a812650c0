"""People with the rows beneath them, as tables that join."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cortec.decode.agreement import warn_of_missed
from cortec.decode.pool.draw import Draw
from cortec.decode.rows import draw_codes, typed
from cortec.model.context.histories import Histories
from cortec.model.distribution import Distribution, Rows
from cortec.model.fit import fit_beneath
from cortec.progress import step
from cortec.schema.views import views
from cortec.tables.arrays import from_numpy

_BATCH_CELLS = 16_000_000  # of a view's rows, were everyone to have the most


class Related:
    """Each table is drawn by itself, from the same people, so that none is held in memory."""

    def __init__(self, draw: Draw, sample: Distribution, seed: int) -> None:
        """`sample` is the model of all the people, as they were counted."""
        self._draw, self._seed, self._views = draw, seed, views(draw.release.table_schema)
        self._models: dict[str, Distribution] = {}
        with step("Fitting the tables beneath", len(self._views.beneath)) as advance:
            for name in self._views.beneath:
                self._models[name] = fit_beneath(draw.release, name, sample)
                advance(1)

    def batches(self, name: str) -> Iterator[pa.RecordBatch]:
        draw, table, first = self._draw, self._views.tables[name], 1
        rng = np.random.default_rng([self._seed, list(self._views.tables).index(name)])
        for people in self._people():
            rows, view = people, self._views.beneath.get(name)
            if view:
                rows = Histories(view, people).sample(
                    self._models[name], rng, balanced=draw.selecting
                )
            # The tables beneath a survey are counted without its weights, which these rows reflect.
            if first == 1 and draw.checked and not (view and view.layout.weight is not None):
                warn_of_missed(draw.release, name if view else None, rows, len(people.person))
            batch = typed(table.schema, rows, draw.model.people / draw.n)
            if table.order and table.order not in table.schema.columns:
                place = np.arange(len(rows.person)) - np.searchsorted(rows.person, rows.person)
                batch = batch.add_column(0, table.order, from_numpy(place + 1))
            yield batch.add_column(0, table.schema.privacy.person, from_numpy(first + rows.person))
            first += len(people.person)

    def _people(self) -> Iterator[Rows]:
        draw, rng = self._draw, np.random.default_rng(self._seed)
        widest = max(view.limit * len(view.layout.axes) for view in self._views.beneath.values())
        most = max(_BATCH_CELLS // widest, 1)
        for codes in draw_codes(draw.release, draw.model, draw.n, rng, selecting=draw.selecting):
            for start in range(0, codes.shape[1], most):
                yield draw.model.with_values(codes[:, start : start + most], rng)
