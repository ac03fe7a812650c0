"""Value labels, dictionaries and column types are made from rows, so they choose no reading."""

import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

import cortec
from cortec.errors import CortecError
from cortec.schema.model import Schema
from tests.tables.sample import category, codes, ranged, refusal, schema_of


def labelled(folder, labels, suffix="dta", **others):
    """A file with a row for each code of `x`."""
    path, write = folder / f"t.{suffix}", getattr(pyreadstat, f"write_{suffix}")
    write(pd.DataFrame({"x": list(labels), **others}), path, variable_value_labels={"x": labels})
    return path


def encoded(cells, folder, suffix):
    """As Stata's `encode` and SPSS's AUTORECODE number the values that they meet."""
    ranks = {text: n for n, text in enumerate(sorted(set(map(str, cells))), 1)}
    getattr(pyreadstat, f"write_{suffix}")(
        pd.DataFrame({"x": [ranks[str(cell)] for cell in cells]}),
        path := folder / f"t.{suffix}",
        variable_value_labels={"x": {n: text for text, n in ranks.items()}},
    )
    return path


def texts(cells):
    return pd.DataFrame({"x": pd.Categorical(list(map(str, cells)))})


def written(suffix, write):
    def save(cells, folder):
        write(cells, folder / f"t.{suffix}")
        return folder / f"t.{suffix}"

    return save


FORMATS = {
    "stata": lambda cells, folder: encoded(cells, folder, "dta"),
    "spss": lambda cells, folder: encoded(cells, folder, "sav"),
    "stata from pandas": written("dta", lambda c, path: texts(c).to_stata(path, write_index=False)),
    "sas": written("xpt", lambda c, path: pyreadstat.write_xport(texts(c).astype(str), path)),
    "parquet": written("parquet", lambda c, path: pq.write_table(pa.table(texts(c)), path)),
    "csv": written("csv", lambda c, path: pd.DataFrame({"x": c, "y": 1}).to_csv(path, index=False)),
    "excel": written("xlsx", lambda c, path: pd.DataFrame({"x": c}).to_excel(path, index=False)),
    "pandas": lambda cells, _: pd.DataFrame({"x": cells}),
    "categorical": lambda cells, _: pd.DataFrame({"x": pd.Categorical(cells)}),
    "polars": lambda cells, _: pl.DataFrame({"x": list(map(str, cells))}, {"x": pl.Categorical}),
}
ANY = {"nullable": True, "other": ""}
DAYS = ranged("date", "2020-01-01", "2020-03-04", "2021-01-01", **ANY)
# A column, the cells that most people hold, and the cells that one more person may bring.
POPULATIONS = [
    (category(0, 1, 2, 3, "other", other="other"), [1, 2, 3], [0, "refused", "?", 2.5]),
    (category(0, 1, 2, 3, "other", other="other"), [0, 1, "refused"], [2, 3, "asked"]),
    (category(0, 1, "2 or more", "other", other="other"), [0, "2 or more", "no"], [1, "0b"]),
    (category("b", "d", "o", other="o", nullable=True, missing=[2]), ["b", "c", "d"], ["a", "bb"]),
    (ranged("integer", 0, 1, 2, 3, 9, **ANY), [1, 2, 3], [0, "refused", "?"]),
    (ranged("integer", 0, 1, 2, 3, 9, **ANY), [1, 2, "refused"], [3, "asked"]),
    (category(0, 1, 2, labels={"0": "1", "1": "2", "2": "3"}), [1, 2], [0]),
    (category(0, 1, 2, "other", other="other"), [7, 9], [5]),
    (ranged("integer", 0, 1, 2, 3, nullable=True, missing=[0]), [1], [0]),
    (ranged("integer", 0, 3, 4, 9, nullable=True), ["", " ", "5", "7"], ["4"]),
    (category(0, 1), [True], [False]),
    (category(0, 1, "other", other="other"), [True, False], ["refused", "Tbc"]),
    (ranged("integer", 0, 1, 2, **ANY), [True, False], ["refused", "Tbc"]),
    (DAYS, [20200304.0, 20200102.0], ["refused"]),
    (category("2020-03-04", "other", other="other"), [pd.Timestamp("2020-03-04")], ["?"]),
]


