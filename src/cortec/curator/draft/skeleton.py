"""A schema to complete by hand, from the names of the columns and nothing else."""

from collections.abc import Iterable
from contextlib import ExitStack

from cortec.curator.draft.document import NO_ORDER, heading, opening, privacy
from cortec.curator.draft.request import Request, choose_columns, spelling_in
from cortec.schema.document import joined, key, string

_GUIDE = """\
# A schema to complete. It was drafted from the table's header alone, and nothing was spent.
#
# Fill it in from a codebook, a form or common knowledge, never by looking at the private rows:
# the schema is published with each release, so a value or a maximum copied from them leaks.
# Delete every column that should not be released, such as names, identifiers and free text.
# Give each of the others a type, such as these:
#
#   type = "category"
#   values = ["north", "south", "elsewhere"]
#   other = "elsewhere"              # optional: takes every value that is not listed
#
#   type = "integer"
#   edges = [0, 1, 18, 40, 65, 100]  # bins 0, 1-17, 18-39, 40-64 and 65-100; aim for 6 to 10
#
#   type = "real"
#   edges = [10, 18.5, 25, 30, 60]   # values beyond the ends are counted in the end bins
#   decimals = 1
#
#   type = "date"
#   edges = [2020-01-01, 2021-01-01, 2021-12-31]
#   format = "%d/%m/%Y"              # needed where day and month could be confused
#
# Any of them may also have:
#
#   nullable = true                  # cells may be empty
#   missing = ["NA", "?"]            # other spellings of an empty cell
#
# Then try it with `cortec check DATA --schema THIS_FILE`, which spends nothing."""


def skeleton(request: Request, stack: ExitStack) -> str:
    choice = request.choose(request.open(request.data, stack))
    subject, limit = request.subject(choice).weighted(choice.weight), request.limit
    blocks = [[_GUIDE], opening(subject.name, subject.target, None), privacy(subject)]
    if subject.weight:
        blocks.append([*subject.weight])
    blocks += _open_blocks(choice.columns, "columns")
    for name, data in request.related.items():
        columns, path = choose_columns(request.open(data, stack)).columns, f"tables.{key(name)}"
        person = spelling_in(columns, choice.person or "")
        lines = [
            f"[{path}]",
            f"person = {string(person or '')}  # holds the people's key",
            f"max_rows_per_person = {limit}" if limit else "# max_rows_per_person = 10  # required",
            NO_ORDER,
        ]
        blocks += [lines, *_open_blocks((c for c in columns if c != person), f"{path}.columns")]
    return joined(blocks)


def _open_blocks(names: Iterable[str], section: str) -> list[list[str]]:
    return [
        [
            heading(name, section),
            'type = ""  # "category", "integer", "real" or "date"',
            "# values = []  # of a category",
            "# edges = []  # of a number or a date",
        ]
        for name in names
    ]
