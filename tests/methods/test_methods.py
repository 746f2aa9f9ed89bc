import numpy as np
import polars as pl
import pytest
from sklearn import cluster, neighbors, preprocessing

import oddrow
from oddrow import Detector, OddrowError
from oddrow.methods.classic.scales import fit_scales
from tests.detector.samples import METHODS, fitted, payments

every_method = pytest.mark.parametrize("method", METHODS)
GAUSSIAN = np.random.default_rng(0).normal(size=(400, 3)) * [1, 10, 100]


def test_lof_gives_the_worked_example():
    points = pl.DataFrame({"x": [0.0, 0, 1, 3], "y": [0.0, 1, 1, 0]})
    result = oddrow.scan(points, method="lof", k=2, metric="manhattan", scale="none")
    np.testing.assert_allclose(result["anomaly_score"], [0.875, 4 / 3, 0.875, 2])
    assert result["is_anomaly"].to_list() == [False, False, False, True]


def test_lof_and_dbscan_equal_scikit_learns_on_the_scaled_columns():
    scaled = preprocessing.scale(GAUSSIAN)
    lof = oddrow.scan(GAUSSIAN, method="lof", scale="standard")
    np.testing.assert_allclose(
        lof["anomaly_score"], -neighbors.LocalOutlierFactor().fit(scaled).negative_outlier_factor_
    )
    dbscan = oddrow.scan(GAUSSIAN, method="dbscan", eps=0.6, scale="standard")
    np.testing.assert_array_equal(dbscan["is_anomaly"], cluster.DBSCAN(0.6).fit_predict(scaled) == -1)


@pytest.mark.parametrize(
    ("scale", "expected"),
    [
        ("robust", preprocessing.robust_scale(GAUSSIAN) * 1.349),
        ("standard", preprocessing.scale(GAUSSIAN)),
        ("minmax", preprocessing.minmax_scale(GAUSSIAN)),
        ("l1", preprocessing.normalize(GAUSSIAN, "l1", axis=0)),
        ("none", GAUSSIAN),
    ],
)
def test_each_scale_equals_scikit_learns(scale, expected):
    np.testing.assert_allclose(fit_scales(GAUSSIAN, scale).apply(GAUSSIAN), expected, atol=1e-12)


@pytest.mark.parametrize("method", ["lof", "dbscan"])
def test_distances_do_not_depend_on_a_columns_origin_or_unit(method):
    moved = GAUSSIAN * [1e-200, 1, 1e200] + [0, 1.7e9, 0]
    scores = [oddrow.scan(rows, method=method)["anomaly_score"] for rows in (GAUSSIAN, moved)]
    np.testing.assert_allclose(*scores, rtol=1e-5)


def test_lof_picks_a_k_that_suits_21_rows():
    result = oddrow.scan(np.vstack([GAUSSIAN[:20] / [1, 10, 100], [9, 9, 9]]), method="lof")
    assert result["anomaly_score"].arg_max() == 20 and result["is_anomaly"][20]


def test_the_eps_that_was_picked_repeats_the_run():
    eps = dict(fitted("dbscan").fitted_.settings)["eps"]
    given = Detector("dbscan", label="fraud", eps=eps).fit(payments())
    assert given.threshold_ == fitted("dbscan").threshold_ and eps == float(f"{eps:.3g}")


@pytest.mark.parametrize("method", ["forest", "robust", "extended"])
def test_the_forests_leave_noise_alone_and_flag_a_far_row(method):
    for rows in np.random.default_rng(0).random((3000, 5)), np.random.default_rng(0).normal(size=(3000, 5)):
        assert oddrow.scan(rows, method=method)["is_anomaly"].mean() <= 0.005
    rows[0] = 8
    assert oddrow.scan(rows, method=method)["is_anomaly"][0]


@every_method
def test_rows_tied_at_the_cut_are_all_flagged(method):
    rows = np.vstack([GAUSSIAN, np.full((80, 3), 900.0)])
    scores = oddrow.scan(rows, method=method)["anomaly_score"].to_numpy()
    above = int(np.sum(scores > scores[-1]))
    flags = oddrow.scan(rows, method=method, top=above + 1)["is_anomaly"]
    assert flags[-80:].all() and flags.sum() >= above + 80


@every_method
def test_identical_rows_score_alike_and_none_is_flagged(method):
    result = oddrow.scan(np.full((300, 2), 2.5), method=method)
    assert result["anomaly_score"].n_unique() == 1 and not result["is_anomaly"].any()


@every_method
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_tiny_tables_give_a_result_or_a_clear_error(method, n_rows):
    if (method, n_rows) == ("lof", 1):
        with pytest.raises(OddrowError, match="more rows"):
            oddrow.scan(GAUSSIAN[:1], method=method)
    else:
        assert oddrow.scan(GAUSSIAN[:n_rows], method=method)["anomaly_score"].is_finite().all()


