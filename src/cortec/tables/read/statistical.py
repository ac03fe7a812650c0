"""SAS, Stata and SPSS files, with their dates and value labels."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyreadstat
from numpy.typing import NDArray

from cortec.errors import CortecError, quoted
from cortec.schema.edge import DAY
from cortec.schema.keys import columns_of
from cortec.schema.model import Schema, counted
from cortec.tables.arrays import from_numpy, from_texts
from cortec.tables.cells import as_text, distinct, folded
from cortec.tables.numbers import parse_number
from cortec.tables.programs import SPSS, STATA
from cortec.tables.read.header import column_names, places_of
from cortec.tables.read.labels import Labels, check_identifiers, labels_to_read
from cortec.tables.read.raw import batch_rows, sliced
from cortec.tables.read.source import Identified, Source

_FORMATS = {
    ".xpt": ("SAS", pyreadstat.read_xport),
    ".sas7bdat": ("SAS", pyreadstat.read_sas7bdat),
    ".dta": ("Stata", pyreadstat.read_dta),
    ".sav": ("SPSS", pyreadstat.read_sav),
    ".zsav": ("SPSS", pyreadstat.read_sav),
}
# Some formats can only be read from their start, so each read takes several batches' worth.
_BATCHES_A_READ = 2
_XPT_RECORD = 80
# Names are matched whole, up to their width: users' own formats, such as DTHFL, are for codes.
_SAS_MOMENTS = (
    r"(DATETIME|DATEAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|MDYAMPM|NLDATM[A-Z]*"
    r"|([BE]|IS)8601(D[NTXZ]|LX))[\d.]*$"
)
_SAS_DAYS = (
    r"(DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|JULIAN|JULDAY|DAY|DOWNAME"
    r"|MONNAME|MONTH|QTRR?|YEAR|WEEK(DAY|[UVW])|(WEEK|WORD)DAT[EX]|NENGO|MINGUO|NLDATE[A-Z]*"
    r"|EURDF(DD|DE)|([BE]|IS)8601DA)[\d.]*$"
)
# A date is a number that its display format marks out: (format, epoch, seconds in a unit).
_CLOCKS: dict[str, list[tuple[str, str, float]]] = {
    "SAS": [(_SAS_MOMENTS, "1960-01-01", 1), (_SAS_DAYS, "1960-01-01", DAY)],
    "Stata": [(r"%-?t?d", "1960-01-01", DAY), (r"%-?t[cC]", "1960-01-01", 0.001)],
    "SPSS": [(r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", "1582-10-14", 1)],
}
# Formats that show a time of day alone: (format, seconds in a unit).
_TIMES = {
    "SAS": (r"(TIME|TIMEAMPM|TOD|HHMM|([BE]|IS)8601TM)[\d.]*$", 1),
    "Stata": (r"%-?t[cC][Hh][Hh][^CcYyJNnDdo]*$", 0.001),
    "SPSS": (r"TIME", 1),
}
_STATA_MONTHS = {"m": 1, "q": 3, "h": 6}


class Table:
    def __init__(self, path: str, source: Source, schema: Schema | None) -> None:
        self.name = path
        self._source = source
        self._program, self._reader = _FORMATS[Path(path).suffix.lower()]
        self._about = self._read(metadataonly=True)[1]
        # The format has no count of rows, so its reader cannot tell that some are lost.
        if path.lower().endswith(".xpt") and os.path.getsize(path) % _XPT_RECORD:
            raise CortecError(f"{path} is cut off. Copy or export it again.")
        self._stored: list[str] = self._about.column_names
        self._spelling = {own.name: own for own in (STATA, SPSS)}.get(self._program)
        names = self._stored
        if schema and self._spelling:  # a column is found under the name that cortec writes for it
            written = self._spelling.variable_names(schema)
            held = set(map(folded, names))
            meant = {new: old for old, new in written.items() if folded(old) not in held}
            names = [meant.get(name, name) for name in names]
        self.header = column_names(names, len(names), source.columns, schema, path)
        self._declared = {folded(n): c for n, c in counted(schema).items()} if schema else None
        unschemed = source.person if isinstance(source, Identified) else None
        self._keys = set(map(folded, columns_of(schema.privacy.person if schema else unschemed)))

    def batches(self, columns: Sequence[str]) -> Iterator[pa.RecordBatch]:
        stored = [self._stored[i] for i in places_of(self.header, columns)]
        pairs = zip(stored, columns, strict=True)
        special = {own: codes for own, name in pairs if (codes := self._special(own, name))}
        wanted = _BATCHES_A_READ * batch_rows(len(columns))
        for offset in count(0, wanted):
            rows = {"row_offset": offset, "row_limit": wanted}
            values = self._read(usecols=stored, **rows)[0]
            if special:
                marked = self._read(usecols=list(special), user_missing=True, **rows)[0]
                for own, codes in special.items():
                    values[own] = list(map(codes.get, marked[own], values[own]))
            cells = [self._cells(s, n, values.pop(s)) for s, n in zip(stored, columns, strict=True)]
            yield from sliced(pa.RecordBatch.from_arrays(cells, stored), columns)
            if len(cells[0]) < wanted:
                return

    def metadata(self) -> Any:
        """Labels and declared missing codes. No row is read."""
        declared = {"user_missing": True} if self._program == "SPSS" else {}
        return self._read(metadataonly=True, **declared)[1]

    def clock(self, name: str) -> str | None:
        """The type of date or time that a number's display format gives it."""
        display = self._about.original_variable_types[name] or ""
        if re.match(_TIMES[self._program][0], display):
            return "time"
        if re.match(rf"{_SAS_MOMENTS}|%-?t[cC]|YMDHMS", display):
            return "datetime"
        if re.match("[DM]TIME", display) and self._program == "SPSS":
            return "duration"
        return None if _moments(np.zeros(1), display, self._program) is None else "date"

    def _read(self, **options: Any) -> Any:
        try:
            return self._reader(
                self.name,
                encoding=self._source.encoding,
                disable_datetime_conversion=True,
                output_format="dict",
                **options,
            )
        except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, UnicodeError) as error:
            raise CortecError(
                f"Cannot read {self.name} as a {self._program} file: {quoted(error, 200)}. Check "
                "that it is whole. If its text is not UTF-8, name the encoding, such as "
                "--encoding windows-1252."
            ) from None

    def _special(self, stored: str, name: str) -> dict[str | float, float]:
        """A `special` code is itself, though SPSS marks it as missing or Stata has it as `.a`."""
        column = (self._declared or {}).get(folded(name))
        kind = self._about.readstat_variable_types[stored]
        if not (column and self._spelling) or kind == "string":
            return {}
        found: dict[str | float, float] = {code: code for code in column.special}
        for tag, label in self._about.variable_value_labels.get(stored, {}).items():
            if isinstance(tag, str) and (code := parse_number(label.partition(":")[0])) in found:
                found[tag] = found[code]
        return found

    def _cells(self, stored: str, name: str, values: list[Any]) -> pa.Array:
        kind = self._about.readstat_variable_types[stored]
        if kind == "string":
            cells = from_texts(values)
        else:
            numbers = np.array(values, np.float32 if kind == "float" else float)
            display = self._about.original_variable_types[stored] or ""
            declared = (self._declared or {}).get(folded(name))
            if declared and declared.type == "time" == self.clock(stored):
                return _times(numbers.astype(float), self._program)
            if (moments := _moments(numbers.astype(float), display, self._program)) is not None:
                return moments
            cells = from_numpy(numbers, np.isnan(numbers))
        decimal = self._source.decimal
        labels = {
            _code_text(code, cells.type, decimal): label
            for code, label in self._about.variable_value_labels.get(stored, {}).items()
            if isinstance(code, str) == (kind == "string")
        }
        if not (by_code := labels and self._to_read(labels, name)):
            return cells
        texts, places = distinct(cells, decimal)
        labelled = from_texts([by_code.get(code) or code or None for code in texts.to_pylist()])
        return labelled.take(from_numpy(places))

    def _to_read(self, labels: Labels, name: str) -> Labels:
        """The labels that stand in for their codes. Without a schema, that is all of them."""
        key, where = folded(name), f"{self.name}: column {quoted(name)}"
        if key and key in self._keys:
            check_identifiers(labels, where)
            return {}
        labels = {code: label.strip() for code, label in labels.items()}
        if self._declared is None:
            return labels
        if key not in self._declared:
            return {}
        column = self._declared[key]
        named = self._spelling.values_named(column) if self._spelling and column.values else {}
        labels = {code: named.get(label, label) for code, label in labels.items()}
        return labels_to_read(labels, column, self._source.decimal, where)


