from typing import Annotated

import typer

from cortec.cli.options import Compared, Json, SampleSeed
from cortec.cli.printing import print_grids, print_json, print_notes
from cortec.cli.reading import Reading
from cortec.progress import log


def command(
    tables: Compared,
    epsilon: Annotated[
        float | None, typer.Option(help="What the rows claim, if --schema is not their release.")
    ] = None,
    json: Json = False,
    seed: SampleSeed = 0,
    *,
    source: Reading,
) -> None:
    """Look for signs of the training rows in synthetic rows.

    Runs four membership attacks, and looks for exact and near copies. Each check must also detect
    training rows passed off as synthetic. Exits with 1 if it finds a leak, or if no check is
    informative. It spends nothing, but reads real rows without noise: keep the results in-house.
    Options for reading apply to --train and --test.

    \b
    Example:
      cortec attack rows.csv --train train.csv --test test.csv --schema release.json
    """
    from cortec.api.attack import attack
    from cortec.assess import wording

    rows, train, test, schema = tables
    result = attack(
        rows, train=source(train), test=source(test), schema=schema, epsilon=epsilon, seed=seed
    )
    log.info(wording.CONFIDENTIAL)
    if json:
        print_json(result)
    else:
        print_grids(wording.membership_grid(result), wording.copying_grid(result))
        print_notes([*wording.attack_notes(result), "", wording.verdict_sentence(result)])
    if result.verdict != "no leak found":
        raise typer.Exit(1)