@every_method
@pytest.mark.parametrize(
    ("change", "column", "word"),
    [
        ({"currency": "EUR"}, "currency", "EUR"),
        ({"fee": 9.5}, "fee", "9.5"),
        ({"shop": "casino"}, "shop", "new"),
        ({"distance": None}, "distance", "empty"),
    ],
)
def test_a_kind_of_cell_that_training_never_had_stands_out_and_is_named(method, change, column, word):
    table = payments(3000).with_columns(currency=pl.lit("GBP"), fee=0.25)
    detector = Detector(method, label="fraud").fit(table)
    usual = {"shop": "bakery", "amount": 50, "distance": 20, "currency": "GBP", "fee": 0.25}
    after = detector.scan([usual, usual | change], top=1).row(1, named=True)
    assert after["anomaly_p"] < 0.002 and after["top_column"] == column and word in after["reason"]
    assert not detector.scan_record(usual)["is_anomaly"]
    if (method, column) != ("auto", "shop"):  # the default method weighs a new category with the rest of the row
        assert detector.scan_record(usual | change)["is_anomaly"]


@every_method
def test_a_row_with_only_an_id_is_not_normal(method):
    blank = {"id": "1", "shop": None, "amount": None, "distance": None}
    assert fitted(method).scan_record(blank)["is_anomaly"]
    table = pl.concat([payments().drop("fraud"), pl.DataFrame([blank])], how="vertical_relaxed")
    assert oddrow.scan(table, method=method)["anomaly_p"][-1] < 0.02


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_new_merchant_is_no_surprise_where_training_had_many_one_offs(method):
    merchants = np.random.default_rng(0).zipf(1.6, 600)
    table = payments().with_columns(shop=pl.Series([f"shop {number}" for number in merchants]))
    detector = Detector(method, label="fraud", roles={"shop": "category"}).fit(table)
    common, new = (detector.scan_record({"shop": shop, "amount": 50, "distance": 20}) for shop in ("shop 1", "other"))
    assert common["anomaly_score"] < new["anomaly_score"] and new["anomaly_p"] > 0.01


@every_method
def test_a_third_answer_to_a_yes_or_no_question_is_flagged_as_new(method):
    table = pl.DataFrame({"x": GAUSSIAN[:, 0], "signed": np.where(GAUSSIAN[:, 1] > 0, "yes", "no")})
    result = Detector(method).fit(table).scan_record({"x": 0.0, "signed": "maybe"})
    assert result["reason"].startswith("signed maybe is new")


@pytest.mark.parametrize("method", ["lof", "dbscan"])
def test_a_cell_too_large_for_distances_is_named(method):
    table = pl.DataFrame({"age": GAUSSIAN[:, 0], "weight": [*GAUSSIAN[1:, 1], 1e300]})
    with pytest.raises(OddrowError, match=r"column 'weight', row 400: 1e\+300 is too large"):
        oddrow.scan(table, method=method)


def test_a_lone_column_is_not_compared_with_other_columns():
    result = oddrow.scan({"cost": [5, 6, 5.5, 7, 900]}, method="forest")
    assert result["reason"][-1].startswith("cost 900.0 has few values near it; it is usually ")


@pytest.mark.parametrize("as_text", [False, True])
def test_a_time_that_had_a_zone_is_quoted_in_it(as_text):
    times = [f"2025-03-{1 + row % 28:02}T{9 + row % 8:02}:00:00+09:00" for row in range(400)]
    table = pl.DataFrame({"at": [*times, "2025-03-20T03:10:00+09:00"]})
    if not as_text:
        table = table.select(pl.col("at").str.to_datetime(time_zone="Asia/Tokyo"))
    assert oddrow.scan(table, top=1)["reason"][-1].startswith("at 2025-03-20 03:10 UTC+09:00")


def test_several_values_of_k_give_the_largest_factor_and_can_be_saved(tmp_path):
    Detector("lof", k=[5, 30]).fit(GAUSSIAN).save(tmp_path / "model")
    each = [Detector("lof", k=k).fit(GAUSSIAN).anomaly_score(GAUSSIAN[:20] + 0.5) for k in (5, 30)]
    np.testing.assert_allclose(oddrow.load(tmp_path / "model").anomaly_score(GAUSSIAN[:20] + 0.5), np.max(each, axis=0))


@every_method
def test_identical_rows_are_given_no_false_reason(method):
    result = oddrow.scan({"size": [2.5] * 50, "kind": ["x"] * 50}, method=method, top=1)
    assert set(result["reason"]) == {"nothing stands out"}
