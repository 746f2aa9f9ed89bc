import pickle
import warnings

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import oddrow
from oddrow import Detector, OddrowError, api
from oddrow.demo_data import demo_transactions
from oddrow.methods import registry as methods
from tests.detector.samples import ADDED, METHODS, PLANTED, fitted, payments
from tests.tables.samples import notes

every_method = pytest.mark.parametrize("method", METHODS)
pytestmark = pytest.mark.filterwarnings("error")
TOMORROW = payments(200, seed=1)


def test_these_tests_cover_every_method():
    assert tuple(methods.METHODS) == METHODS


@every_method
def test_scan_keeps_every_row_and_explains_the_flagged_ones(method):
    table = payments()
    result = oddrow.scan(table, method=method, label="fraud")
    assert result.columns == table.columns + ADDED
    assert_frame_equal(result.drop(ADDED), table)
    planted = result.row(PLANTED, named=True)
    assert planted["anomaly_score"] == result["anomaly_score"].max()
    assert (planted["is_anomaly"], planted["top_column"]) == (True, "amount")
    assert "amount 4800.00" in planted["reason"].replace(",", "")
    assert (result["reason"].is_not_null() == result["is_anomaly"]).all()
    assert result["is_anomaly"].mean() < 0.1


@every_method
def test_a_row_scores_the_same_alone_among_copies_or_as_a_dict(method):
    detector = fitted(method)
    together = detector.scan(TOMORROW).select(ADDED)
    for row in 0, PLANTED:
        expected, record = together.row(row, named=True), TOMORROW.row(row, named=True)
        with warnings.catch_warnings(action="ignore", category=api.DriftWarning):
            copies = detector.scan(TOMORROW[[row] * 200]).select(ADDED)
        assert copies.unique().to_dicts() == detector.scan(record).select(ADDED).to_dicts() == [expected]
        assert detector.scan_record(record) == expected
        assert_frame_equal(detector.scan(record), detector.scan([record]))
        assert detector.anomaly_score(record).tolist() == [expected["anomaly_score"]]


@pytest.mark.parametrize("method", METHODS[:4])
def test_scoring_the_training_rows_equals_the_scan(method):
    assert_frame_equal(fitted(method).scan(payments()), oddrow.scan(payments(), method=method, label="fraud"))


@every_method
def test_columns_are_matched_by_name(method):
    shuffled = TOMORROW.select("distance", "amount", pl.lit("x").alias("extra"), "shop")
    np.testing.assert_array_equal(fitted(method).anomaly_score(shuffled), fitted(method).anomaly_score(TOMORROW))
    for lacking in TOMORROW.drop("distance"), TOMORROW.drop("distance").row(0, named=True):
        with pytest.raises(OddrowError, match="distance"):
            fitted(method).anomaly_score(lacking)


@every_method
def test_about_one_fresh_normal_row_in_a_hundred_has_p_under_a_hundredth(method):
    training, fresh = np.random.default_rng(0).normal(size=(2, 6000, 4))
    p_values = Detector(method).fit(training).scan(fresh, top=1)["anomaly_p"]
    assert 0.005 < (p_values < 0.01).mean() < 0.017
    assert 0.17 < (p_values < 0.2).mean() < 0.24


@every_method
def test_a_fitted_detector_pickles(method):
    scores = fitted(method).anomaly_score(TOMORROW)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(fitted(method))).anomaly_score(TOMORROW), scores)


@every_method
def test_explain_has_a_column_for_each_one_used(method):
    contributions = fitted(method).explain(TOMORROW)
    assert (contributions.columns, len(contributions)) == (["shop", "amount", "distance"], len(TOMORROW))
    assert np.argmax(contributions.row(PLANTED)) == 1


def test_the_label_and_ignored_columns_do_not_reach_the_model():
    bare = oddrow.scan(payments().drop("id", "fraud", "distance"))
    assert_frame_equal(oddrow.scan(payments(), label="fraud", ignore="distance").select(ADDED), bare.select(ADDED))


