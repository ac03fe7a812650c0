"""Reading a prior: public rows, which may lack columns and hold values that the schema does not."""

from collections.abc import Iterator, Mapping

import numpy as np

from cortec import limits
from cortec.curator.count.flatten import flattened
from cortec.curator.count.people import Owned, joined
from cortec.curator.count.tagging import Tagging
from cortec.errors import CortecError, many, quoted
from cortec.model.denoise.prior import Prior, Priors
from cortec.progress import log
from cortec.schema.cells import Places, breaks_a_rule
from cortec.schema.model import Schema, gridded, layout, read_columns
from cortec.schema.resolve import Layout
from cortec.schema.views import Table, Views, views
from cortec.tables.code.coding import Coded, coded_batches
from cortec.tables.code.findings import Findings
from cortec.tables.read.header import listed, named_in
from cortec.tables.read.related import Tables, as_headed, header_of, one_table, tables_given
from cortec.tables.read.source import Data


def read_prior(data: Tables, schema: Schema) -> Priors:
    """Of related tables, those beneath may be left out."""
    if not schema.tables:
        reader = _Reader(one_table(data), Table(gridded(schema)), keys=False)
        codes, grid = np.hstack([own.codes for own in reader.batches()]), layout(gridded(schema))
        return reader.prior(None, grid, codes, {grid.names.index(n) for n in reader.absent})
    parts = views(schema).on_grid()
    given = tables_given(data, {}, list(parts.tables))
    if schema.name not in given:
        raise CortecError(f"The prior has no table {quoted(schema.name)}, which holds the people.")
    for name in (name for name in given if parts.tables[name].parent not in (None, *given)):
        raise CortecError(f"The prior has the table {quoted(name)}, but not the one above it.")
    if left_out := [name for name in parts.tables if name not in given]:
        log.info("%s", f"The prior has no table named {listed(left_out)}.")
    parts, claims = as_headed(parts, given), list[Owned]()
    readers = {
        n: _Reader(given[n], own, keys=True) for n, own in parts.tables.items() if n in given
    }
    tags = Tagging(parts)
    rows = [own for n, one in readers.items() for own in tags.owned(n, one.batches(), claims)]
    flat, found = flattened(joined(rows), parts), Priors()
    lacking = _lacking(parts, {name: reader.absent for name, reader in readers.items()})
    for name, reader in readers.items():
        view = parts.beneath.get(name)
        key, grid = (name, view.grid) if view else (None, layout(parts.people))
        found |= reader.prior(key, grid, flat[name].codes, lacking[key])
    return found


class _Reader:
    """One table of a prior."""

    def __init__(self, data: Data, table: Table, *, keys: bool) -> None:
        self._data, self._table, self._keys = data, table, keys
        self._name = f"The prior's table {table.schema.name}" if keys else "The prior"
        self._findings = Findings()
        columns = read_columns(table.schema)
        header = header_of(data, table.schema)
        absent = {name for name in columns if not named_in(header, [name])} - {table.order}
        for _ in columns:  # a column that is counted from another is of no use without it
            counted = {name for name, own in columns.items() if {own.after, own.by} & absent}
            absent |= counted - {table.order}
        if len(absent) == len(columns) and not keys:  # reading then says what its header lacks
            absent = set()
        self.absent = [name for name in columns if name in absent]

    def batches(self) -> Iterator[Coded]:
        table = self._table
        try:
            for coded in coded_batches(
                self._data,
                table.schema,
                strict=False,
                person=self._keys,
                numbers=self._keys,
                order=table.order,
                may_be_empty=table.beneath,
                without=self.absent,
            ):
                self._findings.merge(coded.findings)
                if self._findings.rows > limits.MAX_POOL_ROWS:
                    raise CortecError(
                        f"It has over {limits.MAX_POOL_ROWS:,} rows, which is the limit. A "
                        "random sample of that many would serve as well."
                    )
                yield coded.inside()
        except CortecError as error:
            raise CortecError(
                f"{self._name} cannot be read. Change it, and not the release's schema.\n{error}"
            ) from None

    def prior(self, key: str | None, grid: Layout, codes: Places, lacking: set[int]) -> Priors:
        """Say what was of use. A table beneath that has no such row is left out."""
        rules = (own for own in grid.rules if lacking.isdisjoint(axis.column for axis in own))
        codes = codes[:, ~breaks_a_rule(codes, rules)].astype(np.uint16)
        rows, problems = self._findings.rows, self._findings.problems.values()
        useless, remedy = rows - codes.shape[1], ""
        said = f"{self._name} has {many(rows, 'row')}, "
        said += f"of which {useless:,} are of no use" if useless else "all of use"
        if worst := max(problems, key=lambda problem: problem.rows, default=None):
            seen = next(iter(worst.examples.values()))
            said += (
                f": {worst.rows:,} hold a value of {quoted(seen.column)} that the schema does "
                f"not, such as {quoted(seen.text)}"
            )
            remedy = " Mend that column, or leave it out of the prior."
        elif useless:
            said += ": they break the schema's rules"
            said += ", pass its row limits or have no row above them" * self._keys
        said += f". It lacks {listed(self.absent)}." if self.absent else "."
        if not codes.size and key is None:
            raise CortecError(said + remedy)
        (log.warning if 10 * useless > rows else log.info)("%s", said)
        return {key: Prior.of(grid, codes, frozenset(lacking))} if codes.size else {}


def _lacking(parts: Views, absent: Mapping[str, list[str]]) -> dict[str | None, set[int]]:
    """In each view, the `absent` columns and all that are worked out from them."""
    people = layout(parts.people)
    found: dict[str | None, set[int]] = {
        None: set(map(people.names.index, absent[parts.people.name]))
    }
    for name, view in parts.beneath.items():
        gone = absent.get(name, view.layout.names)
        found[name] = {place for place in view.own if view.layout.names[place] in gone}
    for name, view in reversed(parts.beneath.items()):
        for summary in view.summaries:
            if name not in absent or found[name] & summary.reads:
                home, place = view.home(summary.place)
                found[home.name if home else None].add(place)
    for name, view in parts.beneath.items():
        own = found[name]
        own |= {place for place, source in enumerate(view.sources) if source in found[view.owner]}
        own |= {c for column, *copies in view.copies if column in own for c in copies if c}
        own |= {s.place for s in view.beside if s.table not in absent or found[s.table] & s.reads}
    return found
