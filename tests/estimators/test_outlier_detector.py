import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.utils.estimator_checks import check_dataframe_column_names_consistency, parametrize_with_checks

import oddrow
from oddrow import OutlierDetector
from oddrow.demo_data import demo_transactions

pytestmark = pytest.mark.filterwarnings("ignore::oddrow.DriftWarning")


@pytest.fixture(scope="module")
def payments():
    rows = demo_transactions(2000, 24).to_pandas()
    return rows.drop(columns=["is_fraud", "fraud_kind"]), rows["is_fraud"].to_numpy()


@parametrize_with_checks([OutlierDetector()])
def test_estimator_checks(estimator, check):
    check(estimator)


def test_column_names_are_checked():
    check_dataframe_column_names_consistency("OutlierDetector", OutlierDetector())


@pytest.mark.parametrize("options", [{}, {"top": 7}, {"entity": "card_id", "time": "time"}, {"method": "forest"}])
def test_it_flags_what_the_detector_flags(payments, options):
    X, _ = payments
    estimator, expected = clone(OutlierDetector(**options)).fit(X), oddrow.Detector(**options).fit(X).scan(X)
    np.testing.assert_array_equal(estimator.score_samples(X), -expected["anomaly_score"])
    np.testing.assert_array_equal(estimator.predict(X) == -1, expected["is_anomaly"])
    assert expected["is_anomaly"].any()


def test_a_grid_search_over_a_pipeline_of_raw_rows(payments):
    X, is_fraud = payments
    pipeline = make_pipeline(FunctionTransformer(lambda rows: rows.drop(columns="transaction_id")), OutlierDetector())
    grid = [{"outlierdetector__method": ["forest"], "outlierdetector__trees": [1]}, {"outlierdetector__seed": [1]}]
    search = GridSearchCV(pipeline, grid, scoring="roc_auc", cv=StratifiedKFold(2), error_score="raise")
    search.fit(X, 1 - 2 * is_fraud)
    assert search.best_index_ == 1 and search.best_score_ > 0.8


def test_clean_rows_have_one_outlier_and_identical_ones_none():
    X = np.random.default_rng(0).random((300, 2))
    assert not oddrow.scan(X)["is_anomaly"].any()
    assert (OutlierDetector().fit_predict(X) == -1).sum() == 1
    assert (OutlierDetector().fit_predict(np.ones((50, 2))) == 1).all()


def test_contamination_is_the_rate():
    X = np.random.default_rng(0).normal(size=(400, 3))
    assert (make_pipeline(StandardScaler(), OutlierDetector(contamination=0.05)).fit_predict(X) == -1).sum() == 20
    with pytest.raises(oddrow.OddrowError, match="only one"):
        OutlierDetector(contamination=0.05, top=3).fit(X)
    with pytest.raises(oddrow.OddrowError, match="did you mean 'trees'"):
        OutlierDetector(n_estimators=3)


@pytest.mark.filterwarnings("ignore:X .* feature names")
def test_columns_without_names_go_by_their_places(payments):
    X = payments[0][["category", "amount"]]
    named, unnamed = OutlierDetector().fit(X), OutlierDetector().fit(X.to_numpy())
    expected = named.score_samples(X)
    for found in named.score_samples(X.to_numpy()), named.score_samples(X.to_dict("records")):
        np.testing.assert_array_equal(found, expected)
    np.testing.assert_array_equal(unnamed.score_samples(X), unnamed.score_samples(pd.DataFrame(X.to_numpy())))


def test_a_pickle_scores_alike_and_holds_no_cell(payments):
    X, _ = payments
    estimator = OutlierDetector().fit(X)
    pickled = pickle.dumps(estimator)
    np.testing.assert_array_equal(pickle.loads(pickled).decision_function(X), estimator.decision_function(X))
    assert b"in store" not in pickled and pickle.loads(pickled).detector_.fitted_.schema.columns[1].salt
