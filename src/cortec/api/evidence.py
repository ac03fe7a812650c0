"""Reading the three sources that `evaluate` and `attack` compare."""

from cortec.api.inputs import as_tables
from cortec.assess.related import Linked, RelatedScores, profile_schema, related_scores
from cortec.assess.tables import Tables, read_tables
from cortec.schema.model import Schema
from cortec.schema.views import views
from cortec.tables.read import related


def read_sources(
    sources: tuple[related.Tables, ...], schema: Schema, *, person: bool
) -> tuple[Tables, tuple[RelatedScores, ...]]:
    """`sources` are the synthetic, training and test rows. Related tables give a row a person."""
    found = [as_tables(source, None, schema) for source in sources]
    if not schema.tables:
        rows, train, test = (own for own in found if not isinstance(own, dict))
        return read_tables(rows, train, test, schema, person=person), ()
    parts = views(schema)
    linked, flat = (
        [Linked(own, parts) for own in found if isinstance(own, dict)],
        profile_schema(parts),
    )
    rows, train, test = (own.profiles(flat) for own in linked)
    return read_tables(rows, train, test, flat, person=True), related_scores(parts, *linked)
