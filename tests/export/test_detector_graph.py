import pickle
from pathlib import Path

import numpy as np
import onnx
import polars as pl
import pytest

import oddrow
from oddrow.demo_data import demo_transactions
from tests.export.running import run

pytestmark = pytest.mark.filterwarnings("ignore::oddrow.DriftWarning")
FORMAT_1 = Path(__file__).parents[1] / "detector" / "storage" / "format_1"


def orders(n_rows, seed):
    random = np.random.default_rng(seed)
    customer, product = random.integers(150, size=n_rows), random.integers(30, size=n_rows)
    quantity, placed = random.integers(1, 20, n_rows), 1.7e9 + random.integers(10**7, size=n_rows)
    net = quantity * (3.5 + product)
    columns = {
        "order_id": [f"SO-{number}" for number in random.permutation(80_000)[:n_rows] + 10_000],
        "customer_id": [f"K{one:04}" for one in customer],
        "town": np.array(["Zürich", "Basel", "St. Gallen", "Bern"])[customer % 4],
        "product": [f"Item {one}-x" for one in product],
        "quantity": quantity,
        "net": net,
        "gross": net * 1.2,
        "weight": np.where(random.random(n_rows) < 0.1, np.nan, random.lognormal(size=n_rows)),
        "placed": placed,
        "shipped": placed + random.integers(10**6, size=n_rows),
    }
    return pl.DataFrame(columns).with_columns(pl.from_epoch(pl.col("placed", "shipped").cast(int)))


def damaged(rows):
    """With a fifth of each column's cells swapped, emptied, respelled or new."""
    random, columns = np.random.default_rng(5), []
    for cells in rows:
        if cells.dtype == pl.String:
            others = [
                " " + cells.str.to_uppercase() + ". ",
                "new " + cells,
                "X" + cells.str.slice(1),
                cells.str.slice(99),
            ]
        else:
            others = [cells * 1000, -cells, cells * 0] if cells.dtype.is_numeric() else []
        options = pl.concat([cells, cells.shuffle(0), cells.clear(len(cells)), *others])
        choices = random.integers(1, 3 + len(others), len(cells)) * (random.random(len(cells)) < 0.2)
        columns.append(options[choices * len(cells) + np.arange(len(cells))].alias(cells.name))
    return pl.DataFrame(columns)


def by_hand(graph, rows):
    """The inputs as the manual describes them."""

    def array(cells):
        if cells.dtype == pl.String:
            return cells.fill_null("").to_numpy()
        return (cells.dt.epoch("s") if cells.dtype.is_temporal() else cells).cast(float).to_numpy()

    return {one.name: array(rows[one.name]) for one in graph.graph.input}


def assert_agrees(detector, rows, *tables):
    graph, expected = oddrow.to_onnx(detector, *tables), detector.anomaly_score(rows)
    for inputs in by_hand(graph, rows), oddrow.onnx_inputs(detector, rows):
        np.testing.assert_allclose(run(graph, inputs), expected, rtol=0, atol=1e-3)
    return graph


@pytest.fixture(scope="module")
def training():
    return orders(2000, 0)


@pytest.fixture(scope="module")
def detector(training):
    return oddrow.Detector().fit(training)


def test_the_default_method_with_its_rules_keys_and_shapes(detector):
    keys = {(key.name, key.kind) for key in detector.fitted_.layout.keys if key.is_needed}
    assert {("customer_id", "key"), ("order_id", "shape")} <= keys and len(detector.rules_) > 4
    graph = assert_agrees(detector, rows := damaged(orders(1500, 1)))
    onnx.checker.check_model(graph, full_check=True)
    assert [one.name for one in graph.graph.input] == rows.columns
    for n_rows in 0, 1:
        np.testing.assert_allclose(
            run(graph, by_hand(graph, rows.head(n_rows))), detector.anomaly_score(rows)[:n_rows], atol=1e-3
        )


@pytest.mark.parametrize("method", ["forest", "robust"])
def test_forests_with_categories(training, method):
    assert_agrees(oddrow.Detector(method).fit(training), damaged(orders(500, 1)))


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_verdicts_and_the_parties_that_only_they_name(training, method, tmp_path):
    reviewed = damaged(orders(120, 2)).with_columns(customer_id=pl.format("Z{}", pl.int_range(120) % 6))
    taught = oddrow.Detector(method).fit(training).learn(reviewed, np.arange(120) % 3 == 0)
    rows = pl.concat([reviewed, damaged(orders(300, 3))])
    assert_agrees(taught, rows)
    taught.save(tmp_path / "model")
    assert_agrees(loaded := oddrow.load(tmp_path / "model"), rows, training, reviewed)
    if method == "auto":
        with pytest.raises(oddrow.OddrowError, match="the reviewed rows"):
            oddrow.to_onnx(loaded, training)


