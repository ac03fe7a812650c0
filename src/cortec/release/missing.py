"""Whether a release holds every table that its workload and its schema call for."""

from collections.abc import Iterator

from cortec.errors import quoted
from cortec.release.contents import Contents
from cortec.release.model import Release
from cortec.release.noisy import ALL_ROWS, REMAINDER, Part, cell_names
from cortec.schema.amount import ONE
from cortec.schema.axis import Axes, cell_count


def misnamed_cohorts(held: Contents) -> Iterator[str]:
    """A reviewer reads a cohort's name and a decoder reads its cells, so the two must agree."""
    names = cell_names(held.cohort_axes)
    for part in held.cohorts:
        if part.name != REMAINDER and [part.name] != [names[cell] for cell in part.cells]:
            yield f"The cohort {quoted(part.name)} is not named after its cell of the cohort rule."


def missing_tables(release: Release, held: Contents) -> Iterator[str]:
    layout, linked = held.layout, release.method == "linked"
    released = [(t, held.grids[None].on_declared(t.axes)) for t in held.released[None]]
    have = {(table.purpose, table.part, axes) for table, axes in released if table.amount == ONE}
    sums = [(table, axes) for table, axes in released if table.amount != ONE]

    def lacks(purpose: str, axes: Axes, part: Part = ALL_ROWS) -> Iterator[str]:
        if (purpose, part, axes) not in have:
            over = " by ".join(quoted(axis.name) for axis in axes) or "all rows"
            yield f"The workload needs a {purpose} table of {over} for {quoted(part.name)}."

    if linked:
        yield from lacks("total", ())
    gates = [table for table in held.tables if table.purpose == "gate"]
    if held.cohort_axes or not (linked or gates):
        yield from lacks("gate", held.cohort_axes)
    if linked and sum(len(part.cells) for part in held.cohorts) < cell_count(held.cohort_axes):
        yield "Some cells of the cohort rule are in no cohort."
    for gate in gates if held.cohort_axes else ():
        kept = {part.cells[0] for part in held.cohorts if len(part.cells) == 1}
        if any(size >= held.floor and c not in kept for c, size in enumerate(gate.counts.flat)):
            yield "A cohort clears the floor in its gate, but is not in the workload."
    for part in dict.fromkeys((*held.cohorts, ALL_ROWS) if linked else held.cohorts):
        if not linked and layout.target:
            yield from lacks("balance", layout.outcome, part)
        for axis in layout.features:
            if linked or ("histogram", part, (axis,)) not in have:
                yield from lacks("histogram", (axis, *layout.outcome), part)
    if layout.target and not held.levels:
        yield "The workload has no level of outcome rates."
    for level in dict.fromkeys((*held.levels, *layout.levels)) if layout.target else ():
        if linked or layout.outcome[0].size == 1:
            yield from lacks("level", (*level, *layout.outcome))
        else:
            yield from lacks("level_sizes", level)
            yield from lacks("level_positives", (*level, *layout.outcome))
    named = [(*link, *layout.outcome) for link in layout.links] if linked else []
    for link in dict.fromkeys((*held.links, *named)):
        yield from lacks("link", link)
    for axis in layout.axes if layout.weight is not None else ():
        if not any(axes == (axis,) for _, axes in sums):
            yield f"The weight needs a weighted table of {quoted(axis.name)}."
    whole = {axes for table, axes in sums if min(table.amount.values) >= 0}
    if layout.weight is not None and any(
        (*own, *layout.outcome) not in whole for own in held.levels
    ):
        yield "The weight needs a weighted table of each level."
    for name, view in held.views.items():
        have_beneath = {held.grids[name].on_declared(table.axes) for table in held.released[name]}
        # Format 2 has no histogram of the column that orders the rows.
        drawn = (
            a for a in view.layout.features if a.column in view.copied or release.format_version > 2
        )
        for axes in (*((axis,) for axis in drawn), *view.layout.links, *view.layout.tables):
            if axes not in have_beneath:
                over = " by ".join(quoted(axis.name) for axis in axes)
                kind = "table" if len(axes) > 1 else "histogram"
                yield f"The table {quoted(name)} needs a {kind} of {over}."
    for axes in layout.tables:
        if ("link", ALL_ROWS, axes) not in have:
            yield from lacks("crossing", axes)
