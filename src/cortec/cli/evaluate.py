from typing import Annotated

from cortec.cli.options import Compared, Json, SampleSeed, output_option
from cortec.cli.printing import plain, print_grids, print_json, print_notes
from cortec.cli.reading import Reading
from cortec.progress import log


def command(
    tables: Compared,
    output: Annotated[
        str | None, output_option("FILE", "Attack too, and write an HTML report.")
    ] = None,
    json: Json = False,
    seed: SampleSeed = 0,
    *,
    source: Reading,
) -> None:
    """Score synthetic rows against the real ones.

    Gives the error in columns, pairs, triples and outcome rates, and the AUC of three models
    trained on the rows. Each stands beside a real sample of the same size, and that sample with
    its outcomes shuffled. The schema's named analyses are fitted to both tables. It spends nothing,
    but reads real rows without noise: keep the results in-house. Options for reading apply to
    --train and --test.

    \b
    Example:
      cortec evaluate rows.csv --train train.csv --test test.csv --schema release.json
    """
    from cortec.api.evaluate import evaluate
    from cortec.api.inputs import as_schema
    from cortec.assess import wording
    from cortec.assess.linked import profile_schema
    from cortec.schema.model import layout
    from cortec.schema.views import views

    rows, train, test, schema = tables
    result = evaluate(
        rows, train=source(train), test=source(test), schema=schema, output=output, seed=seed
    )
    log.info(wording.CONFIDENTIAL)
    if json:
        print_json(result)
        return
    print_grids(wording.error_grid(result), wording.student_grid(result))
    declared = as_schema(schema)
    flat = profile_schema(views(declared)) if declared.tables else declared
    for grid in (*wording.related_grids(result), *wording.value_grids(result, layout(flat))):
        print_grids(grid)
    for one in result.analyses:
        print_notes([plain(wording.analysis_title(one)), *[""] * (not one.terms)])
        print_grids(wording.analysis_grid(one))
    print_notes([wording.DISTANCE] * bool(result.analyses) + wording.score_notes(result))
    if result.attacks:
        print_notes(["", wording.verdict_sentence(result.attacks)])
        print(f"Wrote {output}. Open it in a browser.")