def test_the_result_is_a_frame_of_the_callers_kind(tmp_path):
    table, expected = payments().drop("fraud"), fitted("forest").anomaly_score(payments())
    indexed = table.to_pandas().set_index(np.arange(len(table))[::-1] * 2)
    table.write_csv(tmp_path / "table.csv")
    for given, kind in (indexed, pd.DataFrame), (table.to_arrow(), pa.Table), (tmp_path / "table.csv", pl.DataFrame):
        result = oddrow.scan(given, method="forest")
        assert isinstance(result, kind) and isinstance(fitted("forest").explain(given), kind)
        np.testing.assert_array_equal(result["anomaly_score"], expected)
    assert oddrow.scan(indexed).index.equals(indexed.index)


def test_a_dict_of_columns_is_a_table():
    scores = fitted("forest").anomaly_score(TOMORROW.to_dict())
    np.testing.assert_array_equal(scores, fitted("forest").anomaly_score(TOMORROW))


def test_a_cut_is_fixed_in_training_unless_a_new_one_is_given():
    detector = Detector("forest", label="fraud", top=30).fit(payments())
    assert detector.scan(payments())["is_anomaly"].sum() == 30
    later = detector.scan(TOMORROW)
    assert (later["is_anomaly"] == (later["anomaly_score"] >= detector.threshold_)).all()
    assert detector.scan(TOMORROW, top=3)["is_anomaly"].sum() == 3
    assert detector.scan(TOMORROW, rate=0.1)["is_anomaly"].sum() == 20
    assert detector.scan(TOMORROW, tpr=1)["is_anomaly"][PLANTED]
    assert detector.scan(TOMORROW, threshold=0)["is_anomaly"].all()


def test_the_seed_decides_the_scores():
    def scores(**options):
        return oddrow.scan(payments(), method="forest", **options)["anomaly_score"].to_list()

    assert scores() == scores(n_jobs=1) != scores(seed=1) == scores(random_state=1) != scores(random_state=None)


def test_drift_is_a_warning():
    with pytest.warns(api.DriftWarning, match="'amount' has drifted"):
        fitted("forest").scan(TOMORROW.with_columns(pl.col("amount") * 100))


def test_roles_can_be_read_and_overruled():
    table = payments().with_columns(branch=pl.int_range(pl.len()) % 7 + 0.5)
    roles = Detector(label="fraud", roles={"branch": "category"}).fit(table).roles_
    assert [roles[name] for name in table.columns] == [
        "identifier",
        "category",
        "number",
        "number",
        "label",
        "category",
    ]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "knn"}, "one of auto, forest"),
        ({"k": 5}, "k is not a setting of method auto.*lof"),
        ({"method": "forest", "extension_level": 1}, "use --method extended"),
        ({"method": "lof", "k": 0}, "k must be"),
        ({"method": "lof", "scale": "log"}, "one of robust"),
        ({"method": "dbscan", "eps": -1}, "above 0"),
        ({"treshold": 1}, "did you mean 'threshold'"),
        ({"top": 1, "threshold": 1}, "only one"),
        ({"tpr": 0.9}, "label"),
        ({"entity": "id"}, "time column"),
        ({"random_state": -1}, "seed"),
    ],
)
def test_bad_options_are_refused_before_any_table_is_seen(options, message):
    with pytest.raises(OddrowError, match=message):
        Detector(**options)


def test_an_unfitted_detector_says_so():
    assert not hasattr(Detector(), "threshold_")
    with pytest.raises(OddrowError, match="call fit"):
        Detector().scan(TOMORROW)


def test_a_column_named_by_a_number_can_be_ignored():
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(50, 2)))
    assert Detector(ignore=0).fit(table).roles_ == {"0": "ignored", "1": "number"}


