"""Choosing the engine that counts a table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager

from cortec.curator.count.counter import Counter, Reading
from cortec.curator.count.joined import open_joined
from cortec.curator.count.left_out import report_joining, report_left_out
from cortec.curator.count.local import open_local
from cortec.errors import CortecError, quoted
from cortec.schema.model import Schema
from cortec.schema.views import Views
from cortec.tables.read.related import as_headed
from cortec.tables.read.source import Data, Source, as_source, is_spark_frame

__all__ = ["Counter", "open_counter", "open_reading", "open_related"]


@contextmanager
def open_counter(
    data: Data, schema: Schema, *, engine: str = "local", master: str | None = None
) -> Iterator[Counter]:
    """Validate the whole table and apply the limit on rows per person, and only then yield."""
    with open_reading(data, schema, engine=engine, master=master) as reading:
        yield reading.counter


@contextmanager
def open_reading(
    data: Data, schema: Schema, *, engine: str = "local", master: str | None = None
) -> Iterator[Reading]:
    if _on_spark([source := as_source(data)], engine, master):
        from cortec.curator.count.spark import open_spark

        opening = open_spark(source, schema, master)
    else:
        opening = open_local(source, schema)
    with opening as reading:
        report_left_out(reading, schema)
        yield reading


@contextmanager
def open_related(
    tables: Mapping[str, Data], views: Views, *, engine: str = "local", master: str | None = None
) -> Iterator[dict[str, Reading]]:
    """A reading for each view of related tables, the people's first."""
    sources = {name: as_source(data) for name, data in tables.items()}
    views = as_headed(views, sources)
    if _on_spark(sources.values(), engine, master):
        from cortec.curator.count.spark import open_spark_joined

        opening = open_spark_joined(sources, views, master)
    else:
        opening = open_joined(sources, views)
    with opening as readings:
        report_joining(readings, views)
        yield readings


def _on_spark(sources: Iterable[Source], engine: str, master: str | None) -> bool:
    if engine not in ("local", "spark"):
        raise CortecError(f"There is no engine {quoted(engine)}. Choose local or spark.")
    if engine == "spark" or any(map(is_spark_frame, sources)):
        return True
    if master is not None:
        raise CortecError("--master names a Spark cluster. Add --engine spark, or leave it out.")
    return False
