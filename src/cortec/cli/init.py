"""`cortec init`."""

from typing import Annotated

import typer

from cortec.cli.options import Person, RowLimit, Target, Weight
from cortec.cli.reading import Reading, Related
from cortec.errors import many
from cortec.progress import log


def command(
    data: Annotated[
        str | None, typer.Argument(metavar="DATA", help="A table. --codebook does not need one.")
    ] = None,
    *,
    output: Annotated[
        str,
        typer.Option("-o", "--output", metavar="FILE", help="The schema to write. It must be new."),
    ],
    target: Target = None,
    public: Annotated[
        bool,
        typer.Option("--public", help="The table is not private: read values and edges off it."),
    ] = False,
    epsilon: Annotated[
        float | None,
        typer.Option("--epsilon", help="Spend this much to discover values and edges privately."),
    ] = None,
    delta: Annotated[
        float | None, typer.Option("--delta", help="The delta to spend with it, such as 1e-9.")
    ] = None,
    person: Person = None,
    max_rows_per_person: RowLimit = None,
    only: Annotated[
        list[str] | None,
        typer.Option("--only", metavar="COLUMN", help="Draft just this column. May be repeated."),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option(
            "--name", metavar="NAME", help="The schema's name and ledger account. Default: DATA's."
        ),
    ] = None,
    codebook: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="DDI, Frictionless, REDCap, NIST, SPSS, Stata or SAS."),
    ] = None,
    weight: Weight = None,
    related: Related = None,
    source: Reading,
) -> None:
    """Draft a schema.

    By default it is a skeleton from the header alone, to complete from a codebook. With --public,
    types, values and edges are read off a public or stand-in table, or a folder of related ones.
    With --epsilon and --delta, they are discovered privately, and the ledger is charged. With
    --codebook, they come from public metadata. The labels of a Stata or SPSS file that has rows are
    not public.

    \b
    Example:
      cortec init demo/clinic.csv --public -o schema.toml
    """
    from cortec.api.init import init
    from cortec.schema.model import written_names
    from cortec.schema.views import tables_of
    from cortec.tables.read.header import listed

    draft = init(
        None if data is None else source(data),
        target=target,
        public=public,
        epsilon=epsilon,
        delta=delta,
        person=person,
        max_rows_per_person=max_rows_per_person,
        only=only or None,
        name=name,
        output=output,
        codebook=None if codebook is None else source(codebook),
        weight=weight,
        related=source.related(related),
    )
    if draft.left_out:
        log.info(f"Left out, each with a comment that says why: {listed(draft.left_out)}.")
    if draft.schema is None:
        print(f"Wrote {output}. Complete it from a codebook, then try it with `cortec check`.")
    else:
        tables = tables_of(draft.schema).values()
        count = many(sum(len(written_names(table.schema)) for table in tables), "column")
        among = f" in {len(tables)} tables" if len(tables) > 1 else ""
        print(f"Wrote {output}, with {count}{among}. Read it before you use it.")
