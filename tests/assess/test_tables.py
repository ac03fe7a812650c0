import pandas as pd
import pytest

from cortec.assess.tables import Tally
from cortec.errors import CortecError
from tests.assess.people import STRANGERS, TRAIN, tables


def test_what_does_not_fit_is_counted_and_named():
    good = {"age": "40", "weight": "70", "region": "north", "job": "job1", "ill": "no"}
    changes = [{}, {"region": "moon"}, {"age": "old"}, {"age": "140"}, {"job": "job2"}]
    frame = pd.DataFrame([good | change for change in changes])
    read = tables(frame, forbid=[{"job": ["job2"], "age": {"below": 45}}])
    assert read.intake.synthetic == Tally(rows=5, outside_schema=2, clamped=1, forbidden=1)
    assert len(read.warnings) == 3
    assert '2 of 5, in "age", "region"' in read.warnings[0]


def test_a_table_with_no_usable_row_is_refused_with_the_cause():
    with pytest.raises(CortecError, match=r'no row fits.*"region" holds "moon"'):
        tables(STRANGERS.assign(region="moon"))
    with pytest.raises(CortecError, match="No row of the --train table"):
        tables(STRANGERS, TRAIN.assign(region="moon"))


def test_real_rows_outside_the_schema_are_never_dropped_silently():
    train = pd.concat([TRAIN, TRAIN.head(3).assign(region="moon")])
    (warning,) = tables(STRANGERS, train).warnings
    assert "Training rows outside the schema, which are left out: 3 of 1,203" in warning


def test_a_test_table_that_was_not_held_out_is_warned_of():
    assert not tables(STRANGERS).warnings
    (warning,) = tables(STRANGERS, TRAIN, TRAIN.head(300)).warnings
    assert "test rows are training rows too" in warning


@pytest.mark.parametrize("copies", [1, 2, 3])
def test_overlap_is_told_from_equal_rows(copies):
    table = pd.concat([TRAIN] * copies).sample(frac=1, random_state=0)
    assert tables(STRANGERS, table.iloc[300:], table.head(300)).held_out
    assert not tables(STRANGERS, table.iloc[200:], table.head(300)).held_out
