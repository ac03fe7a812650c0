import pytest

from cortec.assess.subgroups import subgroups
from tests.assess.people import STRANGERS, TRAIN, tables


def harmed(frame, **keys):
    read = tables(frame, **keys)
    return [group for group in subgroups(read, read.layout.target) if group.harmed]


def test_sampling_error_harms_nobody():
    assert harmed(STRANGERS) == []


def test_a_minority_with_the_wrong_outcomes_comes_first():
    island = TRAIN.region == "island"
    worst = harmed(TRAIN.assign(ill=TRAIN.ill.mask(island, "no")))[0]
    assert (worst.axis, worst.label, worst.synthetic_rate) == ("region", "island", 0)
    assert worst.real_rate == pytest.approx((TRAIN.ill[island] == "yes").mean())


def test_a_minority_that_vanished_comes_first():
    worst = harmed(TRAIN[TRAIN.region != "island"])[0]
    assert (worst.label, worst.synthetic_rows, worst.synthetic_rate) == ("island", 0, None)


def test_with_many_classes_the_worst_class_is_named():
    moved = TRAIN.assign(region=TRAIN.region.mask(TRAIN.job == "job3", "island"))
    worst = harmed(moved, target="region", positive=None)[0]
    assert (worst.label, worst.outcome) == ("job3", "island")
