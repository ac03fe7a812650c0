"""The options that `release` and `run` share."""

from typing import Annotated, Literal

import typer

Delta = Annotated[
    float,
    typer.Option("--delta", help="Accept this delta, such as 1e-9, and use Gaussian noise (zCDP)."),
]
Method = Annotated[
    Literal["linked", "paper"],
    typer.Option("--method", help="linked keeps pairs of columns; paper is the published method."),
]
Floor = Annotated[
    int, typer.Option("--floor", help="The fewest rows, after noise, in a cohort or a cell.")
]
Alpha = Annotated[
    float | None,
    typer.Option("--alpha", help="Method paper: the share of the outcome rates.  [default: 0.2]"),
]
Gamma = Annotated[
    float | None,
    typer.Option("--gamma", help="Method paper: the share of the cohort sizes.  [default: 0.02]"),
]
Draw = Annotated[
    int | None, typer.Option("-n", help="How many rows to draw.  [default: the noisy total]")
]
