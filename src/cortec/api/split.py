"""Splitting a table into rows to release from and rows to test on."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, overload

from cortec.api.inputs import SchemaLike, as_schema, as_tables
from cortec.assess.parts import Part, split_table
from cortec.curator.count.sides import Sides
from cortec.errors import CortecError
from cortec.files import Drafts, PathLike, check_distinct
from cortec.schema.model import Schema
from cortec.schema.views import tables_of, views
from cortec.tables.read.related import Related, Tables, as_headed
from cortec.tables.read.source import Data, as_source
from cortec.tables.write.rows import check_output

if TYPE_CHECKING:
    import pandas


class Split(NamedTuple):
    """Real rows, as confidential as the table that they came from."""

    train: "pandas.DataFrame"
    test: "pandas.DataFrame"


class RelatedSplit(NamedTuple):
    train: "dict[str, pandas.DataFrame]"
    test: "dict[str, pandas.DataFrame]"


@overload
def split(
    data: Data,
    schema: SchemaLike,
    *,
    test: float = 0.2,
    seed: int = 0,
    output: PathLike | None = None,
) -> Split: ...


@overload
def split(
    data: Tables,
    schema: SchemaLike,
    *,
    test: float = 0.2,
    seed: int = 0,
    output: PathLike | None = None,
    related: Mapping[str, Data],
) -> RelatedSplit: ...


def split(
    data: Tables,
    schema: SchemaLike,
    *,
    test: float = 0.2,
    seed: int = 0,
    output: PathLike | None = None,
    related: Related = None,
) -> Split | RelatedSplit:
    """Split a table at random, keeping each person's rows together. This spends no budget.

    A person's side depends on their identifier and the seed alone, so the shares are approximate.
    Both parts hold the schema's columns, then the column that names people. Numbers and dates are
    the real ones, and categories are spelt as the schema declares them.

    Args:
        data: A path, a `Source`, or a pandas, Polars or Arrow frame.
        schema: A schema or a release, or the path of one.
        test: The chance that a person, or a row if the schema names no person, is set aside.
        seed: The same seed and table give the same split.
        output: A folder in which to write train.csv and test.csv as well.
        related: The tables beneath the people. Each part is then a mapping of frames, and is
            written as a folder, train or test.
    """
    train, aside = {}, {}
    for name, both in each_table(data, related, as_schema(schema), test, seed, output):
        train[name], aside[name] = (part.frame() for part in both)
    return RelatedSplit(train, aside) if len(train) > 1 else Split(*train.values(), *aside.values())


def each_table(
    data: Tables, related: Related, schema: Schema, test: float, seed: int, output: PathLike | None
) -> Iterator[tuple[str, tuple[Part, Part]]]:
    """The work of `split`, short of making frames. A person has the same side in every table."""
    if not 0 < test < 1:
        raise CortecError(f"--test is a share between 0 and 1, such as 0.2, not {test}.")
    given = as_tables(data, related, schema)
    sources = given if isinstance(given, dict) else {schema.name: given}
    parts = as_headed(views(schema), sources) if schema.tables else None
    tables, sides = parts.tables if parts else tables_of(schema), Sides(parts, test, seed)
    # A new train file beside an old test file would have people in both.
    with Drafts() as drafts:
        for name, table in tables.items():
            files = [
                f"{side}/{name}.csv" if schema.tables else f"{side}.csv" for side in Split._fields
            ]
            paths = [] if output is None else _files(Path(output), files, sources.values())
            with split_table(as_source(sources[name]), table, sides) as both:
                for path, part in zip(paths, both, strict=False):
                    part.write(path, drafts)
                yield name, both


def _files(folder: Path, names: list[str], tables: Iterable[Data]) -> list[Path]:
    inputs = [as_source(table).data for table in tables]
    for data in inputs:
        is_folder = isinstance(data, str | os.PathLike) and os.path.isdir(data)
        if is_folder and folder.resolve().is_relative_to(Path(str(data)).resolve()):
            raise CortecError(
                f"{folder} is in the folder that holds the table, where the parts would later be "
                "read as more of its rows. Choose a folder outside it."
            )
    files = [folder / name for name in names]
    for file in files:
        check_distinct(file, *inputs)
        check_output(file)
    return files
