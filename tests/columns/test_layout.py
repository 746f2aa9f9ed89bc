import numpy as np
import pytest

import oddrow
from oddrow import Detector, OddrowError
from oddrow.demo_data import demo_transactions
from tests.detector.samples import fitted, payments

TABLE = demo_transactions(3000, 30).drop("fraud_kind")
OPTIONS = {"label": "is_fraud", "entity": "card_id", "time": "time"}


@pytest.fixture(scope="module", params=["auto", "forest", "lof"])
def detector(request):
    return Detector(request.param, **OPTIONS).fit(TABLE)


def test_a_history_gives_the_scores_of_the_whole_table(detector):
    whole, today = detector.anomaly_score(TABLE)[2500:], TABLE[2500:]
    np.testing.assert_array_equal(detector.anomaly_score(today, history=TABLE[:2500]), whole)
    assert (detector.anomaly_score(today) != whole).any()


def test_rows_in_both_the_history_and_the_table_count_once(detector):
    whole = detector.anomaly_score(TABLE)[2500:]
    np.testing.assert_array_equal(detector.anomaly_score(TABLE[2500:], history=TABLE), whole)


def test_a_record_is_the_first_row_of_its_entity(detector):
    for row in 0, 1500, 2999:
        assert detector.anomaly_score(TABLE.row(row, named=True), history=[]) == detector.anomaly_score(TABLE[row])


def test_blame_goes_to_input_columns(detector):
    used = ["time", "amount", "category", "channel", "country", "distance_km"]
    used = ["transaction_id"] * bool(detector.rules_) + used  # a rule checks its shape
    assert detector.explain(TABLE[:50]).columns == used
    assert set(detector.scan(TABLE, top=100)["top_column"].drop_nulls()) <= set(used)


def test_history_lifts_a_burst_of_small_payments():
    table = demo_transactions(6000, 30)
    burst = table["fraud_kind"] == "card testing"
    plain = oddrow.scan(table, label="is_fraud", ignore="fraud_kind")["anomaly_p"].filter(burst)
    with_history = oddrow.scan(table, ignore="fraud_kind", **OPTIONS)["anomaly_p"].filter(burst)
    assert with_history.median() < plain.median() / 2


def test_a_model_without_an_entity_refuses_a_history():
    with pytest.raises(OddrowError, match="no use for a history"):
        fitted("forest").scan(payments(), history=payments())