def test_a_loaded_model_says_what_it_lacks(detector, training, tmp_path):
    detector.save(tmp_path / "model")
    loaded = oddrow.load(tmp_path / "model")
    with pytest.raises(oddrow.OddrowError, match=r"4 values of 'town'.* values of 'customer_id'"):
        oddrow.to_onnx(loaded)
    with pytest.raises(oddrow.OddrowError, match="text of 1 value of 'customer_id';"):
        oddrow.to_onnx(loaded, training.filter(pl.col("customer_id") != "K0007"))
    assert_agrees(loaded, damaged(orders(300, 1)), training.with_columns(pl.col(pl.String).str.to_lowercase()))


def test_keys_come_from_the_training_file_and_stay_out_of_a_pickle(detector, training, tmp_path):
    assert b"K0007" not in pickle.dumps(detector)
    training.write_csv(path := tmp_path / "orders.csv")
    assert_agrees(fitted := oddrow.Detector().fit(path), orders(100, 1))
    path.unlink()
    with pytest.raises(oddrow.OddrowError, match="customer_id"):
        oddrow.to_onnx(fitted)


def test_an_infinity_is_flagged_and_undecided_text_has_no_score(detector):
    graph, rows = oddrow.to_onnx(detector), orders(3, 1)
    rows[0, "weight"], rows[1, "town"] = np.inf, "\uff22asel"
    scores, expected = run(graph, by_hand(graph, rows)), detector.anomaly_score(rows)
    expected[1] = np.nan
    np.testing.assert_allclose(scores, expected, atol=1e-3)
    assert scores[0] >= detector.threshold_


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_history_goes_in_as_further_inputs(method):
    rows = demo_transactions(3000, 12).drop("is_fraud", "fraud_kind")
    earlier, later = rows[:2000], rows[2000:]
    detector = oddrow.Detector(method, entity="card_id", time="time").fit(earlier)
    inputs = oddrow.onnx_inputs(detector, later, history=earlier)
    assert inputs["rows for card_id within the day"].max() > 1
    expected = detector.anomaly_score(later, history=earlier)
    np.testing.assert_allclose(run(oddrow.to_onnx(detector), inputs), expected, rtol=0, atol=1e-3)
    with pytest.raises(oddrow.OddrowError, match="history="):
        oddrow.onnx_inputs(detector, later.row(0, named=True))


@pytest.mark.parametrize("zone", ["America/New_York", "Asia/Kolkata"])
def test_times_with_a_zone_go_in_as_utc(zone):
    seconds = np.r_[1_710_054_000 + np.arange(-100, 100) * 900, 1_730_613_600 + np.arange(-100, 100) * 900]
    when = pl.from_epoch(pl.Series(np.r_[seconds, seconds - 1])).dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
    rows = pl.DataFrame({"when": when, "amount": np.random.default_rng(0).normal(size=800)})
    assert_agrees(oddrow.Detector("forest").fit(rows), rows)


def test_currencies_coded_categories_and_long_integers():
    random = np.random.default_rng(0)
    amounts = [f"{['EUR ', '$'][row % 9 == 0]}{one:.2f}" for row, one in enumerate(random.lognormal(3, size=400))]
    columns = {"amount": amounts, "mcc": random.choice([742.0, 5411.0], 400), "level": 2**60 + random.poisson(30, 400)}
    detector = oddrow.Detector(roles={"level": "number", "mcc": "category"}).fit(rows := pl.DataFrame(columns))
    graph, inputs = oddrow.to_onnx(detector), oddrow.onnx_inputs(detector, rows)
    _, currency, _, level = inputs
    assert level.startswith("level minus 1152921504")
    np.testing.assert_allclose(run(graph, inputs), detector.anomaly_score(rows), atol=1e-3)
    inputs[currency] = np.where(np.arange(400) % 9, "eur", "USD").astype(object)
    np.testing.assert_allclose(run(graph, inputs), detector.anomaly_score(rows), atol=1e-3)


@pytest.mark.parametrize("method", ["auto", "forest"])
def test_a_model_file_of_the_first_format(method):
    detector, rows = oddrow.load(FORMAT_1 / f"{method}.oddrow"), FORMAT_1 / "rows.csv"
    scores = run(oddrow.to_onnx(detector, rows), oddrow.onnx_inputs(detector, rows))
    np.testing.assert_allclose(scores, detector.anomaly_score(rows), atol=1e-3)


@pytest.mark.parametrize("columns", [{"a": [1.0] * 30}, {"a": ["x", "y"] * 15}, {"a": [1.5, 2.5, 9.0]}])
def test_the_smallest_models(columns):
    assert_agrees(detector := oddrow.Detector().fit(rows := pl.DataFrame(columns)), damaged(rows))
    assert_agrees(detector.learn(rows[:1], [0]), damaged(rows))
