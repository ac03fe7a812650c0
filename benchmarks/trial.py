"""What the quality benchmarks share: tables, splits, our rows, and the scorer."""

from dataclasses import astuple, dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from benchmarks.process import files
from cortec.assess.fidelity import total_variation
from cortec.assess.students import student_aucs
from cortec.curator.count.memory import CodedCounter
from cortec.curator.settings import Settings
from cortec.curator.unpaid import measure
from cortec.decode.draw import Draw
from cortec.decode.rows import draw_codes, typed_rows
from cortec.model.distribution import Distribution
from cortec.model.fit import fit_release
from cortec.privacy.budget import Budget
from cortec.release.model import Release
from cortec.schema.model import Schema, gridded, layout
from cortec.tables.code.rows import Rows, read_rows

SEEDS = (42, 43, 44)


@dataclass(frozen=True)
class Score:
    tv1: float
    tv2: float
    tv3: float
    logistic: float
    forest: float
    boosting: float

    @property
    def auc(self) -> float:
        return (self.logistic + self.forest + self.boosting) / 3

    def cells(self) -> str:
        return (
            " | ".join(f"{x:.4f}" for x in astuple(self)[:3])
            + " | "
            + (" | ".join(f"{x:.3f}" for x in (*astuple(self)[3:], self.auc)))
        )


COLUMNS = "1-way TV | 2-way TV | 3-way TV | LR | RF | GBM | Mean AUC"


def mean(scores: list[Score]) -> Score:
    return Score(*np.mean([astuple(score) for score in scores], axis=0))


def print_header(columns: str) -> None:
    print(f"\n| {columns} |\n|{'---|' * (columns.count('|') + 1)}")


def on_grid(schema: Schema, rows: Rows) -> np.ndarray:
    """The rows' codes, as method `linked` reads them."""
    codes = rows.codes.astype(np.uint16)
    for index, column in enumerate(gridded(schema).columns.values()):
        if column.cuts:
            bins = np.searchsorted(column.cuts[1:-1], rows.numbers[index], "right")
            codes[index] = np.where(np.isnan(rows.numbers[index]), column.size - 1, bins)
    return codes


def take(rows: Rows, places: np.ndarray) -> Rows:
    return Rows(rows.codes[:, places], rows.numbers[:, places], None, 0)


@dataclass(frozen=True)
class Split:
    schema: Schema
    train: Rows
    test: Rows

    @classmethod
    def of(cls, schema: Schema, rows: Rows, seed: int) -> "Split":
        order = np.random.default_rng(seed).permutation(rows.codes.shape[1])
        train, test = np.split(order, [len(order) * 4 // 5])
        return cls(schema, take(rows, train), take(rows, test))

    @property
    def size(self) -> int:
        return self.train.codes.shape[1]

    def real_sample(self, n: int, seed: int) -> Rows:
        return take(self.train, np.random.default_rng(seed).permutation(self.size)[:n])

    def release(self, epsilon: float, delta: float = 0.0, method: str = "linked") -> Release:
        """These tables are public, so no ledger is kept."""
        settings = Settings(Budget.of(epsilon, delta), method)
        if method == "paper":
            return measure(CodedCounter(self.train.codes), self.schema, settings)
        return measure(
            CodedCounter(on_grid(self.schema, self.train)), self.schema, settings, fine=True
        )

    def score(self, rows: Rows) -> Score:
        sizes = [axis.size for axis in layout(self.schema).axes]
        distances = [total_variation(self.train.codes, rows.codes, sizes, k) for k in (1, 2, 3)]
        aucs = student_aucs(self.schema, rows, self.test)
        return Score(*distances, aucs.logistic, aucs.forest, aucs.boosting)


def draw(release: Release, n: int, seed: int, model: Distribution | None = None) -> Rows:
    """What `cortec decode` gives, read back as any generator's rows would be."""
    model, rng = model or fit_release(release), np.random.default_rng(seed)
    codes = draw_codes(release, model, n, rng, selecting=True)
    batches = typed_rows(Draw(release, model, n, False, True, False), codes, rng)
    return read_rows(pa.Table.from_batches(batches), release.table_schema)


def load(folder: Path, name: str) -> tuple[Schema, Rows]:
    """A table under its schema, but with a row for a person."""
    table, declared = files(folder, name)
    document = Schema.load(declared).model_dump()
    schema = Schema.from_dict(document | {"privacy": {"max_rows_per_person": 1}})
    return schema, read_rows(table, schema)
