"""Putting the review page together. It reads the release and nothing else."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from cortec.pages.render import render
from cortec.release.contents import Contents
from cortec.release.guarantee import member_epsilon, row_limit
from cortec.release.intervals import margin
from cortec.release.mechanism import Choice, Table
from cortec.release.model import Release, contents
from cortec.release.noisy import ALL_ROWS, NoisyTable, Part, noisy_total
from cortec.release.review import floor, spending, unfit
from cortec.release.review.figures import Figure, figure
from cortec.release.review.kept_map import kept_map
from cortec.release.review.outcomes import outcomes
from cortec.release.review.sums import beyond_edges
from cortec.release.verify import check_release
from cortec.release.warning import drowning
from cortec.schema.amount import ONE
from cortec.schema.keys import columns_of
from cortec.schema.model import Schema, keys_of
from cortec.schema.resolve import Layout

_SECTIONS = {
    **dict.fromkeys(("histogram", "balance", "detail"), "columns"),
    **dict.fromkeys(("link", "crossing"), "links"),
    **dict.fromkeys(("level", "level_sizes", "level_positives"), "levels"),
    "sum": "weighted",
}


@dataclass(frozen=True)
class Spent:
    """What the curator's ledger holds for the release's account."""

    name: str
    epsilon: float
    delta: float
    spends: int


@dataclass(frozen=True)
class _Gallery:
    """The tables of one section, or of one cohort with its noisy size."""

    section: str
    figures: list[Figure]
    cohort: str = ""
    rows: float = 0.0


@dataclass(frozen=True)
class _Room:
    """How much of a release the appendix shows. The printed part is never cut short."""

    figures: int
    items: int
    """Of any list, such as that of the choices."""
    whole: bool = False
    """Whether figures have their raw numbers."""


_ROOMS = (_Room(400, 10**6, whole=True), _Room(400, 200), _Room(120, 30), _Room(30, 5), _Room(8, 1))
_MOST_BYTES = 2_900_000
_MOST_WHOLE_CELLS = 150_000


def review_page(release: Release, account: Spent | None = None) -> str:
    """The fullest page that stays small enough to mail and to open."""
    cells = sum(len(one.counts) for one in release.mechanisms if isinstance(one, Table))
    checked = check_release(release)
    # A file that fails the check may lack the tables that rates are derived from.
    rates = outcomes(release) if checked.valid else []
    for room in _ROOMS[cells > _MOST_WHOLE_CELLS :]:
        page = _page(
            release, room, checked=checked, outcomes=rates, count_of_counts=cells, account=account
        )
        if len(page.encode()) <= _MOST_BYTES:
            break
    return page


def _page(release: Release, room: _Room, **shown: object) -> str:
    held, guarantee, paper = contents(release), release.guarantee, release.method == "paper"
    rows, variance = noisy_total(held.tables)
    schema = release.table_schema
    beneath = (own for table in schema.tables.values() for own in table.columns.values())
    galleries = _galleries(held, room)
    figures = [one for gallery in galleries for one in gallery.figures]
    return render(
        "cortec.release.review",
        "review.html",
        schema=schema,
        schema_keys=keys_of(schema),
        guarantee=guarantee,
        extends=release.extends,
        row_limit=row_limit(schema),
        member_epsilon=member_epsilon(guarantee, schema),
        paper=paper,
        held=held,
        room=room,
        count_of_tables=sum(isinstance(one, Table) for one in release.mechanisms),
        columns=[*schema.columns.values(), *beneath],
        count_of_figures=len(figures),
        **shown,
        drowning=drowning(release),
        rows=rows,
        rows_deviation=variance**0.5,
        best_guess=spending.best_guess(guarantee),
        purposes=spending.PURPOSES,
        spent=spending.items(release),
        choices=[one for one in release.mechanisms if isinstance(one, Choice)],
        beyond=(beyond := beyond_edges(held)),
        clear=[one for one in beyond if one.count > one.hidden],
        margin=margin,
        galleries=galleries,
        sample=next((one for one in figures if _is_sample(one)), None),
        any_maps=any(one.layout for one in figures),
        small_cells=floor.small_cells(held),
        pooled=floor.pooled_cohorts(held),
        suppressions=floor.suppressions(held) if paper else [],
        suppressed_share=floor.SUPPRESSED_SHARE,
        merges=list(_merges(held)),
        at_limit=unfit.at_limit(held),
        typical_margin=unfit.typical_margin(held),
        faint_values=unfit.faint_values(held),
        kept_map=kept_map(held),
        counted_keys=_counted_keys(schema),
        key_of=lambda key: " with ".join(columns_of(key)),
    )


def _galleries(held: Contents, room: _Room) -> list[_Gallery]:
    shared: defaultdict[str, list[NoisyTable]] = defaultdict(list)
    own: defaultdict[Part, list[NoisyTable]] = defaultdict(list)
    for table in held.released[None]:
        if table.part == ALL_ROWS:
            shared[_SECTIONS.get(table.purpose, "planning")].append(table)
        else:
            own[table.part].append(table)
    gates, left = [table for table in held.tables if table.purpose == "gate"], room.figures

    def drawn(tables: list[NoisyTable], layout: Layout = held.grids[None]) -> list[Figure]:
        nonlocal left
        # No one section takes all the room.
        some = tables[: left if room.whole else min(left, room.figures // 2)]
        left -= len(some)
        return [figure(table, layout, whole=room.whole) for table in some]

    galleries = [_Gallery(name, drawn(shared[name])) for name in ("columns", "links", "weighted")]
    for name in held.views:
        galleries.append(_Gallery("beneath", drawn(held.released[name], held.grids[name]), name))
    for part, tables in own.items():
        if left:
            size = noisy_total([*gates, *tables], part)[0]
            galleries.append(_Gallery("cohort", drawn(tables), part.name, size))
    galleries += [_Gallery(name, drawn(shared[name])) for name in ("levels", "planning")]
    return [gallery for gallery in galleries if gallery.figures]


def _counted_keys(schema: Schema) -> tuple[str, ...]:
    """The parts of the person's key that some table also declares as a column."""
    keys = [(schema.privacy.person, schema.columns)]
    keys += [(table.person, table.columns) for table in schema.tables.values()]
    return tuple(dict.fromkeys(n for key, columns in keys for n in columns_of(key) if n in columns))


def _is_sample(one: Figure) -> bool:
    """Whether a chart is plain enough to stand at the top, and show what the file is like."""
    table = one.table
    plain = (table.part, table.purpose, table.amount) == (ALL_ROWS, "histogram", ONE)
    return plain and not one.layout and 3 <= table.axes[0].size <= 10


def _merges(held: Contents) -> Iterator[tuple[str, str, list[str]]]:
    """Categories that a method merged: the column, the group's label, and what it stands for."""
    for name, tables in held.released.items():
        layout = held.grids[name]
        for axis in dict.fromkeys(axis for table in tables for axis in table.axes):
            column, prefix = layout.columns[axis.column], f"{name}: " if name else ""
            # A label for a run of numbers, or for up to four categories, says all that it holds.
            for label, bins in zip(axis.labels, axis.groups, strict=True):
                if axis.name == layout.names[axis.column] and column.values and len(bins) > 4:
                    yield prefix + axis.name, label, [column.labels[bin_] for bin_ in bins]
