"""The options that choose where a table is counted."""

from typing import Annotated, Literal

import typer

Engine = Annotated[
    Literal["local", "spark"],
    typer.Option("--engine", help="Count on this machine (local) or on a cluster (spark)."),
]
Master = Annotated[
    str | None,
    typer.Option("--master", metavar="URL", help="The Spark master, such as spark://host:7077."),
]
