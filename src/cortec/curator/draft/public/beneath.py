"""Drafting a public table of people together with the tables beneath it."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow.compute as pc

from cortec import limits
from cortec.curator.draft.document import MOST_ROWS, Beneath, Forbid
from cortec.curator.draft.public.across import final_values, order_of, summaries_in, unique_in
from cortec.curator.draft.public.infer import each_column
from cortec.curator.draft.public.joins import Head, Joins
from cortec.curator.draft.public.relations import add_rules
from cortec.curator.draft.public.seen import Drafted, limits_of
from cortec.curator.draft.request import Choice, warn_of_guessed_person
from cortec.errors import CortecError, many, quoted
from cortec.progress import log
from cortec.schema.partition import Index
from cortec.schema.ruler import Numbers
from cortec.schema.table import RelatedTable
from cortec.tables.arrays import to_numpy

_COVERED = 0.99  # a drafted limit lets this share of the parents keep all their rows
# A column still belongs to the person if a few people have two values in it: at most this share
# of those who would have two by chance.
_FEW_CONFLICTS = 0.1
_SLIPS = 0.001  # this share of the rows beneath may break a limit, as mistyped dates do


class Family:
    """The draft of some public tables that join. `limit` is on each person's rows in a table."""

    def __init__(
        self,
        heads: Mapping[str, Head],
        joins: Joins,
        choice: Choice,
        decimal: str | None,
        limit: int | None,
    ) -> None:
        self._heads, self._joins, self._decimal = heads, joins, decimal
        self.people = self._draft_people(choice)
        self._drafts, self._beneath = {joins.people: self.people}, list[Beneath]()
        # Parents come first, since the rows beneath are compared with theirs.
        for name in sorted(heads, key=joins.parents.__contains__):
            if name != joins.people:
                self._add(name, None if name in joins.parents else limit)

    def blocks(self) -> list[list[str]]:
        """The draft of the tables beneath the people."""
        entries = (self._drafts[table.name].entries.values() for table in self._beneath)
        return [block for each in map(Beneath.blocks, self._beneath, entries) for block in each]

    def _draft_people(self, choice: Choice) -> Drafted:
        head, person = self._heads[self._joins.people], self._joins.person
        # A coarser part of a key, such as a site, is worth releasing. The finest never is.
        finest = max(person, key=lambda name: head.distinct((name,)))
        names = [name for name in choice.columns if name != finest]
        long = any(map(self._is_long, self._joins.keys))
        constant = [name for name in names if self._is_constant(head, name, long=long)]
        if not constant or choice.target not in (None, *constant):
            raise CortecError(
                f"{head.table.name} needs a column, and any target, that is constant for a person."
            )
        self._personal = {*constant, choice.weight}
        drafted = each_column(head.table, constant, self._decimal, choice.target)
        for name in set(person) & set(constant):
            if name not in drafted.seen or not drafted.seen[name].column.values:
                drafted.leave_out(name, "It is a part of the key.")
        add_rules(drafted, choice.target)
        for name in () if long else (name for name in names if name not in constant):
            drafted.leave_out(name, "It varies within a person, and so belongs in a table beneath.")
        if choice.person is None or len(person) > 1:
            warn_of_guessed_person(person, head.table.name)
        return drafted

    def _is_long(self, name: str) -> bool:
        """Whether this is the people's own table, given again because they have several rows."""
        return list(self._heads[name].cells) == list(self._heads[self._joins.people].cells)

    def _is_constant(self, head: Head, name: str, *, long: bool) -> bool:
        """Whether nearly every person has one value of this column in all their rows."""
        person, bins = head.numbered(self._joins.person), head.numbered((name,))
        owners = np.unique(person * len(bins) + bins) // len(bins)
        conflicts, rows = int((np.bincount(owners) > 1).sum()), np.bincount(person)
        # In a long table, a rare value seldom conflicts even if it belongs to the row.
        shares, (sizes, people) = np.bincount(bins) / len(bins), np.unique(rows, return_counts=True)
        by_chance = people @ [1 - (shares**size).sum() for size in sizes]
        if conflicts > _FEW_CONFLICTS * (max(by_chance, 0) if long else len(rows) / 2):
            return False
        if conflicts:
            log.warning(
                f"{head.table.name}: {quoted(name)} has several values for "
                f"{many(conflicts, 'key')}. It is kept, and one row of each key will count."
            )
        return True

    def _add(self, name: str, limit: int | None) -> None:
        """Draft a table beneath: its keys and limit, its columns, and the rules across its rows."""
        head, joins = self._heads[name], self._joins
        parent, join = joins.parents.get(name) or (joins.people, joins.keys[name])
        group = head.numbered(join.beneath)
        most = int(np.quantile(np.bincount(group), _COVERED, method="higher"))
        table = Beneath(
            name,
            limit or min(most, MOST_ROWS),
            person=joins.keys[name].beneath if name in joins.keys else (),
            key=next((lower.above for above, lower in joins.parents.values() if above == name), ()),
        )
        if name in joins.parents:
            table = replace(table, parent=parent, parent_key=join.beneath)
        taken = {*table.key_columns, *(self._personal if self._is_long(name) else ())}
        names = [column for column in head.cells if column not in taken]
        if not (names := names[: limits.MAX_RELATED_COLUMNS]):
            raise CortecError(f"{head.table.name} has no column of its own, beside its keys.")
        drafted = self._drafts[name] = each_column(head.table, names, self._decimal)

        # The keys and the columns were read apart, so only the first `size` rows have both.
        size = min(len(group), drafted.sampled.rows)
        group, seen = group[:size], {n: s.taken(np.arange(size)) for n, s in drafted.seen.items()}
        candidates = {*names, *set(table.key) - set(join.beneath)}
        cells = {n: column[:size] for n, column in head.cells.items() if n in candidates}
        order, times, only_numbers = order_of(cells, seen, group, self._decimal)
        if only_numbers and order in names and seen.keys() - {order}:
            drafted.leave_out(order, "It only numbers the rows, which `order` does afresh.")
        add_rules(drafted, order)
        drafted.seen = {n: seen[n] for n in drafted.seen}

        others = [column for column in drafted.plain() if column.name != order]
        finals = final_values(others, group, np.lexsort((times, group))) if order else ()
        rules = tuple(
            Forbid({f"previous.{column.strip()}": values}, "No row follows such a one.")
            for column, values in finals
        )
        table = replace(table, order=order, unique=unique_in(others, group), forbid=rules)
        self._beneath.append(table)

        above = self._drafts[parent]
        count = min((len(column.bins) for column in above.seen.values()), default=0)
        found = pc.index_in(
            head.key(join.beneath)[:size], self._heads[parent].key(join.above)[:count]
        )
        self._tie(table, above, to_numpy(found, -1).astype(np.intp), times)

    def _tie(self, table: Beneath, above: Drafted, parent: Index, times: Numbers) -> None:
        """Draft the columns above that summarise this table, and those that limit its values.

        `parent` has each row's place in the table above, or -1 if it has none.
        """
        name, drafted = table.name, self._drafts[table.name]
        rows = np.lexsort((times, parent))
        rows = rows[parent[rows] >= 0]
        columns = {n: entry.column for n, entry in drafted.entries.items() if entry.column}
        if drafted.sampled.whole and above.sampled.whole:
            bases = {e.column.after or e.column.by for e in above.entries.values() if e.column}
            free = [s for s in above.plain() if s.name not in (*bases, *self._joins.person)]
            counted = [s for s in drafted.seen.values() if s.name in columns]
            declared = RelatedTable.model_construct(
                columns=columns, order=table.order, max_rows_per_person=table.limit
            )
            for above_name, summary in summaries_in(free, counted, name, declared, parent, rows):
                above.redraft(above_name, summary, f"It is worked out so for every row of {name}.")
        outer = [s.taken(parent[rows]) for s in above.plain() if s.name not in drafted.entries]
        for seen in (s for s in drafted.plain() if s.varied and not s.column.special):
            column, found = columns[seen.name], limits_of(seen.taken(rows), outer, _SLIPS)
            if new := {key: n.strip() for key, n in found.items() if not getattr(column, key)}:
                note = "This limit holds in all rows, or in nearly all."
                drafted.redraft(seen.name, column.model_copy(update=new), note)
