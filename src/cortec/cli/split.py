from pathlib import Path
from typing import Annotated

import typer

from cortec.cli.options import SchemaFile, output_option
from cortec.cli.reading import Reading, Related, Table
from cortec.progress import log


def command(
    data: Table,
    schema: SchemaFile,
    output: Annotated[Path, output_option("DIR", "Where train.csv and test.csv go.")],
    test: Annotated[float, typer.Option(help="The share of people to set aside.")] = 0.2,
    seed: Annotated[int, typer.Option(min=0, help="Picks another split.")] = 0,
    related: Related = None,
    *,
    source: Reading,
) -> None:
    """Split a table by person into train.csv and test.csv. Spends nothing.

    Make the release from train.csv, and judge its synthetic rows against test.csv. A person's side
    depends on that person and the seed alone, so the shares are approximate. Both files hold real
    rows.

    \b
    Example:
      cortec split demo/clinic.csv --schema demo/schema.toml -o parts
    """
    from cortec.api.inputs import as_schema
    from cortec.api.split import each_table

    declared = as_schema(schema)
    # No file has its name until the last table is done.
    done = list(each_table(source(data), source.related(related), declared, test, seed, output))
    for name, both in done:
        for side, part in zip(("train", "test"), both, strict=True):
            file = output / (f"{side}/{name}.csv" if declared.tables else f"{side}.csv")
            print(f"Wrote {file} ({part.chosen.sum():,} of {len(part.chosen):,} rows).")
    log.info("Both files hold real rows, and are as confidential as the table.")
