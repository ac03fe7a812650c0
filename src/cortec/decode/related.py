"""Decoding related tables: people and their child rows, with keys that join them."""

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

_BATCH_CELLS = 16_000_000  # cells of one child table in a batch, if everyone had the most rows
# Spare people drawn when replacing those who break a rule, and how many such tries in a row may
# fail.
_FEWEST, _TRIES = 200, 20


class Related:
    """All tables are drawn together, so child tables wait in temporary files to be read."""

    def __init__(self, draw: Draw, sample: Distribution, rng: np.random.Generator) -> None:
        """`sample` is the model of all the people, before any survey weights or `--where`."""
        self._draw, self._rng, self._views = draw, rng, views(draw.release.table_schema)
        self._family = fit_family(draw.release, sample, list(self._views.beneath), draw.priors)
        self._written = dict.fromkeys(self._views.tables, 0)

    def tables(self) -> dict[str, Iterator[pa.RecordBatch]]:
        """Each table's batches. The top table must be read to its end first."""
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
        """Batches of people. A person whose rows cannot keep every rule is replaced by another."""
        draw, rng, lacking, failed = self._draw, self._rng, self._draw.n, 0
        widest = max(view.reach * len(view.layout.axes) for view in self._views.beneath.values())
        most = max(_BATCH_CELLS // widest, 1)
        for codes in draw_codes(draw.release, draw.model, draw.n, rng, selecting=draw.selecting):
            for start in range(0, codes.shape[1], most):
                tables = self._beneath(codes[:, start : start + most], lacking)
                lacking -= len(tables[None].person)
                yield tables
        while lacking:
            # Published totals hold only for a whole batch, so with them no spares are drawn at
            # first.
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
        """Draw child rows for these people, and keep up to `most` of those who break no rule."""
        draw, family = self._draw, self._family
        people = draw.model.with_values(draw.rounded(codes, self._rng), self._rng)
        drawn = family.beneath(people, family.models, self._rng, draw.selecting)
        tables, faulty = family.exact(drawn)
        if draw.narrowed:  # a recomputed summary may have left the `--where` group
            before, after = (
                people.layout.declared_bins(stage[None].codes) for stage in (drawn, tables)
            )
            faulty |= (before != after)[: len(draw.release.table_schema.columns)].any(axis=0)
        return of_people(tables, ~faulty & (np.cumsum(~faulty) <= most), family.views)

    def _typed(self, tables: Tables) -> dict[str, pa.RecordBatch]:
        """Each table's rows in their output types, with new keys that continue the last batch's."""
        draw, batches, top = self._draw, dict[str, pa.RecordBatch](), self._views.people.name
        weights = draw.weights(tables[None].codes)
        for name, table in self._views.tables.items():
            rows = tables[name if table.beneath else None]
            # A survey's child tables were counted unweighted, so these rows cannot be compared.
            weighted = table.beneath and rows.layout.weight is not None
            if draw.checked and len(rows.person) and not (self._written[name] or weighted):
                people = len(tables[None].person)
                warn_of_missed(draw.release, name if table.beneath else None, rows, people)
            place = np.arange(len(rows.parent)) - np.searchsorted(rows.parent, rows.parent)
            fresh = from_numpy(self._written[name] + 1 + np.arange(len(place)))
            keys = columns_of(table.schema.privacy.person)
            columns = {key: fresh if key in keys else from_numpy(place + 1) for key in table.added}
            for foreign, above, referenced in links_of(self._views.tables, name):
                places = from_numpy(rows.person if above == top else rows.parent)
                columns |= {
                    a: batches[above][b].take(places)
                    for a, b in zip(foreign, referenced, strict=True)
                }
            batch = typed(table.schema, rows, weights[rows.person])
            columns |= zip(batch.schema.names, batch.columns, strict=True)
            batches[name] = pa.record_batch(columns)
            self._written[name] += len(rows.person)
        return batches