def _code_text(code: str | float, kind: pa.DataType, decimal: str | None) -> str:
    if isinstance(code, str):
        return code.strip()
    return str(as_text(from_numpy(np.array([code], float)).cast(kind), decimal)[0].as_py())


def _times(numbers: NDArray[np.float64], program: str) -> pa.Array:
    """As text, so that a span of over a day is refused. Stata's hides a date, which is dropped."""
    seconds = np.floor(np.nan_to_num(numbers).clip(-1e15, 1e15) * _TIMES[program][1]).astype(int)
    shown = (seconds % DAY if program == "Stata" else seconds).tolist()
    texts = from_texts([f"{s // 3_600}:{s // 60 % 60:02}:{s % 60:02}" for s in shown])
    return texts.take(from_numpy(np.arange(len(shown)), np.isnan(numbers)))


def _moments(numbers: NDArray[np.float64], display: str, program: str) -> pa.Array | None:
    """The numbers as timestamps, if their display format says that they are dates."""
    absent = np.isnan(numbers)
    known = np.nan_to_num(numbers).clip(-1e15, 1e15)
    if period := re.match(r"%-?t([wmqh])", display):
        counts = known.clip(-1e6, 1e6).astype(np.int64)
        if period[1] == "w":  # every year has 52 of Stata's weeks
            starts = (np.datetime64("1960") + counts // 52).astype("M8[D]") + counts % 52 * 7
        else:
            starts = np.datetime64("1960-01") + counts * _STATA_MONTHS[period[1]]
        return from_numpy(starts.astype("M8[s]").view(np.int64), absent).view(pa.timestamp("s"))
    for pattern, epoch, unit in _CLOCKS[program]:
        if re.match(pattern, display):
            seconds = np.floor(known * unit).clip(-1e12, 1e12).astype(np.int64)
            seconds += np.datetime64(epoch, "s").astype(np.int64)
            return from_numpy(seconds, absent).view(pa.timestamp("s"))
    return None
