"""Bands: named, coarser views of a column."""

from bisect import bisect_right
from itertools import pairwise

from pydantic import Field

from cortec.errors import quoted
from cortec.schema.axis import Axis
from cortec.schema.base import Frozen, Text, require_distinct
from cortec.schema.codes import Groups, code_ranges, listed_codes
from cortec.schema.column import Column
from cortec.schema.edge import Edge


class Band(Frozen):
    column: Text
    edges: tuple[Edge, ...] = ()
    labels: tuple[Text, ...] = ()
    groups: Groups = Field(default_factory=dict)
    output: bool = False

    def axis(self, name: str, index: int, column: Column) -> Axis:
        """The band over `column`, which stands at `index`. Raises ValueError if it does not fit."""
        if column.each:
            raise ValueError("each kind has its own scale in that column, so it takes no band.")
        group_of, labels = self._by_groups(column) if column.values else self._by_edges(column)
        for label in column.labels[len(group_of) :]:  # special and missing values stand alone
            group_of, labels = [*group_of, len(labels)], (*labels, label)
        require_distinct(labels, "the band")
        return Axis(index, tuple(group_of), labels, name)

    def _by_groups(self, column: Column) -> tuple[list[int], tuple[str, ...]]:
        if self.edges or self.labels or not self.groups or not all(self.groups.values()):
            raise ValueError("a band of a category takes `groups` alone, none of them empty.")
        require_distinct((value for value, _ in listed_codes(self.groups)), "`groups`")
        group = dict(listed_codes(self.groups))
        for codes, name in code_ranges(self.groups):
            group |= {v: name for v in column.values if v not in group and codes.holds(v)}
        empty = self.groups.keys() - group.values()
        if odd := sorted(group.keys() ^ set(column.values) | empty):
            raise ValueError(
                f"`groups` must hold each of the column's values and no others: "
                f"see {quoted(odd[0])}."
            )
        place = {name: number for number, name in enumerate(self.groups)}
        return [place[group[value]] for value in column.values], tuple(self.groups)

    def _by_edges(self, column: Column) -> tuple[list[int], tuple[str, ...]]:
        cuts = [column.position(edge) for edge in self.edges]
        if self.groups or len(cuts) < 2:
            raise ValueError("a band of a number or a date takes `edges` and `labels`.")
        starts = cuts[:-1]
        if (
            (cuts[0], cuts[-1]) != (column.cuts[0], column.cuts[-1])
            or not set(starts) <= set(column.cuts[:-1])
            or any(a >= b for a, b in pairwise(starts))
        ):
            raise ValueError(
                "`edges` must be some of the column's edges, rising from its first to its last."
            )
        if self.labels and len(self.labels) != len(starts):
            raise ValueError(f"these edges need {len(starts)} `labels`.")
        firsts = [column.bin_of(start) for start in starts] + [len(column.spans)]
        labels = self.labels or tuple(column.range_label(a, b - 1) for a, b in pairwise(firsts))
        return [bisect_right(starts, cut) - 1 for cut in column.cuts[:-1]], labels
