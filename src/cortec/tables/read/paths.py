"""Opening a file by its suffix, and a folder or a glob of files as one table."""

import glob
import os
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from urllib.parse import unquote

import pyarrow as pa

from cortec.errors import CortecError
from cortec.progress import log
from cortec.schema.keys import columns_of
from cortec.schema.model import Schema
from cortec.tables.arrays import text_scalar
from cortec.tables.cells import folded
from cortec.tables.read.header import listed, locate
from cortec.tables.read.raw import Numbered, Piece, RawTable, pieces
from cortec.tables.read.source import Source

# Spark leaves _SUCCESS and .crc files beside its output, and Excel leaves ~$ lock files.
_HIDDEN = (".", "_", "~$")
_COMPRESSED = (".gz", ".bz2", ".zst")
# The module that reads each kind of file. A file with any other suffix is taken for text.
_READERS = {
    **dict.fromkeys((".csv", ".tsv"), "delimited"),
    **dict.fromkeys((".parquet", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"), "excel"),
    **dict.fromkeys((".xpt", ".sas7bdat", ".dta", ".sav", ".zsav"), "statistical"),
}
_OTHER_FORMATS = (
    *(".zip", ".7z", ".xz", ".tar", ".json", ".jsonl", ".pdf", ".docx"),
    *(".feather", ".arrow", ".rds", ".rdata", ".por", ".db", ".sqlite", ".duckdb"),
)


def open_path(path: str, source: Source, schema: Schema | None) -> RawTable:
    files = files_of(path)
    if files == [path]:
        return _open_file(path, source, schema)
    return _Files(path, files, source, schema)


def files_of(path: str) -> list[str]:
    """The files that a path stands for, in a fixed order."""
    if os.path.isdir(path):
        return _in_folder(path)
    if os.path.exists(path):
        if not os.path.isfile(path):
            raise CortecError(f"{path} is a pipe or a device. Save the table to a file first.")
        return [path]
    found = sorted(filter(os.path.isfile, glob.glob(os.path.expanduser(path), recursive=True)))
    if not found:
        cause = "no file matches it" if glob.has_magic(path) else "there is no such file"
        raise CortecError(f"Cannot read the table {path}: {cause}. Check the path.")
    return _once_each(found)


def is_table(path: Path) -> bool:
    return path.is_file() and _suffix(path.name) in _READERS and not path.name.startswith(_HIDDEN)


def _in_folder(folder: str) -> list[str]:
    def refuse(error: OSError) -> None:
        raise CortecError(f"Cannot read the folder {error.filename}: {error.strerror}.")

    files = []
    for parent, folders, names in os.walk(folder, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(_HIDDEN)]
        files += [os.path.join(parent, name) for name in names if not name.startswith(_HIDDEN)]
    tables = sorted(file for file in files if _suffix(file) in _READERS)
    if not tables:
        raise CortecError(
            f"The folder {folder} holds no CSV or Parquet files. Name a file, or a pattern such "
            f'as "{os.path.join(folder, "*.txt")}".'
        )
    if len({_READERS[_suffix(file)] for file in tables}) > 1:
        pattern = os.path.join(folder, "*" + "".join(Path(tables[0]).suffixes[-2:]))
        raise CortecError(
            f"The folder {folder} holds tables of several formats, which may be copies of each "
            f'other. Choose with a pattern such as "{pattern}".'
        )
    if others := sorted(set(files) - set(tables)):
        log.warning(f"Not read, as their names are not those of tables: {listed(others)}.")
    return _once_each(tables)


def _once_each(files: list[str]) -> list[str]:
    """A link to a file beside it would count the same people twice."""
    return sorted({os.path.realpath(file): file for file in reversed(files)}.values())


def _suffix(path: str) -> str:
    name = Path(path.lower())
    return Path(name.stem).suffix if name.suffix in _COMPRESSED else name.suffix


def _open_file(path: str, source: Source, schema: Schema | None) -> RawTable:
    try:
        with open(path, "rb") as file:
            if not file.read(1):
                raise CortecError(f"{path} is empty. Check that it was saved in full.")
    except OSError as error:
        raise CortecError(f"Cannot read the table {path}: {error.strerror}.") from None
    # XML is read only where it is named: in a folder, it describes the tables beside it.
    reader = "fixed" if _suffix(path) == ".xml" else _READERS.get(_suffix(path), "delimited")
    if reader != "delimited" and path.lower().endswith(_COMPRESSED):
        raise CortecError(f"{path} is compressed, which only a text file may be. Unpack it first.")
    if _suffix(path) in _OTHER_FORMATS:
        raise CortecError(
            f"Cannot read {path}: {_suffix(path)} files are not supported. Unpack it, or save the "
            "table as CSV, Parquet or Excel."
        )
    if source.sheet is not None and reader != "excel":
        raise CortecError(f"{path} is not a workbook, so it has no sheets. Leave out --sheet.")
    table: RawTable = import_module(f"cortec.tables.read.{reader}").Table(path, source, schema)
    return table


class _Files(Numbered):
    """Files with the same columns, in any order. One is open at a time."""

    def __init__(self, name: str, files: list[str], source: Source, schema: Schema | None) -> None:
        self.name = name
        self._files = files
        self._source = source
        self._schema = schema
        self.header = [*self._open(files[0]).header]
        self.header += [key for key in self._partition(files[0]) if key not in self.header]

    def _open(self, file: str) -> RawTable:
        schema, keys = self._schema, set(map(folded, self._partition(file)))
        if schema and keys and self._source.header:
            # A header need not name these, so a row that does must not be taken for it.
            columns = {n: column for n, column in schema.columns.items() if folded(n) not in keys}
            person = tuple(n for n in columns_of(schema.privacy.person) if folded(n) not in keys)
            privacy = schema.privacy.model_copy(update={"person": person or None})
            schema = schema.model_copy(update={"columns": columns, "privacy": privacy})
        return _open_file(file, self._source, schema)

    def _partition(self, file: str) -> dict[str, str]:
        """The columns that Spark and Hive keep in the names of folders, such as year=2020."""
        folders = [part for part in Path(file).parent.parts if "=" in part]
        pairs = (map(unquote, folder.split("=", 1)) for folder in folders)
        return {key: value.replace("__HIVE_DEFAULT_PARTITION__", "") for key, value in pairs}

    def pieces(self, columns: Sequence[str]) -> Iterator[Piece]:
        for file in self._files:
            table = self._open(file)
            fixed = {k: v for k, v in self._partition(file).items() if k not in table.header}
            names = locate([*table.header, *fixed], columns, file)
            stored = [name for name in names if name not in fixed] or [table.header[0]]
            for piece in pieces(table, stored):
                cells = dict(zip(stored, piece.batch.columns, strict=True))
                for key, value in fixed.items():
                    cells[key] = pa.repeat(text_scalar(value), piece.batch.num_rows)
                batch = pa.RecordBatch.from_arrays([cells[name] for name in names], list(columns))
                yield replace(piece, batch=batch, file=file)
