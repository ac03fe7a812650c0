"""Delivering the rows of a fitted model, as data frames or as files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from cortec.decode.draw import Draw
from cortec.decode.rows import draw_codes, typed_rows
from cortec.errors import CortecError, quoted
from cortec.files import Drafts, PathLike
from cortec.model.distribution import Distribution
from cortec.model.numeric import Codes
from cortec.progress import step
from cortec.schema.model import Schema
from cortec.tables.write.rows import FORMATS, About, as_frame, write_rows

if TYPE_CHECKING:
    import pandas

Batches = Iterable[pa.RecordBatch]


def table_files(output: PathLike, schema: Schema, format: str | None) -> dict[str, Path]:
    """Each table's file. Related tables fill a folder, and any other is `output` itself."""
    if not schema.tables:
        return {schema.name: Path(output)}
    if (format or "csv") not in FORMATS:
        raise CortecError(f"--format is one of {', '.join(FORMATS)}, not {quoted(format)}.")
    if str(output).lower().endswith(tuple(f".{suffix}" for suffix in FORMATS)):
        raise CortecError("This release gives several tables. Name a folder, and any --format.")
    return {
        name: Path(output) / f"{name}.{format or 'csv'}" for name in (schema.name, *schema.tables)
    }


def drawn_tables(
    draw: Draw, sample: Distribution, rng: np.random.Generator, codes: Iterable[Codes] | None = None
) -> dict[str, Batches]:
    """Each table's batches of rows, drawn lazily. `codes` are rows that another decoder chose.

    `sample` is the model of the whole top table, before any survey weights or `--where`.
    """
    release, schema = draw.release, draw.release.table_schema
    if schema.tables:
        from cortec.decode.related import Related

        return dict(Related(draw, sample, rng).tables())
    # Another decoder's rows are compared with the release when they are chosen.
    draw = replace(draw, checked=codes is None and draw.checked)
    codes = codes or draw_codes(release, draw.model, draw.n, rng, selecting=draw.selecting)
    return {schema.name: typed_rows(draw, codes, rng)}


def delivered(
    tables: dict[str, Batches],
    n: int,
    files: dict[str, Path] | None,
    drafts: Drafts,
    about: Mapping[str, About],
) -> "pandas.DataFrame | dict[str, pandas.DataFrame] | int":
    """Write the tables to `files` and return n. Without files, return them as data frames."""
    frames = {}
    for number, (name, batches) in enumerate(tables.items()):
        counted = _counted(
            batches, f"Drawing {name if len(tables) > 1 else 'rows'}", None if number else n
        )
        if files is None:
            frames[name] = as_frame(counted)
        else:
            write_rows(files[name], counted, drafts, about.get(name))
    if files is not None:
        return n
    return frames if len(frames) > 1 else frames.popitem()[1]


def _counted(batches: Batches, what: str, total: int | None) -> Iterator[pa.RecordBatch]:
    """The same batches, with a progress bar."""
    with step(what, total) as advance:
        for batch in batches:
            yield batch
            advance(batch.num_rows)
