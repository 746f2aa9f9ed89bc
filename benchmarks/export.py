"""How closely ONNX graphs agree with their detectors, on the demo and on real tables, and what they cost."""

import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnxruntime
import polars as pl

import oddrow
from benchmarks.harness import best_time, duration, parser, print_header, print_row
from oddrow.demo_data import demo_transactions

N_VERDICTS, TOLERANCE = 100, 1e-3


def tables(folder: Path | None) -> Iterator[tuple[str, pl.DataFrame]]:
    yield "demo", demo_transactions().drop("fraud_kind")
    for path in sorted([*folder.glob("tables/*"), *folder.glob("labelled/*")]) if folder else ():
        if path.suffix == ".parquet":
            yield path.stem, pl.read_parquet(path)
        else:
            yield path.stem, pl.read_csv(path, infer_schema=False, encoding="utf8-lossy")


def detectors(rows: pl.DataFrame) -> Iterator[tuple[str, oddrow.Detector]]:
    """Each is fitted on three quarters of the rows. Every third of the oddest other rows is called confirmed."""
    training, others = rows[: len(rows) * 3 // 4], rows[len(rows) * 3 // 4 :]
    yield "auto", (detector := oddrow.Detector().fit(training))
    ranks = np.argsort(np.argsort(-detector.anomaly_score(others)))
    yield "taught", detector.learn(others, [int(rank % 3 == 0) if rank < N_VERDICTS else None for rank in ranks])
    yield "forest", oddrow.Detector("forest").fit(training)


def measure(detector: oddrow.Detector, rows: pl.DataFrame) -> list[object]:
    exporting, model = best_time(lambda: oddrow.to_onnx(detector).SerializeToString(), 0)
    session, inputs = onnxruntime.InferenceSession(model), oddrow.onnx_inputs(detector, rows)
    scoring, (scores,) = best_time(lambda: session.run(None, inputs), 0)
    errors, first = abs(scores - detector.anomaly_score(rows)), {name: cells[:1] for name, cells in inputs.items()}
    agreement = f"{errors.max():.1e}", f"{np.count_nonzero(~(errors <= TOLERANCE))} of {len(rows):,}"
    times = exporting, scoring / len(rows), best_time(lambda: session.run(None, first), 0.05)[0]
    return [*agreement, f"{len(model) / 1000:,.0f} kB", *map(duration, times)]


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--rows", type=int, default=8000, help="rows drawn from each table")
    arguments = options.parse_args()
    warnings.simplefilter("ignore", oddrow.DriftWarning)
    print_header("table", "model", "largest error", "rows past 1e-3", "size", "export", "a row in a batch", "one row")
    for name, table in tables(arguments.data):
        if arguments.only in name:
            rows = table.sample(min(len(table), arguments.rows), seed=0, shuffle=True)
            for kind, detector in detectors(rows):
                print_row(name, kind, *measure(detector, rows))


if __name__ == "__main__":
    main()
