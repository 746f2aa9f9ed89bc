"""One file, so that all of these share one Java process however the suite is spread over workers."""

import datetime
import decimal
import re
import socket
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal

import oddrow
from oddrow.demo_data import demo_transactions
from oddrow.spark import batches
from tests.detector.samples import ADDED, PLANTED, fitted, payments
from tests.pipeline.test_routes import KINDS, ledger, small_limits

pytestmark = pytest.mark.filterwarnings("ignore:PySpark does not yet fully support pandas")
HISTORY = {"label": "is_fraud", "entity": "card_id", "time": "time"}
CONNECT_PLUGIN = "org.apache.spark.sql.connect.SparkConnectPlugin"


def uploaded(spark, table, partitions=2):
    return spark.createDataFrame(table.to_arrow(compat_level=pl.CompatLevel.oldest())).repartition(partitions)


def assert_scans_agree(frame, table, detector, key):
    scanned = pl.from_arrow(oddrow.spark.scan(frame, detector).toArrow())
    assert scanned.columns == [*frame.columns, *ADDED]
    expected = detector.scan(table).select(key, *ADDED).sort(key)
    assert_frame_equal(scanned.select(key, *ADDED).sort(key), expected, check_exact=True)
    return expected


def cards():
    """Transactions in which one card fills several batches under two spellings, and some rows have no card."""
    table = demo_transactions(1500, 10).drop("fraud_kind")
    row, card = pl.int_range(pl.len()), pl.col("card_id").cast(pl.String)
    spelled = pl.when(row % 8 == 0).then(pl.lit("Busy")).when(row % 8 == 1).then(pl.lit(" busy "))
    return table.with_columns(
        pl.col("time").dt.replace_time_zone("UTC"), card_id=spelled.when(row % 50 != 2).then(card)
    )


