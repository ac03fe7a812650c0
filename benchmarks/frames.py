"""What the benchmarks on values share: tables as pandas frames, through the public interface."""

import argparse
import math
import os
import tempfile
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import combinations
from pathlib import Path
from typing import Self
from unittest.mock import patch

import numpy as np
import pandas as pd

import cortec
from benchmarks.process import files

Figures = dict[str, float]


@dataclass(frozen=True)
class Table:
    """A public table, with each cell as its file spells it."""

    schema: cortec.Schema
    text: pd.DataFrame

    @classmethod
    def load(cls, folder: Path, name: str) -> Self:
        """NAME.csv or NAME.csv.gz, under its schema."""
        data, schema = files(folder, name)
        return cls.read(data, cortec.Schema.load(schema))

    @classmethod
    def read(cls, path: Path, schema: cortec.Schema) -> Self:
        text = pd.read_csv(path, dtype=str, keep_default_na=False)
        return cls(schema, text.rename(columns=str.strip))

    def __len__(self) -> int:
        return len(self.text)

    def split(self, train: int, test: int, seed: int = 0) -> tuple[Self, Self]:
        """Two random parts of these sizes, with no row in common."""
        text = self.text.sample(frac=1, random_state=seed)
        return replace(self, text=text[:train]), replace(self, text=text[len(text) - test :])

    def real(self) -> pd.DataFrame:
        return self._typed(self.text)

    def synthetic(self, epsilon: float, delta: float = 0.0, n: int | None = None) -> pd.DataFrame:
        """Rows from a new release under a scratch ledger: by default, as many as the table has."""
        with scratch_ledger():
            release = cortec.release(self.text, self.schema, epsilon=epsilon, delta=delta)
        return self._typed(cortec.decode(release, n or len(self)))

    def _typed(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The schema's columns, as categories and floats. A date is its days since 1970."""
        typed = {}
        for name, column in self.schema.columns.items():
            cells = rows[name].astype("string").reset_index(drop=True)
            cells = cells.mask(cells.isin(["", *column.missing]))
            if column.type == "category":
                undeclared = cells.notna() & ~cells.isin(column.values)
                if column.groups or (undeclared.any() and column.other is None):
                    raise ValueError(f"{name}: spell each cell as the schema's `values` do.")
                typed[name] = pd.Categorical(cells.mask(undeclared, column.other), column.values)
            elif column.type == "date":
                typed[name] = (pd.to_datetime(cells) - pd.Timestamp(0)).dt.days.astype(float)
            else:
                typed[name] = pd.to_numeric(cells).astype(float)
        return pd.DataFrame(typed)


@contextmanager
def scratch_ledger() -> Iterator[None]:
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, CORTEC_HOME=home):
        yield


def tab_pe_delta(rows: int) -> float:
    return 1 / (rows * math.log(rows))


def coded(rows: pd.DataFrame) -> pd.DataFrame:
    """Each category as its place in the schema, and -1 where it is missing."""
    return rows.apply(lambda cells: cells.cat.codes if cells.dtype == "category" else cells)


def mean_tv(
    real: pd.DataFrame, rows: pd.DataFrame, order: int, within: Collection[str] = ()
) -> float:
    """Mean total variation over all tables of `order` columns, each split by `within` too."""
    both = pd.concat([real, rows])
    codes = {name: pd.factorize(both[name], use_na_sentinel=False)[0] for name in both}
    weights = np.repeat([1 / len(real), -1 / len(rows)], [len(real), len(rows)])
    distances = []
    for names in combinations(real.columns.difference(within), order):
        axes = [codes[name] for name in (*within, *names)]
        cells = np.ravel_multi_index(axes, [axis.max() + 1 for axis in axes])
        distances.append(np.abs(np.bincount(cells, weights)).sum() / 2)
    return float(np.mean(distances))


def contradictions(real: pd.DataFrame, rows: pd.DataFrame, *names: str) -> float:
    """The percentage of rows whose values in these columns occur together in no real row."""
    seen, drawn = (pd.MultiIndex.from_frame(own[list(names)]) for own in (real, rows))
    return 100 * float(np.mean(~drawn.isin(seen)))


def show(label: str, trials: Iterable[Figures]) -> None:
    """One line: each figure's mean, and its range if there were several trials."""
    cells = [
        f"{name} {own.mean(skipna=False):.4g}"
        + (f" ({own.min():.4g} to {own.max():.4g})" if len(own) > 1 else "")
        for name, own in pd.DataFrame(trials).items()
    ]
    print(f"- {label}: {', '.join(cells)}", flush=True)


def command_line(description: str, parts: Collection[str] = ()) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--releases", type=int, default=3, metavar="N", help="to average over")
    if parts:
        parser.add_argument("--only", nargs="+", choices=list(parts), default=list(parts))
    return parser
