"""A schema to complete by hand, from the names of the columns and nothing else."""

from collections.abc import Sequence

from cortec.curator.draft.document import Subject, heading, opening, privacy
from cortec.schema.document import joined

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


def skeleton(subject: Subject, names: Sequence[str]) -> str:
    blocks = [[_GUIDE], opening(subject.name, subject.target, None), privacy(subject)]
    return joined([*blocks, *([subject.weight] if subject.weight else []), *open_blocks(names)])


def open_blocks(names: Sequence[str], path: str = "") -> list[list[str]]:
    blocks = []
    for name in names:
        blocks.append(
            [
                heading(name, f"{path}columns"),
                'type = ""  # "category", "integer", "real" or "date"',
                "# values = []  # of a category",
                "# edges = []  # of a number or a date",
            ]
        )
    return blocks
