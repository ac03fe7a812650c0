"""Choosing the engine that counts a table."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager

from cortec.curator.count.counter import Counter, Joined, Reading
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
    with _open(as_source(data), schema, engine, master) as reading:
        report_left_out(reading, schema)
        yield reading


@contextmanager
def open_related(
    tables: Mapping[str, Data], views: Views, *, engine: str = "local", master: str | None = None
) -> Iterator[Joined]:
    sources = {name: as_source(data) for name, data in tables.items()}
    views = as_headed(views, sources)
    if _on_spark(sources.values(), engine, master):
        from cortec.curator.count.spark import open_spark_joined

        opening = open_spark_joined(sources, views, master)
    else:
        opening = open_joined(sources, views)
    with opening as joined:
        report_joining(joined, views)
        yield joined


def _open(
    source: Source, schema: Schema, engine: str, master: str | None
) -> AbstractContextManager[Reading]:
    if _on_spark([source], engine, master):
        from cortec.curator.count.spark import open_spark

        return open_spark(source, schema, master)
    return open_local(source, schema)


def _on_spark(sources: Iterable[Source], engine: str, master: str | None) -> bool:
    if engine not in ("local", "spark"):
        raise CortecError(f"There is no engine {quoted(engine)}. Choose local or spark.")
    if engine == "spark" or any(map(is_spark_frame, sources)):
        return True
    if master is not None:
        raise CortecError("--master names a Spark cluster. Add --engine spark, or leave it out.")
    return False
