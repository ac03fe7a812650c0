"""Counting on a Spark cluster. Rows stay there: the driver receives only sums.

The first pass validates and codes the table, limits each person's rows, and caches the codes.
Spark rebuilds a lost part of that cache from the source, which may have changed. So every later
pass digests the rows that it counts, and its counts are used only if the digest is the first's.
"""

import os
import pickle
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from functools import partial, reduce
from typing import TYPE_CHECKING, Any

import numpy as np

from cortec.curator.count import spark_tasks as tasks
from cortec.curator.count.counter import Reading, Summand
from cortec.curator.count.hashing import Digest
from cortec.curator.count.packing import Counts
from cortec.curator.count.people import SHARDS
from cortec.curator.count.spark_session import (
    check_master,
    configured,
    explained,
    open_session,
    without_secrets,
)
from cortec.curator.count.unchanged import files_unchanged
from cortec.errors import CortecError
from cortec.progress import step
from cortec.schema.amount import Amount
from cortec.schema.axis import Axes, cell_count, shape_of
from cortec.schema.model import Schema
from cortec.schema.views import Views
from cortec.tables.read.header import column_names, locate
from cortec.tables.read.paths import files_of
from cortec.tables.read.source import Source

if TYPE_CHECKING:
    from pyspark.sql import DataFrame, SparkSession

_MOST_FILE_TASKS = 2_000  # beyond this, small files share a task and the cost of starting it
# Spark fixes both when it plans a query. With them it sees the cells that one machine would.
_PARQUET_SETTINGS = {
    # A folder named zip=007 holds the text 007.
    "spark.sql.sources.partitionColumnTypeInference.enabled": "false",
    "spark.sql.session.timeZone": "UTC",
}


class SparkCounter:
    def __init__(self, blobs: "DataFrame", notes: tasks.Notes, name: str) -> None:
        self._blobs = blobs
        self._digest = notes.kept
        self._name = name
        self.rows = notes.kept.rows
        self.fingerprint = notes.bins.fingerprint

    def count(self, tables: Sequence[Axes], amounts: Sequence[Amount] = ()) -> list[Counts]:
        if not tables:
            return []
        share = self.rows // self._blobs.sparkSession.sparkContext.defaultParallelism
        task = partial(tasks.count_cells, tables, amounts, share)
        counts = self._summed(task, [*map(cell_count, tables)])
        return [table.reshape(shape_of(axes)) for table, axes in zip(counts, tables, strict=True)]

    def add_up(self, summand: Summand) -> Counts:
        return self._summed(partial(tasks.add_up, summand), [summand.size])[0]

    def _summed(self, task: Callable[..., Any], sizes: Sequence[int]) -> list[Counts]:
        with explained():
            sums = self._blobs.mapInArrow(task, tasks.SUMS)
            cells, totals = sums.groupBy("cell").sum("amount").toArrow().columns
        ends = np.cumsum([tasks.DIGEST_CELLS, *sizes])
        flat = np.zeros(ends[-1], np.int64)
        flat[cells.to_numpy()] = totals.to_numpy()
        digest, *counts = np.split(flat, ends[:-1])
        rows, high, low = digest.tolist()
        if Digest(rows, (high * 2**32 + low) % 2**64) != self._digest:
            raise CortecError(
                f"{self._name} changed between two passes of Spark, so its counts were not used. "
                "Count a copy or a snapshot that holds still."
            )
        return counts


@contextmanager
def open_spark(source: Source, schema: Schema, master: str | None) -> Iterator[Reading]:
    coding = tasks.Coding(schema, replace(source, data=""))
    stages = [partial(tasks.limit_people, schema)] if schema.privacy.person else []
    with _opened([(source, coding)], stages, master) as (reading,):
        yield reading


@contextmanager
def open_spark_joined(
    sources: Mapping[str, Source], views: Views, master: str | None
) -> Iterator[dict[str, Reading]]:
    tables = [
        (sources[name], tasks.Coding(table.schema, replace(sources[name], data=""), (name, views)))
        for name, table in views.tables.items()
    ]
    stages = [tasks.find_people] * bool(views.ownerless) + [tasks.flatten_people]
    with _opened(tables, [partial(stage, views) for stage in stages], master) as readings:
        yield dict(zip(views.tables, readings, strict=True))


