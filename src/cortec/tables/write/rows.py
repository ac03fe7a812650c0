"""Writing rows as CSV, Parquet or Excel."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import nullcontext
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cortec.errors import CortecError
from cortec.files import Drafts, PathLike, check_writable
from cortec.tables.arrays import from_numpy, from_texts, holds_byte, matches, text_scalar, to_numpy
from cortec.tables.cells import as_text
from cortec.tables.formulas import NUMERAL, RISKY, defused

if TYPE_CHECKING:
    import pandas

_Writer = Callable[[Path, pa.Schema, Iterator[pa.RecordBatch]], None]


def as_frame(batches: Iterable[pa.RecordBatch]) -> "pandas.DataFrame":
    """Categories become categoricals, and integers and booleans keep their type among gaps."""
    import pandas

    table = pa.Table.from_batches(list(batches))
    frame: pandas.DataFrame = table.to_pandas(date_as_object=False)
    gapped: dict[pa.DataType, Any] = {
        pa.int64(): pandas.Int64Dtype(),
        pa.bool_(): pandas.BooleanDtype(),
    }
    for name, cells in zip(table.column_names, table.columns, strict=True):
        if cells.null_count and cells.type in gapped:
            frame[name] = gapped[cells.type].__from_arrow__(cells)
    return frame


def check_output(path: PathLike, rows: int | None = None) -> None:
    """Refuse now what `write_rows` would refuse after the work."""
    if _writer(path) is _write_excel and rows is not None:
        from cortec.tables.write.workbook import check_length

        check_length(rows)
    check_writable(path)


def write_rows(
    path: PathLike, batches: Iterable[pa.RecordBatch], among: Drafts | None = None
) -> None:
    """Write at least one batch, in the format that the suffix names: whole, or not at all.

    With `among`, the file takes its name only together with those others.
    """
    write = _writer(path)
    stream = iter(batches)
    first = next(stream)
    with nullcontext(among) if among else Drafts() as drafts, drafts.of(path) as draft:
        write(draft, first.schema, chain([first], stream))


def _writer(path: PathLike) -> _Writer:
    writers: dict[str, _Writer] = {
        ".csv": _write_csv,
        ".csv.gz": partial(_write_csv, compression="gzip"),
        ".parquet": _write_parquet,
        ".xlsx": _write_excel,
    }
    for suffix, write in writers.items():
        if str(path).lower().endswith(suffix):
            return write
    raise CortecError(
        f"Cannot tell what format to write {path} in. End its name in .csv, .csv.gz, .parquet "
        "or .xlsx."
    )


def _write_parquet(path: Path, layout: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    import pyarrow.parquet as pq

    categories = [field.name for field in layout if pa.types.is_dictionary(field.type)]
    with (
        pa.OSFile(str(path), "wb") as file,
        pq.ParquetWriter(file, layout, use_dictionary=categories, write_statistics=False) as writer,
    ):
        for batch in batches:
            writer.write_batch(batch)


def _write_csv(
    path: Path, layout: pa.Schema, batches: Iterator[pa.RecordBatch], compression: str | None = None
) -> None:
    comma, newline, nothing = map(text_scalar, (",", "\n", ""))
    with pa.output_stream(str(path), compression=compression) as file:
        file.write(",".join(_csv_cells(from_texts(layout.names)).to_pylist()).encode() + b"\n")
        for whole in batches:
            for start in range(0, whole.num_rows, 2**14):
                cells = [_csv_cells(column) for column in whole.slice(start, 2**14).columns]
                # A row of missing values must not look like an empty row, which is skipped.
                blank = np.logical_and.reduce([to_numpy(pc.is_null(c)) for c in cells])
                if blank.any():
                    cells[0] = pc.if_else(from_numpy(blank), text_scalar('""'), cells[0])
                lines = pc.binary_join_element_wise(*cells, comma, null_handling="replace")
                lines = pc.binary_join_element_wise(lines, nothing, newline)
                file.write(lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()])


def _csv_cells(cells: pa.Array) -> pa.Array:
    """Cells as they stand in a CSV file: quoted only where they must be, and never a formula."""
    if pa.types.is_dictionary(cells.type):
        return _csv_cells(cells.dictionary).take(cells.indices)
    if pa.types.is_duration(cells.type):
        return pc.if_else(cells.is_valid(), as_text(cells), pa.nulls(len(cells), pa.string()))
    texts = cells.cast(pa.string())
    if pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type):
        return texts
    risky = matches(texts, RISKY) & ~matches(texts, NUMERAL)
    if risky.any():
        taken = set(texts.filter(from_numpy(matches(texts, "^'"))).to_pylist())
        safe = [defused(text, taken) for text in texts.filter(from_numpy(risky)).to_pylist()]
        texts = pc.replace_with_mask(texts, from_numpy(risky), from_texts(safe))
    if holds_byte(texts, b',;\t"\r\n'):
        enclosed = pc.replace_substring_regex(
            pc.replace_substring(texts, '"', '""'), r"(?s)^.+$", r'"\0"'
        )
        texts = pc.if_else(from_numpy(matches(texts, r'[,;\t"\r\n]')), enclosed, texts)
    return texts


def _write_excel(path: Path, layout: pa.Schema, batches: Iterator[pa.RecordBatch]) -> None:
    from cortec.tables.write.workbook import write_workbook

    write_workbook(path, layout, batches)
