"""Reading the three sources that `evaluate` and `attack` compare."""

from collections.abc import Iterator

from cortec.api.inputs import as_tables
from cortec.assess.analyses import AnalysisScore, analysis_scores
from cortec.assess.linked import Linked, profile_schema
from cortec.assess.related import RelatedScores, related_analyses, related_scores
from cortec.assess.tables import Tables, read_tables
from cortec.schema.model import Schema
from cortec.schema.views import views
from cortec.tables.read import related


def read_sources(
    sources: tuple[related.Tables, ...], schema: Schema, *, person: bool
) -> tuple[Tables, tuple[RelatedScores, ...], Iterator[AnalysisScore]]:
    """`sources` are the synthetic, training and test rows. Related tables give a row a person.

    The named analyses are fitted only if their scores are read.
    """
    found = [as_tables(source, None, schema) for source in sources]
    if not schema.tables:
        rows, train, test = (own for own in found if not isinstance(own, dict))
        read = read_tables(rows, train, test, schema, person=person)
        return read, (), analysis_scores(schema.name, read.layout, read.train, read.synthetic)
    parts = views(schema)
    flat, linked = profile_schema(parts), [Linked(t, parts) for t in found if isinstance(t, dict)]
    rows, train, test = (own.profiles(flat) for own in linked)
    read = read_tables(rows, train, test, flat, person=True)
    return read, related_scores(parts, *linked), related_analyses(parts, *linked[:2])
