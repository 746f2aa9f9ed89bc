"""The peers, the history and the similar rows of a row, against plain filters and sorts."""

import numpy as np
import polars as pl
import pytest

from oddrow.review import surroundings as module
from oddrow.review.charts import among_peers, timeline
from oddrow.review.surroundings import Surroundings
from tests.report.scans import scanned
from tests.review.sittings import ledger, ledger_scan


@pytest.fixture(scope="module")
def around():
    return Surroundings(ledger_scan())


@pytest.mark.parametrize("row", [0, 17, 1199])
def test_pruning_finds_the_same_similar_rows_as_a_full_search(around, row, monkeypatch):
    monkeypatch.setattr(module, "_BOUNDING_ROWS", 20)
    net = around.index("net")
    totals = sum((1 + 2 * (at == net)) * around.differences(row, slice(None), at) for at in range(len(around.columns)))
    totals[row] = np.inf
    np.testing.assert_allclose(totals[around.nearest(row, [net], 5)], np.sort(totals)[:5])


def test_a_history_is_the_entitys_rows_in_time_order(around):
    frame = ledger().with_row_index()
    own = frame.filter(pl.col("vendor") == frame["vendor"][9]).sort("date", maintain_order=True)
    assert around.entity == "vendor"
    assert around.history(9, "vendor", around.time).tolist() == own["index"].to_list()


def test_a_chart_counts_the_peers_on_the_nearer_side(around):
    frame = ledger()
    peers = frame.filter(pl.col("department") == "IT")["net"]
    row = frame["net"].index_of(peers.sort()[-4])
    chart = among_peers(around, row, around.sharing(row, ["department"]), around.index("net"))
    assert chart.sentence.startswith(f"3 of {len(peers)} rows are higher.") and 50 < chart.own[0] < 100
    bars = among_peers(around, row, around.sharing(row, []), around.index("department")).bars
    assert [(name, count) for name, count, _, is_own in bars if is_own] == [("IT", len(peers))]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("odd", [1.5e308, -1.5e308, 1e-320, 0.0])
def test_extreme_values_stay_within_the_picture(odd):
    with np.errstate(all="ignore"):
        around = Surroundings(scanned(pl.DataFrame({"size": [odd, *np.linspace(-1, 9, 99) ** 3]})))
    rows = np.arange(100)
    places = [among_peers(around, 0, rows, 0).own[0], *np.ravel(timeline(around, rows, [0], None, 0).dots)]
    assert all(0 <= place <= 100 for place in places)
