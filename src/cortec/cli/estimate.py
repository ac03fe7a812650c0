"""`cortec estimate`."""

import json
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated, Any

import typer

from cortec.cli.evidence import print_notes, print_table
from cortec.cli.options import Json, ReleaseFile
from cortec.cli.where import Conditions, group
from cortec.errors import quoted

if TYPE_CHECKING:
    from cortec.analyse.answers import Answer
    from cortec.schema.resolve import Layout


def _option(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help)


def command(
    release: ReleaseFile,
    share: Annotated[str | None, _option("COLUMN", "The share of each value or bin.")] = None,
    mean: Annotated[str | None, _option("COLUMN", "The mean of a number.")] = None,
    quantile: Annotated[str | None, _option("COLUMN=Q", "Such as age=0.5, the median.")] = None,
    total: Annotated[str | None, _option("COLUMN", "A sum, or the count of each value.")] = None,
    regress: Annotated[
        str | None, _option("FORMULA", 'Such as "y ~ a + b". Logistic if y has two values.')
    ] = None,
    by: Annotated[
        list[str] | None, _option("COLUMN", "Within each value. It can be repeated.")
    ] = None,
    where: Conditions = None,
    table: Annotated[str | None, _option("NAME", "Of related tables, the one to ask.")] = None,
    as_json: Json = False,
) -> None:
    """Estimates with 95% intervals, from a release alone and at no cost in privacy.

    An interval holds sampling error, the noise, and what the release leaves unknown.

    \b
    Example:
      cortec estimate release.json --mean nights --by ward
      cortec estimate release.json --regress "readmitted ~ age + diabetes"
    """
    from cortec.api.estimate import answers
    from cortec.api.inputs import as_checked_release

    found, layout = answers(
        as_checked_release(release),
        {"share": share, "mean": mean, "quantile": quantile, "total": total, "regress": regress},
        by or (),
        group(where, release),
        table,
    )
    if as_json:
        print(json.dumps({"estimates": [asdict(one) for one in found]}, indent=2))
    else:
        _print(found, layout, share or total or "", percent=share is not None)


def _print(found: list["Answer"], layout: "Layout", subject: str, *, percent: bool) -> None:
    from cortec.pages.render import figure_of

    notes = list(dict.fromkeys(one.note for one in found if one.note))
    lines = [(*found[0].by, "", "Estimate", "95% interval", "")]
    for one in found:
        by = [layout.worded(name, label) for name, label in one.by.items()]
        cells = ["", ""]
        if one.estimate is not None and one.low is not None and one.high is not None:
            width = one.high - one.low
            value, low, high = (
                f"{x:.1%}" if percent else figure_of(x, width)
                for x in (one.estimate, one.low, one.high)
            )
            cells = [value, f"{low} to {high}"]
        mark = f"not measured [{notes.index(one.note) + 1}]" if one.note else ""
        lines.append((*by, layout.worded(subject, one.term), *cells, mark))
    print_table([[quoted(cell, 60)[1:-1] for cell in line] for line in lines], len(found[0].by) + 1)
    print_notes(f"[{n}] {quoted(note, 2_000)[1:-1]}." for n, note in enumerate(notes, 1))
