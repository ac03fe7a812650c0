"""Arguments and options that several commands share. An option is named after its parameter."""

from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

from cortec.limits import FLOOR


def option(metavar: str, help: str, *flags: str) -> Any:
    return typer.Option(*flags, metavar=metavar, help=help)


def flag(name: str, help: str) -> Any:
    """An option that takes no value, and has no --no-... twin."""
    return typer.Option(name, help=help)


def output_option(metavar: str, help: str) -> Any:
    return option(metavar, help, "-o", "--output")


ReleaseFile = Annotated[Path, typer.Argument(metavar="RELEASE", help="A release file.")]
SchemaFile = Annotated[Path, option("FILE", "A schema, or a release that holds one.")]
Folder = Annotated[Path, output_option("DIR", "The folder to write.")]
Json = Annotated[bool, flag("--json", "Print the result as JSON.")]
Level = Annotated[float, typer.Option(help="The confidence level of the intervals.")]
Draw = Annotated[
    int | None, typer.Option("-n", help="How many rows to draw.  [default: the noisy total]")
]
Seed = Annotated[
    int | None, typer.Option(min=0, help="Makes the result repeatable. It never reaches the noise.")
]

# What a schema would say, for the commands that draft one.
Target = Annotated[str | None, option("COLUMN", "The column that analysts will predict.")]
Person = Annotated[str | None, option("COLUMN", "The column that identifies people.")]
RowLimit = Annotated[int | None, option("K", "The rows that count for each.")]
Weight = Annotated[str | None, option("COLUMN", "The column of a survey's weights.")]

# Where a table is counted.
Engine = Annotated[
    Literal["local", "spark"],
    typer.Option(help="Count on this machine (local) or on a cluster (spark)."),
]
Master = Annotated[str | None, option("URL", "The Spark master, such as spark://host:7077.")]

SampleSeed = Annotated[
    int, typer.Option(min=0, help="Chooses the samples. One seed gives one result.")
]

# How a budget is spent.
Epsilon = Annotated[float, typer.Option(help="The budget to spend, for each person.")]
Delta = Annotated[
    float, typer.Option(help="Accept this delta, such as 1e-9, and use Gaussian noise (zCDP).")
]
Method = Annotated[
    Literal["linked", "paper"],
    typer.Option(help="linked keeps pairs of columns; paper is the published method."),
]


class Compared(NamedTuple):
    """The tables that `evaluate` and `attack` compare."""

    rows: Annotated[str, typer.Argument(metavar="ROWS", help="Synthetic rows, from any generator.")]
    train: Annotated[str, option("TABLE", "The real rows that ROWS were made from.")]
    test: Annotated[str, option("TABLE", "Real rows that the generator never saw.")]
    schema: SchemaFile


class Spending(NamedTuple):
    """The settings that `release` and `run` pass on as they are."""

    delta: Delta = 0.0
    method: Method = "linked"
    floor: Annotated[
        int, typer.Option(help="The fewest rows, after noise, in a cohort or a cell.")
    ] = FLOOR
    alpha: Annotated[
        float | None,
        typer.Option(help="Method paper: the share of the outcome rates.  [default: 0.2]"),
    ] = None
    gamma: Annotated[
        float | None,
        typer.Option(help="Method paper: the share of the cohort sizes.  [default: 0.02]"),
    ] = None