@contextmanager
def _opened(
    tables: Sequence[tuple[Source, tasks.Coding]], stages: Sequence[tasks.Stage], master: str | None
) -> Iterator[list[Reading]]:
    """Run the first pass. Each of its `stages` sees whole shards of all the tables together."""
    with ExitStack() as stack:
        with ExitStack() as watching:
            for source, _ in tables:
                watching.enter_context(files_unchanged(source))
            names, parts = zip(*(_coded(*table, master, stack) for table in tables), strict=True)
            with explained(), step(f"Reading {', '.join(names)} on Spark"):
                blobs = reduce(_by_shard, stages, reduce(lambda a, b: a.union(b), parts))
                stack.callback(_forget, blobs.persist())
                found = [tasks.Notes() for _ in tables]
                for row in blobs.where(blobs["shard"] == tasks.NOTES).collect():
                    notes = pickle.loads(row["blob"])
                    found[notes.table].merge(notes)
        readings = []
        for number, (name, notes) in enumerate(zip(names, found, strict=True)):
            if notes.refusal is not None:
                raise CortecError(f"On a Spark worker: {notes.refusal}")
            # Every table but the first lies beneath the people, who may have no rows in it.
            notes.findings.report(name, may_be_empty=number > 0)
            counter = SparkCounter(blobs.where(blobs["shard"] == number), notes, name)
            readings.append(Reading(counter, notes.findings, notes.census))
        yield readings


def _coded(
    source: Source, coding: tasks.Coding, master: str | None, stack: ExitStack
) -> tuple[str, "DataFrame"]:
    """What messages call the table, and its blobs."""
    data: Any = source.data
    if hasattr(data, "sparkSession"):
        check_master(data.sparkSession, master)
        return "the frame", _of_frame(data, coding, "the frame")
    path = os.fspath(data) if isinstance(data, str | os.PathLike) else None
    if path is None or re.match("postgres(ql)?:", path):
        raise CortecError(
            "Spark counts files or a Spark frame. For any other frame, and for a database, "
            "leave out --engine spark."
        )
    if re.match(r"[a-z][a-z0-9+.-]+:/", path):
        name, session = without_secrets(path), stack.enter_context(open_session(master))
        with explained(), configured(session, _PARQUET_SETTINGS):
            return name, _of_frame(_whole_parquet(session, path, name), coding, name)
    files = files_of(path)
    # A worker has a working folder of its own.
    members = [os.path.abspath(file) for file in files]
    if files != [path]:
        members = [tasks.as_member(file) for file in members]
    return path, _of_files(stack.enter_context(open_session(master)), members, coding)


def _whole_parquet(session: "SparkSession", url: str, name: str) -> "DataFrame":
    """Every file under a URL. Left alone, Spark passes over some without a word."""
    frame = session.read.options(ignoreCorruptFiles=False, ignoreMissingFiles=False).parquet(url)
    present = session.read.schema(frame.schema).parquet(url, recursiveFileLookup=True).inputFiles()
    # Spark enters only folders named KEY=VALUE, and then lists the files beside them unread.
    layouts = {tuple(re.findall(r"/([^/=]+)=[^/]*(?=/)", file)) for file in present}
    if len(layouts) > 1 or set(present) - set(frame.inputFiles()):
        raise CortecError(
            f"Spark would skip some of the files in {name}. Put them all in one folder, or all in "
            "folders named KEY=VALUE, or end the URL in a pattern such as /*/*.parquet."
        )
    return frame


def _of_files(session: "SparkSession", files: list[str], coding: tasks.Coding) -> "DataFrame":
    """Workers open files with this package's own readers, so that they see the very same cells."""
    with explained():
        numbers = session.range(0, len(files), 1, min(len(files), _MOST_FILE_TASKS))
        return numbers.mapInArrow(partial(coding.of_files, files), tasks.BLOBS)


def _of_frame(frame: "DataFrame", coding: tasks.Coding, name: str) -> "DataFrame":
    from pyspark.sql.types import TimestampType

    header = column_names(frame.columns, len(frame.columns), coding.settings.columns, None, name)
    places = map(header.index, locate(header, coding.coder().columns, name))
    with explained():
        # Columns go by number, since Spark reads dots and backticks in a name as syntax.
        numbered = frame.toDF(*(f"c{place}" for place in range(len(header))))
        cells = [
            # A moment falls on the day that the session's time zone shows.
            numbered[place].cast("timestamp_ntz")
            if isinstance(numbered.schema[place].dataType, TimestampType)
            else numbered[place]
            for place in places
        ]
        return numbered.select(cells).mapInArrow(coding.of_cells, tasks.BLOBS)


def _by_shard(blobs: "DataFrame", stage: tasks.Stage) -> "DataFrame":
    partitions = min(SHARDS, max(4, 2 * blobs.sparkSession.sparkContext.defaultParallelism))
    together = blobs.repartition(partitions, "shard").sortWithinPartitions("shard")
    return together.mapInArrow(partial(tasks.run_stage, stage), tasks.BLOBS)


def _forget(blobs: "DataFrame") -> None:
    with suppress(CortecError), explained():  # a session that has died holds nothing
        blobs.unpersist()
