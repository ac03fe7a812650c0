import numpy as np
import pandas as pd
import pytest

from cortec.assess.conditional import conditional_error, families
from cortec.schema.model import layout
from tests.assess.people import STRANGERS, TRAIN, rows, schema

BANDS = {"old": {"column": "age", "edges": [18, 60, 90]}}


def names(among):
    return [[axis.name for axis in family] for family in among]


def error(synthetic, *among, **keys):
    table = schema(bands=BANDS, **keys)
    axes = [tuple(layout(table).named[name] for name in family) for family in among]
    return conditional_error(table, rows(TRAIN).codes, rows(synthetic).codes, axes)


def test_the_error_agrees_with_pandas_and_skips_groups_under_the_floor():
    def by_pandas(keys):
        real, made = (
            (frame.ill == "yes").groupby([frame.assign(old=frame.age >= 60)[key] for key in keys])
            for frame in (TRAIN, STRANGERS)
        )
        return (real.mean() - made.mean()).abs()[real.size() >= 60].mean()

    assert (TRAIN.region[TRAIN.age >= 60] == "island").sum() < 60
    among = (["old", "region"], ["region"])
    assert error(STRANGERS, *among) == pytest.approx(np.mean([by_pandas(keys) for keys in among]))


def test_many_classes_are_compared_by_total_variation():
    real, made = (pd.crosstab(f.ill, f.region, normalize="index") for f in (TRAIN, STRANGERS))
    expected = (real - made).abs().sum(axis=1).mean() / 2
    assert error(STRANGERS, ["ill"], target="region", positive=None) == pytest.approx(expected)


def test_leaving_a_group_out_does_not_leave_its_error_out():
    mainland, island = TRAIN[TRAIN.region != "island"], TRAIN[TRAIN.region == "island"]
    gap = (island.ill == "yes").mean() - (mainland.ill == "yes").mean()
    assert error(mainland, ["region"]) == pytest.approx(gap / 3)


def test_unseen_groups_share_no_column_with_the_workload_and_are_not_links():
    workload = {"cohorts": ["old"], "levels": [[], ["old"]], "links": [["weight", "job"]]}
    found = families(schema(bands=BANDS, workload=workload), None)
    assert names(found.seen) == [["old"]]
    assert names(found.unseen) == [["weight", "region"], ["region", "job"]]
    assert found.from_workload


def test_the_last_free_column_is_unseen_by_itself():
    found = families(schema(workload={"cohorts": ["age", "weight", "region"]}), None)
    assert names(found.unseen) == [["job"]]


def test_without_a_workload_columns_are_seen_and_pairs_unseen():
    found = families(schema(), None)
    assert names(found.seen) == [["age"], ["weight"], ["region"], ["job"]]
    assert (len(found.unseen), found.from_workload) == (6, False)
