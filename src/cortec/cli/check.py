from collections.abc import Iterator
from typing import TYPE_CHECKING

from cortec.cli.options import Engine, Json, Master, SchemaFile
from cortec.cli.printing import plain, print_json
from cortec.cli.reading import Reading, Related, Table
from cortec.progress import log

if TYPE_CHECKING:
    from cortec.api.check import Check
    from cortec.schema.resolve import Layout


def command(
    data: Table,
    schema: SchemaFile,
    json: Json = False,
    engine: Engine = "local",
    master: Master = None,
    related: Related = None,
    *,
    source: Reading,
) -> None:
    """Validate a table and show its exact counts. Spends nothing.

    Lists every way in which the table does not fit the schema. If it fits, shows the rows in
    each bin, the values outside the edges, the rows over the limit for one person, and the rows
    that break each rule. The output is as confidential as the table.

    \b
    Example:
      cortec check demo/clinic.csv --schema demo/schema.toml
    """
    from cortec.api.check import check
    from cortec.api.inputs import as_schema
    from cortec.schema.model import layout
    from cortec.schema.views import views

    declared = as_schema(schema)
    result = check(
        source(data), declared, engine=engine, master=master, related=source.related(related)
    )
    if json:
        print_json(result)
    else:
        print("\n".join(_lines(result, layout(declared))))
        for name, beneath in result.related.items():
            view, parent = views(declared).beneath[name], declared.tables[name].parent
            print(f"\nTable {name}\n", *_lines(beneath, view.layout, parent), sep="\n")
    log.info(
        "No budget was spent. These counts are exact, and as confidential as the table. "
        "A schema whose bins or values are chosen from them is outside the guarantee."
    )


def _lines(result: "Check", layout: "Layout", parent: str | None = None) -> Iterator[str]:
    width = len(f"{result.rows:,}")
    for name, column in result.columns.items():
        outside = f" ({column.clamped:,} outside the edges)" if column.clamped else ""
        yield plain(name) + outside
        for label, count in column.counts.items():
            share, words = count / max(result.rows_counted, 1), layout.worded(name, label)
            yield f"  {count:>{width},}  {share:6.1%}  {plain(words)}"
        yield ""
    yield f"The table fits the schema. Rows: {result.rows:,}."
    if result.people is not None:
        yield (
            f"{f'Rows of {parent}' if parent else 'People'}: {result.people:,}. "
            f"Over the limit on rows: {result.people_over_limit:,}. "
            f"Rows left out: {result.rows - result.rows_counted:,}. "
            f"Rows counted above: {result.rows_counted:,}."
        )
    if result.orphans:
        above = f"in {parent}" if parent else "among the people"
        yield f"Rows whose key is not {above}: {result.orphans:,}."
    if result.conflicts:
        yield f"Keys whose rows disagree: {result.conflicts:,}."
    for choice in result.weights:
        yield f"weight.max = {choice.max:g} would lose {choice.lost:.2%} of the weight."
    for number, rule in enumerate(result.rules, 1):
        columns = ", ".join(map(plain, rule.columns))
        yield f"Rows that break rule {number} ({columns}): {rule.rows:,}."
    for breach in result.broken:
        yield f"Rows that break the {breach.key} of {plain(breach.column)}: {breach.rows:,}."
