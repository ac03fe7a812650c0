import numpy as np
import pandas as pd

from cortec.assess.distance import Space, identities, nearest
from tests.assess.people import STRANGERS, TRAIN, rows


def test_nearest_rows_agree_with_comparing_every_pair():
    total = np.zeros((len(STRANGERS), len(TRAIN)))
    for name in TRAIN:
        a, b = STRANGERS[name].to_numpy()[:, None], TRAIN[name].to_numpy()
        if name in ("age", "weight"):
            gaps = np.abs(a - b) / (np.nanmax(b) - np.nanmin(b))
            total += np.where(np.isnan(gaps), np.isnan(a) != np.isnan(b), np.minimum(gaps, 1))
        else:
            total += a != b
    space = Space(rows(TRAIN))
    found = nearest(space.points(rows(STRANGERS)), space.points(rows(TRAIN)))
    np.testing.assert_allclose(found.distance, total.min(axis=1), atol=1e-5)
    np.testing.assert_allclose(total[np.arange(400), found.place], found.distance, atol=1e-5)


def test_rows_are_the_same_only_when_every_value_is():
    base = {"age": 40, "weight": 70.0, "region": "north", "job": "job1", "ill": "no"}
    changes = [{}, {"age": 41}, {"weight": 70.01}, {"weight": None}, {"age": 70, "weight": 40.0}]
    changes += [{"region": "south"}, {"region": "south", "job": "job0"}]
    frame = pd.DataFrame([base | change for change in changes])
    assert len(set(identities(rows(frame)))) == len(changes)
    as_text = frame.astype({"age": float}).astype(str).replace("nan", "")
    assert identities(rows(as_text)).tolist() == identities(rows(frame)).tolist()
