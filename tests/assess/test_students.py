import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cortec.assess.features import MOST_INDICATORS, Encoder
from cortec.assess.students import Aucs, student_aucs
from cortec.schema.model import layout
from tests.assess.people import COLUMNS, STRANGERS, TEST, only, rows, schema


def aucs(train, test=TEST, **keys):
    return student_aucs(schema(**keys), rows(train, **keys), rows(test, **keys))


def auc_by_pairs(truth, scores):
    above = scores[truth][:, None] - scores[~truth]
    return (above > 0).mean() + (above == 0).mean() / 2


def plain_student(model, target):
    """Each class's chances on the test rows, by way of pandas and none of our encoding."""
    both = pd.concat([STRANGERS, TEST], ignore_index=True)
    both["unweighed"] = both.weight.isna()
    both["weight"] = both.weight.fillna(STRANGERS.weight.mean())
    features = pd.get_dummies(both.drop(columns=target)).to_numpy(float)
    fitted = make_pipeline(StandardScaler(), model).fit(features[:400], STRANGERS[target])
    return dict(zip(fitted.classes_, fitted.predict_proba(features[400:]).T, strict=True))


def test_aucs_agree_with_plain_models_scored_pair_by_pair():
    ours = aucs(STRANGERS)
    for found, model, tolerance in [
        (ours.logistic, LogisticRegression(), 1e-3),
        (ours.boosting, HistGradientBoostingClassifier(), 5e-3),
        (ours.forest, RandomForestClassifier(random_state=0), 0.015),
    ]:
        expected = auc_by_pairs((TEST.ill == "yes").to_numpy(), plain_student(model, "ill")["yes"])
        assert found == pytest.approx(expected, abs=tolerance)
    assert ours.mean == pytest.approx((ours.logistic + ours.forest + ours.boosting) / 3)
    assert ours == aucs(STRANGERS)


def test_without_a_positive_class_auc_is_the_mean_over_classes():
    chances = plain_student(LogisticRegression(), "region")
    each = [auc_by_pairs((TEST.region == name).to_numpy(), p) for name, p in chances.items()]
    found = aucs(STRANGERS, target="region", positive=None)
    assert found.logistic == pytest.approx(np.mean(each), abs=1e-3)


def test_a_class_that_the_rows_lack_scores_as_a_guess():
    keys = {"target": "region", "positive": None, "columns": only("age", "region")}
    told = TEST.assign(age=TEST.region.map({"north": 20, "south": 80, "island": 50}))
    found = aucs(told[told.region != "north"], told, **keys)
    # South is told from both others. North is a guess, and ties with the island or outranks it.
    share = (told.region == "north").sum() / (told.region != "island").sum()
    assert found.logistic == pytest.approx((1 + 0.5 + (1 - share)) / 3)
    assert aucs(STRANGERS.assign(ill="no")) == Aucs(0.5, 0.5, 0.5)


def test_students_learn_from_a_value_being_missing():
    told = TEST.assign(ill=np.where(TEST.weight.isna(), "yes", "no"))
    assert aucs(told, told, columns=only("weight", "ill")).mean > 0.99


def test_there_is_no_auc_where_it_has_no_meaning():
    assert aucs(STRANGERS, target=None, positive=None) is None
    assert aucs(STRANGERS, columns=only("ill")) is None
    assert aucs(STRANGERS, TEST.assign(ill="yes")) is None


def test_thousands_of_categories_keep_the_matrix_narrow_and_the_common_values():
    codes = [f"c{n}" for n in range(3_000)]
    keys = {"columns": {"code": {"type": "category", "values": codes}, "ill": COLUMNS["ill"]}}
    table = rows(pd.DataFrame({"code": codes + ["c2999"] * 99, "ill": "no"}), **keys)
    resolved = layout(schema(**keys))
    features = Encoder(resolved, resolved.features, table)(table)
    assert features.shape[1] == MOST_INDICATORS
    assert (features > 0).sum(axis=0).max() == 100
