"""`[[forbid]]` rules: combinations of values that cannot occur."""

from cortec.errors import quoted
from cortec.schema.axis import Axis
from cortec.schema.column import Column
from cortec.schema.keys import Condition, Range


def matching_bins(condition: Condition, axis: Axis, column: Column) -> set[int]:
    """The column's bins that a rule's entry for `axis`, a column or a band, picks out."""
    bins: set[int] = set()
    for item in condition:
        if isinstance(item, Range):
            bins.update(_range_bins(item, column))
        elif item == "" and column.nullable:
            bins.add(column.size - 1)
        elif item in axis.labels:
            bins.update(axis.groups[axis.labels.index(item)])
        else:
            hint = ' Numbers take { min = ..., below = ... }, and "" needs `nullable = true`.'
            raise ValueError(f"{quoted(item)} is not a value of {quoted(axis.name)}.{hint}")
    if not bins:
        raise ValueError(f"the entry for {quoted(axis.name)} matches no value.")
    return bins


def rule_axis(full: Axis, bins: set[int]) -> Axis:
    """An axis of two places, with `bins` in the second. A row breaks a rule if it lies in the
    second place of all the rule's axes."""
    places = tuple(int(bin_ in bins) for bin_ in range(full.size))
    return Axis(full.column, places, ("other", "matches"), full.name)


def _range_bins(limits: Range, column: Column) -> list[int]:
    if not column.cuts:
        raise ValueError("a category takes a list of values, not `min` and `below`.")
    if column.each and limits != Range():
        raise ValueError("each kind has its own scale here. List the labels of its bins.")
    for edge in (limits.min, limits.below):
        if edge is not None and column.position(edge) not in column.cuts[:-1]:
            raise ValueError(
                f"{edge} is not the lower edge of a bin. Add it to the column's `edges`, "
                "or leave `below` out to reach the top."
            )
    first = 0 if limits.min is None else column.bin_of(column.position(limits.min))
    stop = (
        len(column.spans) if limits.below is None else column.bin_of(column.position(limits.below))
    )
    return list(range(first, stop))