def test_a_time_of_plain_numbers_is_announced_as_seconds():
    table = {"step": np.arange(200) // 4, "wallet": np.arange(200) % 9, "spend": np.arange(200) % 7 + 0.5}
    with notes() as heard:
        Detector(entity="wallet", time="step").fit(table)
    assert any("'step'" in note and "seconds" in note for note in heard)


@pytest.mark.parametrize("name", ["is_fraud", "isFraud", "FraudFound_P", "Class", " label", "is_anomaly"])
def test_the_answers_are_kept_from_the_model_unasked(name):
    table = payments().rename({"fraud": name})
    detector = Detector().fit(table)
    assert detector.roles_[name.strip()] == "ignored"
    assert np.array_equal(detector.anomaly_score(table.drop(name)), fitted("auto").anomaly_score(payments()))
    assert Detector(roles={name: "boolean"}).fit(table).roles_[name.strip()] == "boolean"


def test_a_column_that_only_resembles_the_answers_is_used():
    table = payments().rename({"fraud": "fraud_alert_sent", "shop": "class", "amount": "target"})
    assert "ignored" not in Detector().fit(table).roles_.values()


def test_habits_from_scikit_learn_get_the_remedy():
    for options, remedy in [
        ({"method": payments()}, "give the table to its fit"),
        ({"label": payments()["fraud"]}, "add the labels to the table"),
        ({"contamination": 0.1}, "did you mean 'rate'"),
    ]:
        with pytest.raises(OddrowError, match=remedy):
            Detector(**options)


def test_a_pandas_row_is_a_record_and_a_list_is_not():
    table, detector = payments(), fitted("auto")
    assert detector.scan_record(table.to_pandas().iloc[PLANTED]) == detector.scan_record(table.row(PLANTED, named=True))
    with pytest.raises(OddrowError, match="not a list"):
        detector.scan_record(list(table.row(0)))


def test_a_loaded_detector_is_refitted_with_every_option(tmp_path):
    options = {"label": "fraud", "roles": {"shop": "text"}, "rate": np.float32(0.5), "decimal": ",", "header_line": 1}
    detector = Detector("lof", ignore="distance", k=[3, 5], seed=4, positive=1, **options).fit(payments())
    detector.save(tmp_path / "model.oddrow")
    loaded = oddrow.load(tmp_path / "model.oddrow")
    assert loaded.reading == detector.reading
    assert loaded.fit(TOMORROW).roles_ == detector.fit(TOMORROW).roles_
    assert_frame_equal(loaded.scan(TOMORROW), detector.scan(TOMORROW))


def test_steering_is_saved_with_the_model(tmp_path):
    Detector(weight={"amount": 2}, only_high="distance").fit(payments()).save(tmp_path / "model.oddrow")
    settings = oddrow.load(tmp_path / "model.oddrow").fit(TOMORROW).fitted_.settings
    assert dict(settings) == {"weight": (("amount", 2.0),), "only_high": ("distance",)}


def test_a_record_of_an_entity_needs_its_history():
    table = demo_transactions(1500, 10).drop("fraud_kind")
    detector = Detector(entity="card_id", time="time").fit(table)
    burst = [table[-1].with_columns(pl.col("time") + pl.duration(seconds=later)) for later in (5, 9, 14)]
    record = (table := pl.concat([table, *burst])).row(-1, named=True)
    for call in detector.scan_record, detector.scan, detector.anomaly_score:
        with pytest.raises(OddrowError, match="history="):
            call(record)
    with_past, alone = (detector.scan_record(record, history=rows) for rows in (table[:-1], []))
    assert with_past == detector.scan(table)[ADDED].row(-1, named=True) != alone
    assert alone == detector.scan([record])[ADDED].row(0, named=True) == detector.scan_record(record, history=table[:0])


def test_one_record_is_read_with_the_detectors_options():
    detector = Detector(decimal=",").fit({"amount": np.arange(1000, 1500) + 0.5})
    record = {"amount": "1.234"}
    assert (
        detector.anomaly_score(record) == detector.anomaly_score([record]) == detector.anomaly_score({"amount": 1234})
    )


def test_an_amount_and_its_currency_are_blamed_as_one_column():
    table = {"paid": [f"${4 + row % 7}.50" if row % 3 else f"¥{600 + row % 50}" for row in range(300)]}
    detector = Detector().fit(table)
    assert detector.explain(table).columns == ["paid"]
    assert detector.scan_record({"paid": "€5.50"})["top_column"] == "paid"


def test_rows_that_were_left_out_are_logged(tmp_path, caplog):
    rows = "".join(f"shop {row % 3},{row}.5\n" for row in range(20))
    (tmp_path / "rows.csv").write_text(f"shop,amount\n{rows}Total,200.0\n")
    assert len(oddrow.scan(tmp_path / "rows.csv")) == 20 and "Total" in caplog.text
    assert len(oddrow.scan(tmp_path / "rows.csv", keep_all_rows=True)) == 21
