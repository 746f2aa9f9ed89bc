"""One synthetic payment at a time, with history, beside River's HalfSpaceTrees; and the memory of a million cards."""

import resource
import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import polars as pl
from river import anomaly, preprocessing

import oddrow
from benchmarks.harness import duration, parser, print_header, print_row
from oddrow.demo_data import demo_transactions

_CARDS, _ROWS_A_CARD, _CARDS_AT_ONCE = 1_000_000, 10, 10_000


def _median_time(job: Callable[[dict[str, Any]], Any], records: list[dict[str, Any]]) -> tuple[float, list[Any]]:
    times, results = [], []
    for record in records:
        began = time.perf_counter()
        results.append(job(record))
        times.append(time.perf_counter() - began)
    return statistics.median(times), results


def _river_time(records: list[dict[str, Any]]) -> float:
    """With its default ten trees, on the two numbers alone: it takes no categories, and keeps no card's past."""
    model = preprocessing.MinMaxScaler() | anomaly.HalfSpaceTrees(seed=0)
    numbers = [{name: record[name] for name in ("amount", "distance_km")} for record in records]
    return _median_time(lambda record: (model.score_one(record), model.learn_one(record)), numbers)[0]


def _million_cards(detector: oddrow.Detector, rows: pl.DataFrame) -> float:
    """Megabytes by which the process's peak grows."""
    service, some = detector.live(), rows.sample(_CARDS_AT_ONCE * _ROWS_A_CARD, with_replacement=True, seed=0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    for first in range(0, _CARDS, _CARDS_AT_ONCE):
        service.remember(some.with_columns(card_id=pl.format("C{}", first + pl.int_range(pl.len()) % _CARDS_AT_ONCE)))
    assert service.n_entities == _CARDS
    return (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def main() -> None:
    parser(__doc__).parse_args()
    rows = demo_transactions(30_000).drop("is_fraud", "fraud_kind")
    earlier, records = rows[:20_000], rows[20_000:].to_dicts()
    detector = oddrow.Detector(entity="card_id", time="time").fit(earlier)
    expected, river = detector.anomaly_score(rows)[20_000:].tolist(), _river_time(records)
    print_header("score one payment and remember it", "median", "River", "ratio")
    with tempfile.TemporaryDirectory() as folder:
        for name, state in ("in memory", None), ("in a file", Path(folder, "state")):
            with detector.live(earlier, state=state) as service:
                seconds, results = _median_time(service.scan_record, records)
            assert [result["anomaly_score"] for result in results] == expected
            print_row(name, duration(seconds), duration(river), f"{river / seconds:.2f}x")
    print(f"\n{_CARDS:,} cards of {_ROWS_A_CARD} payments each take {_million_cards(detector, rows):.0f} MB.")


if __name__ == "__main__":
    main()
