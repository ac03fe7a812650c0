"""`cortec.evaluate`."""

from dataclasses import replace

from cortec.api.evidence import read_sources
from cortec.api.inputs import SchemaLike, as_schema, as_schema_or_release
from cortec.api.known import data_of
from cortec.assess.attacks import claim_of, run_attacks
from cortec.assess.conditional import families
from cortec.assess.evaluation import Evaluation, run_evaluation
from cortec.assess.report import report_page
from cortec.assess.sampling import check_seed
from cortec.files import PathLike, check_distinct, check_writable, write_text
from cortec.progress import step
from cortec.release.model import Release, contents
from cortec.tables.read.related import Tables


def evaluate(
    rows: Tables,
    *,
    train: Tables,
    test: Tables,
    schema: SchemaLike,
    output: PathLike | None = None,
    seed: int = 0,
) -> Evaluation:
    """Score synthetic rows from any generator, beside a real sample and a shuffled control.

    `train` is the table that the rows were made from, and `test` is held out from it. With
    `output`, the attacks run too and an HTML report is written there. This spends nothing, but
    reads real rows without noise: keep the result in-house.

    Related tables are each a folder or a mapping. The flat scores are then of one row a person.
    """
    check_seed(seed)
    if output is not None:
        check_distinct(output, schema, *data_of(rows, train, test))
        check_writable(output)
    given = as_schema_or_release(schema)
    declared = as_schema(given)
    tables, related, fits = read_sources((rows, train, test), declared, person=output is not None)
    analyses = tuple(fits)
    held = contents(given) if isinstance(given, Release) and not declared.tables else None
    result = run_evaluation(tables, families(tables.schema, held), seed)
    result = replace(result, related=related, analyses=analyses)
    if output is None:
        return result
    attacks = run_attacks(tables, claim_of(given), seed)
    with step("Drawing the report"):
        write_text(output, report_page(tables.by_weight(seed), result, attacks, seed))
    return replace(result, attacks=attacks)
