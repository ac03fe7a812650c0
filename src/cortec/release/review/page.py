"""Putting the review page together. It reads the release and nothing else."""

from collections import defaultdict
from dataclasses import dataclass

from cortec.pages.render import render
from cortec.release.contents import ALL_ROWS, Contents, NoisyTable, Part
from cortec.release.derived import SUPPRESSED_SHARE, noisy_total
from cortec.release.guarantee import row_limit
from cortec.release.mechanism import Choice
from cortec.release.model import Release, contents
from cortec.release.review import floor, spending
from cortec.release.review.figures import Figure, figure
from cortec.release.review.kept_map import kept_map
from cortec.release.review.outcomes import outcomes
from cortec.release.verify import check_release
from cortec.release.warning import drowning, row_estimate
from cortec.schema.after import counted_as

_SECTIONS = {
    "histogram": "columns",
    "balance": "columns",
    "detail": "columns",
    "link": "links",
    "crossing": "links",
    "level": "levels",
    "level_sizes": "levels",
    "level_positives": "levels",
}


@dataclass(frozen=True)
class _Gallery:
    """The tables of one section, or of one cohort with its noisy size."""

    section: str
    figures: list[Figure]
    cohort: str = ""
    rows: float = 0.0


@dataclass(frozen=True)
class _View:
    """A band, or values that a method merged: each label with what it stands for."""

    name: str
    column: str
    groups: list[tuple[str, list[str]]]


def review_page(release: Release) -> str:
    held = contents(release)
    guarantee = release.guarantee
    checked = check_release(release)
    paper = release.method == "paper"
    rows, variance = row_estimate(held)
    galleries = _galleries(held)
    figures = [one for gallery in galleries for one in gallery.figures]
    return render(
        "cortec.release.review",
        "review.html",
        schema=release.table_schema,
        guarantee=guarantee,
        row_limit=row_limit(release.table_schema),
        paper=paper,
        held=held,
        checked=checked,
        drowning=drowning(release),
        rows=rows,
        rows_deviation=variance**0.5,
        count_of_counts=sum(table.counts.size for table in held.every_table),
        best_guess=spending.best_guess(guarantee),
        guess_chart=spending.guess_chart(guarantee),
        purposes=spending.PURPOSES,
        spent=spending.items(release),
        choices=[one for one in release.mechanisms if isinstance(one, Choice)],
        # A file that fails the check may lack the tables that rates are derived from.
        outcomes=outcomes(release) if checked.valid else [],
        galleries=galleries,
        sample=next((one for one in figures if _is_sample(one)), None),
        any_maps=any(one.layout for one in figures),
        small_cells=floor.small_cells(held),
        pooled=floor.pooled_cohorts(held),
        suppressions=floor.suppressions(held) if paper else [],
        suppressed_share=SUPPRESSED_SHARE,
        views=_views(held),
        kept_map=kept_map(held),
        counted_as=counted_as,
    )


def _galleries(held: Contents) -> list[_Gallery]:
    shared: defaultdict[str, list[NoisyTable]] = defaultdict(list)
    own: defaultdict[Part, list[NoisyTable]] = defaultdict(list)
    for table in held.every_table:
        if table.part == ALL_ROWS:
            shared[_SECTIONS.get(table.purpose, "planning")].append(table)
        else:
            own[table.part].append(table)

    def drawn(tables: list[NoisyTable]) -> list[Figure]:
        return [figure(table, held.layout.target) for table in tables]

    gates = [table for table in shared["planning"] if table.purpose == "gate"]
    galleries = [
        *(_Gallery(name, drawn(shared[name])) for name in ("columns", "links")),
        *(
            _Gallery("cohort", drawn(tables), part.name, noisy_total([*gates, *tables], part)[0])
            for part, tables in own.items()
        ),
        *(_Gallery(name, drawn(shared[name])) for name in ("levels", "planning")),
    ]
    return [gallery for gallery in galleries if gallery.figures]


def _is_sample(one: Figure) -> bool:
    """Whether a chart is plain enough to stand at the top, and show what the file is like."""
    everyone = one.table.part == ALL_ROWS and one.table.purpose in ("histogram", "ranking")
    return everyone and not one.layout and 3 <= len(one.numbers.rows) <= 10


def _views(held: Contents) -> list[_View]:
    layout = held.layout
    bands = [axis for axis in layout.named.values() if axis.name != layout.names[axis.column]]
    # A label for a run of numbers, or for up to four categories, says all that it holds.
    merged = [
        axis
        for axis in dict.fromkeys(
            axis for table in (*held.tables, *held.sharp) for axis in table.axes
        )
        if axis.name == layout.names[axis.column]
        and layout.columns[axis.column].values
        and max(map(len, axis.groups)) > 4
    ]
    views = []
    for axis in (*bands, *merged):
        column = layout.columns[axis.column]
        groups = [
            (label, [column.range_label(bins[0], bins[-1])])
            if bins[-1] < len(column.spans)
            else (label, [column.labels[bin_] for bin_ in bins])
            for label, bins in zip(axis.labels, axis.groups, strict=True)
        ]
        told = [(label, members) for label, members in groups if members != [label]]
        views.append(_View(axis.name, layout.names[axis.column], told))
    return views
