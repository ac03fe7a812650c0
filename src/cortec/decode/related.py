"""People with the rows beneath them, as tables that join."""

import pickle
import tempfile
from collections.abc import Iterator

import numpy as np
import pyarrow as pa

from cortec.decode.agreement import warn_of_missed
from cortec.decode.draw import Draw
from cortec.decode.rows import draw_codes, typed
from cortec.errors import CortecError
from cortec.model.context.family import Tables, of_people
from cortec.model.distribution import Distribution
from cortec.model.fit import fit_family
from cortec.model.numeric import Codes
from cortec.schema.keys import columns_of
from cortec.schema.views import links_of, views
from cortec.tables.arrays import from_numpy

_BATCH_CELLS = 16_000_000  # of a view's rows, were everyone to have the most
_FEWEST, _TRIES = 200, 20  # people drawn in place of faulty ones, and tries that may all fail


class Related:
    """All tables are drawn together. Those beneath wait their turn in temporary files."""

    def __init__(self, draw: Draw, sample: Distribution, rng: np.random.Generator) -> None:
        """`sample` is the model of all the people, as they were counted."""
        self._draw, self._rng, self._views = draw, rng, views(draw.release.table_schema)
        self._family = fit_family(draw.release, sample, list(self._views.beneath), draw.priors)
        self._written = dict.fromkeys(self._views.tables, 0)

    def tables(self) -> dict[str, Iterator[pa.RecordBatch]]:
        """The people must be read first."""
        top, *beneath = self._views.tables
        files = {name: tempfile.TemporaryFile(prefix="cortec-") for name in beneath}  # noqa: SIM115

        def people() -> Iterator[pa.RecordBatch]:
            for batches in map(self._typed, self._drawn()):
                for name, file in files.items():
                    pickle.dump(batches[name], file)
                yield batches[top]

        def waiting(name: str) -> Iterator[pa.RecordBatch]:
            with files[name] as file:
                end, _ = file.tell(), file.seek(0)
                while file.tell() < end:
                    yield pickle.load(file)

        return {top: people()} | {name: waiting(name) for name in beneath}

    def _drawn(self) -> Iterator[Tables]:
        """A person whose rows cannot keep every rule is replaced by another."""
        draw, rng, lacking, failed = self._draw, self._rng, self._draw.n, 0
        widest = max(view.reach * len(view.layout.axes) for view in self._views.beneath.values())
        most = max(_BATCH_CELLS // widest, 1)
        for codes in draw_codes(draw.release, draw.model, draw.n, rng, selecting=draw.selecting):
            for start in range(0, codes.shape[1], most):
                tables = self._beneath(codes[:, start : start + most], lacking)
                lacking -= len(tables[None].person)
                yield tables
        while lacking:
            # Totals would not hold in a part of those who are drawn, so none is drawn to spare.
            spare = _FEWEST if failed or not draw.tally else 0
            codes = draw.model.sample(min(lacking + spare, most), rng)
            tables = self._beneath(codes, lacking)
            lacking -= len(tables[None].person)
            if (failed := 0 if len(tables[None].person) else failed + 1) == _TRIES:
                raise CortecError(
                    "No rows can be drawn that keep all the rules and agree with their summaries. "
                    "Check that those do not contradict each other, or any --where."
                )
            yield tables

    def _beneath(self, codes: Codes, most: int) -> Tables:
        draw, family = self._draw, self._family
        people = draw.model.with_values(draw.rounded(codes, self._rng), self._rng)
        drawn = family.beneath(people, family.models, self._rng, draw.selecting)
        tables, faulty = family.exact(drawn)
        if draw.narrowed:  # a summary that has moved may have left the group
            before, after = (
                people.layout.declared_bins(own[None].codes) for own in (drawn, tables)
            )
            faulty |= (before != after)[: len(draw.release.table_schema.columns)].any(axis=0)
        return of_people(tables, ~faulty & (np.cumsum(~faulty) <= most), family.views)

    def _typed(self, tables: Tables) -> dict[str, pa.RecordBatch]:
        draw, found, top = self._draw, dict[str, pa.RecordBatch](), self._views.people.name
        weights = draw.weights(tables[None].codes)
        for name, table in self._views.tables.items():
            rows = tables[name if table.beneath else None]
            # The tables beneath a survey are counted without its weights, which these rows reflect.
            weighted = table.beneath and rows.layout.weight is not None
            if draw.checked and len(rows.person) and not (self._written[name] or weighted):
                people = len(tables[None].person)
                warn_of_missed(draw.release, name if table.beneath else None, rows, people)
            place = np.arange(len(rows.parent)) - np.searchsorted(rows.parent, rows.parent)
            fresh = from_numpy(self._written[name] + 1 + np.arange(len(place)))
            keys = columns_of(table.schema.privacy.person)
            columns = {own: fresh if own in keys else from_numpy(place + 1) for own in table.added}
            for own, above, theirs in links_of(self._views.tables, name):
                places = from_numpy(rows.person if above == top else rows.parent)
                columns |= {
                    a: found[above][b].take(places) for a, b in zip(own, theirs, strict=True)
                }
            batch = typed(table.schema, rows, weights[rows.person])
            columns |= zip(batch.schema.names, batch.columns, strict=True)
            found[name] = pa.record_batch(columns)
            self._written[name] += len(rows.person)
        return found