@pytest.fixture(scope="class")
def spark(start_spark):
    """A session that also serves Spark Connect, on a free port of loopback."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        binding = {"address": "127.0.0.1", "port": free.getsockname()[1]}
    serving = {f"spark.connect.grpc.binding.{name}": value for name, value in binding.items()}
    with start_spark("local[1]", serving | {"spark.plugins": CONNECT_PLUGIN}) as session:
        yield session


@pytest.fixture
def remote(spark, monkeypatch):
    pytest.importorskip("grpc", reason="Spark Connect needs pyspark[connect]")
    from pyspark.sql.connect.session import SparkSession

    monkeypatch.setenv("SPARK_CONNECT_MODE_ENABLED", "1")
    session = SparkSession(f"sc://127.0.0.1:{spark.conf.get('spark.connect.grpc.binding.port')}")
    yield session
    session.stop()


class TestLocalMode:
    @pytest.fixture
    def small_samples(self, spark):
        """A frame of over 1,100 rows is then fitted on the cluster."""
        with small_limits():
            yield

    @pytest.mark.parametrize(("method", "partitions"), [("auto", 1), ("forest", 5), ("lof", 2), ("dbscan", 3)])
    def test_scores_equal_local_ones(self, spark, method, partitions):
        table = payments(seed=1)
        expected = assert_scans_agree(uploaded(spark, table, partitions), table, fitted(method), "id")
        assert expected["is_anomaly"][PLANTED]

    def test_a_taught_model_scores_as_it_does_locally(self, spark):
        table = cards()
        taught = oddrow.Detector(**HISTORY).fit(table).learn(table, "is_fraud")
        expected = assert_scans_agree(uploaded(spark, table, 3), table, taught, "transaction_id")
        assert expected["reason"].str.contains("confirmed row").any()

    def test_empty_partitions_and_empty_frames(self, spark):
        table = payments()[PLANTED : PLANTED + 2]
        frame = uploaded(spark, table, 6)
        assert_scans_agree(frame, table, fitted("auto"), "id")
        assert oddrow.spark.scan(frame.where("amount < 0"), fitted("auto")).collect() == []
        with pytest.raises(oddrow.OddrowError, match="no rows"):
            oddrow.spark.fit(frame.where("amount < 0"))

    def test_nulls_decimals_zones_dots_and_nested_columns(self, spark):
        start = datetime.datetime(2024, 3, 1, 9, tzinfo=datetime.timezone(datetime.timedelta(hours=-5)))
        rows = [
            (
                row,
                None if row == 7 else decimal.Decimal(90_000 if row == 11 else 400 + row * 37 % 90) / 100,
                None if row == 8 else start + datetime.timedelta(days=row % 30, minutes=row * 7 % 200),
                None if row == 9 else "ab"[row % 2],
                {"k": [row]},
                "kept",
            )
            for row in range(400)
        ]
        kinds = (
            "id long, `paid.eur` decimal(9, 2), `at` timestamp, `a``b` string, m map<string, array<int>>, Reason string"
        )
        frame = spark.createDataFrame(rows, kinds)
        detector = oddrow.spark.fit(frame, ignore="m")
        roles = {"id": "identifier", "paid.eur": "number", "at": "time", "a`b": "category", "Reason": "category"}
        assert detector.roles_ == roles
        scanned = oddrow.spark.scan(frame, detector)
        assert scanned.columns == [*frame.columns[:-1], "Reason_input", *ADDED]
        assert [row[:6] for row in scanned.collect()] == [tuple(row) for row in frame.collect()]
        local = detector.scan(pl.from_arrow(frame.drop("m").toArrow()))
        assert_frame_equal(pl.from_arrow(scanned.select(*ADDED).toArrow()), local[ADDED], check_exact=True)
        assert local["top_column"][11] == "paid.eur"

    @pytest.mark.parametrize(("zone", "hours"), [("GMT+8", 8), ("+05:30", 5.5), ("Z", 0)])
    def test_a_model_keeps_the_zone_of_its_session_in_any_other(self, spark, zone, hours):
        table = cards().select("transaction_id", "time", "amount")
        frame, setting = uploaded(spark, table, 1), "spark.sql.session.timeZone"
        usual = spark.conf.get(setting)
        try:
            spark.conf.set(setting, zone)
            detector = oddrow.spark.fit(frame, method="forest")
            spark.conf.set(setting, "PST")
            scanned = assert_scans_agree(frame, table, detector, "transaction_id")
        finally:
            spark.conf.set(setting, usual)
        on_clock = table.with_columns(pl.col("time").dt.replace_time_zone(None) + datetime.timedelta(hours=hours))
        np.testing.assert_array_equal(scanned["anomaly_score"], detector.anomaly_score(on_clock.sort("transaction_id")))

    def test_mistakes_are_named(self, spark):
        frame, detector = uploaded(spark, payments(), 1), fitted("auto")
        with pytest.raises(oddrow.OddrowError, match="amount"):
            oddrow.spark.scan(frame.drop("amount"), detector)
        with pytest.raises(oddrow.OddrowError, match="several columns named 'shop'"):
            oddrow.spark.scan(frame.select("*", "shop"), detector)
        with pytest.raises(oddrow.OddrowError, match="expected a Spark DataFrame"):
            oddrow.spark.fit(payments())
        with pytest.raises(oddrow.OddrowError, match="'terms' is of type array<interval"):
            oddrow.spark.scan(frame.selectExpr("*", "array(make_ym_interval(1, 2)) as terms"), detector)
        infinite = uploaded(spark, payments().with_columns(distance=np.inf), 1)
        with pytest.raises(Exception, match=r"distance.*inf"):
            oddrow.spark.scan(infinite, detector).collect()

    def test_intervals_are_read_and_come_back_as_they_were(self, spark):
        frame = spark.range(200).selectExpr(
            "make_ym_interval(0, if(id = 7, 900, 10 + id % 5)) as term",
            "make_dt_interval(0, 0, 30 + id % 9) as wait",
            "make_interval(0, 1, 0, 2) as grace",
        )
        scanned = oddrow.spark.scan(frame, detector := oddrow.spark.fit(frame))
        assert scanned.dtypes[:3] == frame.dtypes and detector.roles_["term"] == detector.roles_["wait"] == "number"
        (row,) = scanned.where("is_anomaly").selectExpr("string(term)", "string(grace)", "top_column").collect()
        assert tuple(row) == ("INTERVAL '75-0' YEAR TO MONTH", "1 months 2 days", "term")

    @pytest.mark.parametrize(("n_rows", "options"), [(300, {}), (2500, {"method": "forest", "rate": 0.2})])
    def test_the_model_is_that_of_one_machine_and_bad_cells_flag_their_rows(
        self, spark, small_samples, n_rows, options
    ):
        table = ledger(n_rows, KINDS, 0).with_columns(pl.col("time").dt.replace_time_zone("Asia/Kolkata"))
        frame, local = uploaded(spark, table.reverse(), 2), oddrow.Detector(**options).fit(table)
        detector = oddrow.spark.fit(frame, **options)
        assert (detector.roles_, detector.rules_, detector.threshold_) == (local.roles_, local.rules_, local.threshold_)
        scanned = assert_scans_agree(frame, table, detector, "id")
        assert_frame_equal(scanned[ADDED], local.scan(table)[ADDED], check_exact=True)
        assert scanned["is_anomaly"][n_rows - 3] and "1O4.20" in scanned["reason"][n_rows - 3]

    def test_spark_connect_gives_the_same_results(self, remote, small_samples):
        remote.conf.set("spark.sql.session.timeZone", "IST")
        table = ledger(2500, KINDS, 0).with_columns(pl.col("time").dt.replace_time_zone("Asia/Kolkata"))
        frame = uploaded(remote, table.reverse(), 2)
        scanned = assert_scans_agree(frame, table, oddrow.spark.fit(frame, top=9), "id")
        assert_frame_equal(scanned[ADDED], oddrow.scan(table, top=9)[ADDED], check_exact=True)
        assert_scans_agree(
            uploaded(remote, cards()), cards(), oddrow.Detector(**HISTORY).fit(cards()), "transaction_id"
        )

    def test_tpr_counts_every_anomaly_and_not_only_the_sampled_ones(self, spark, small_samples):
        table = payments(4000).with_columns(fraud=pl.when(pl.int_range(pl.len()) % 400 == PLANTED).then(pl.lit("Yes")))
        detector = oddrow.spark.fit(uploaded(spark, table), label="fraud", tpr=0.7)
        assert detector.threshold_ == np.sort(detector.anomaly_score(table.drop_nulls("fraud")))[-7]

    def test_history_is_that_of_the_whole_entity(self, spark):
        table = cards()
        frame = uploaded(spark, table.sample(fraction=1, shuffle=True, seed=0), 3)
        assert_scans_agree(frame, table, oddrow.Detector(**HISTORY).fit(table), "transaction_id")

    def test_rows_at_the_same_time_follow_the_frames_order(self, spark):
        frame = uploaded(spark, cards().with_columns(pl.col("time").dt.date()), 3)
        table = pl.from_arrow(frame.toArrow())
        assert_scans_agree(frame, table, oddrow.Detector(**HISTORY).fit(table), "transaction_id")

    def test_a_large_frame_is_fitted_with_whole_histories(self, spark, small_samples):
        table = cards().with_columns(pl.col("time").dt.convert_time_zone("Asia/Kolkata"))
        detector, local = oddrow.spark.fit(uploaded(spark, table), **HISTORY), oddrow.Detector(**HISTORY).fit(table)
        np.testing.assert_array_equal(detector.anomaly_score(table), local.anomaly_score(table))

    def test_a_worker_loads_the_model_once_and_uses_one_thread(self, spark, tmp_path):
        from oddrow.runtime.threads import thread_count
        from oddrow.spark.batches import by_position, map_batches
        from oddrow.spark.packed import Shipped

        log = tmp_path / "loads"

        class Noisy:
            """A detector that logs each time it is unpickled."""

            def __reduce__(self):
                code = "open(log, 'a').write(f'{__import__(\"os\").getpid()} ') and model"
                return eval, (code, {"log": str(log), "model": fitted("auto").fitted_})

        frame = uploaded(spark, payments(), 5)
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("oddrow.spark.scoring.Shipped", lambda _: Shipped(Noisy()))
            assert len(oddrow.spark.scan(frame, fitted("auto")).collect()) == 600
        assert 0 < len(workers := log.read_text().split()) == len(set(workers)) < 5

        def threads(table):
            return pl.DataFrame({"n": np.full(table.n_rows, thread_count() * pl.thread_pool_size())})

        renamed, columns = by_position(frame, oddrow.Detector().reading)
        counts = map_batches(renamed, columns, None, threads, spark.range(1).schema.fields)
        assert {row.id for row in counts.collect()} == {1}

    def test_the_manuals_example(self, spark, tmp_path, monkeypatch):
        page = (Path(__file__).parents[2] / "docs" / "scaling-out.md").read_text()
        monkeypatch.chdir(tmp_path)
        names = {"transactions": uploaded(spark, demo_transactions(600, 3).drop("fraud_kind"))}
        exec(re.search(r"```py\n(.*?)```", page, re.DOTALL)[1], names)
        assert names["alerts"].count() > 0
        assert oddrow.load("cards.oddrow").threshold_ == names["detector"].threshold_


def test_separate_executor_processes(start_spark):
    table = cards()
    with start_spark("local-cluster[2, 1, 1024]") as spark:
        frame = uploaded(spark, table, 4)
        detector = oddrow.spark.fit(frame, **HISTORY)
        assert_scans_agree(frame, table, detector, "transaction_id")
        executors = spark.sparkContext._jsc.sc().statusTracker().getExecutorInfos()
        assert len(executors) == 3  # the driver is listed too


def test_batches_are_gathered_up_to_a_size_and_none_is_lost(monkeypatch):
    monkeypatch.setattr(batches, "_GATHERED_BYTES", 2000)
    parts = [pa.record_batch({"x": np.arange(100) + 100 * part}) for part in range(7)]
    gathered = list(batches._gathered(parts))
    assert list(map(len, gathered)) == [3, 3, 1] and [batch for some in gathered for batch in some] == parts