@pytest.mark.parametrize("save", FORMATS)
def test_one_more_person_leaves_the_others_as_they_were_or_stops(tmp_path, save):
    def read(cells, column):
        try:
            return codes(FORMATS[save](cells, tmp_path), schema_of(x=column))[0]
        except CortecError:
            return None

    draw, compared = random.Random(1), 0
    for column, usual, odd in POPULATIONS:
        cells = usual + draw.choices(usual, k=4)
        before = read(cells, column)
        for cell in odd:
            after = read([*cells, cell], column)
            if before and after:
                assert after[:-1] == before, (column, cells, cell)
                compared += 1
    assert compared >= 4


@pytest.mark.parametrize("suffix", ["dta", "sav"])
@pytest.mark.parametrize(
    ("labels", "column"),
    [
        ({0: "No", 1: "Yes"}, category(0, 1)),
        ({1: "No", 2: "Yes"}, {"type": "boolean"}),
        ({1: "Female", 2: "Male", 3: "Rare"}, category(1, 2, "other", other="other")),
        ({1: "Female", 2: "Male", 3: "Rare"}, category("Female", "Male", "other", other="other")),
        ({1: "No", 2: "Yes", 3: "Unsure"}, category("No", "Yes", nullable=True, missing=[3])),
        ({1: "No", 2: "Yes", 3: "Unsure"}, category(1, 2, nullable=True, missing=["Unsure"])),
        ({1: "Poor", 2: "Good"}, category("low", "high", groups={"low": [1], "high": [2]})),
        ({1: "Low", 2: "2", 3: "High"}, ranged("integer", 1, 2, 3, 4)),
        ({0: "0", 1: "1", 2: "2 or more"}, category(0, 1, 2)),
        ({1: "1", 2: "2", 3: "More than 2"}, category(1, 2, 3)),
        ({1: "1=Poor", 2: "2", 3: "3=Great"}, category(1, 2, 3, "other", other="other")),
        ({1: "White", 2: "Black", 3: "Other"}, category(1, 2, 3, "Other", other="Other")),
        ({1: "0", 2: "1", 3: "2+"}, category(0, 1, "2+")),
        ({1: "0", 2: "1", 3: "2"}, category(1, 2, 3, labels={"1": "0", "2": "1", "3": "2"})),
    ],
)
def test_a_labelled_survey_reads(tmp_path, suffix, labels, column):
    path = labelled(tmp_path, labels, suffix)
    assert codes(path, schema_of(x=column)) == [list(range(len(labels)))]


@pytest.mark.parametrize(
    ("labels", "column"),
    [
        ({0: "1", 1: "2", 2: "3"}, category(0, 1, 2, 3)),
        ({1: "0", 2: "1", 3: "2", 9: "Refused"}, category(0, 1, 2, nullable=True, missing=[9])),
        ({0: "18", 1: "19"}, ranged("integer", 0, 18, 99)),
        ({1: "Diverse", 2: "Female"}, category(1, 2, labels={"1": "Female", "2": "Male"})),
    ],
)
def test_a_code_that_may_not_mean_what_the_schema_does_stops(tmp_path, labels, column):
    assert "may mean either" in refusal(labelled(tmp_path, labels), schema_of(x=column))


def test_bytes_in_a_frame_are_text():
    assert codes(pd.DataFrame({"x": [b"F", b"M"]}), schema_of(x=category("F", "M"))) == [[0, 1]]


def test_weights_that_were_encoded_stop(tmp_path):
    document = schema_of(y=category(1)).model_dump(mode="json", exclude_defaults=True)
    schema = Schema.from_dict(document | {"weight": {"column": "x", "max": 900}})
    with pytest.raises(CortecError, match="may mean either"):
        cortec.check(labelled(tmp_path, {1: "150", 2: "800"}, y=1), schema)


def test_identifiers_that_were_encoded_stop(tmp_path):
    schema = schema_of(person="x", y=category(1))
    assert "identifiers" in refusal(labelled(tmp_path, {1: "A7", 2: "B2"}, y=1), schema)
    assert "identifiers" in refusal(labelled(tmp_path, {1: "A7", 2: "A7 ", 3: "B2"}, y=1), schema)
    assert codes(labelled(tmp_path, {4: "A7", 9: "B2"}, y=1), schema) == [[0, 0]]
