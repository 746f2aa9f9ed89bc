"""Precision at k on tables with categories, with and without oddrow's encoding."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

import numpy as np
import polars as pl

import oddrow
from benchmarks.reproduce import runs
from benchmarks.reproduce.data import CLAIMS_FILE, CLAIMS_LABEL, Data
from benchmarks.reproduce.markdown import Section, claim_of_each, spread, table
from benchmarks.reproduce.published import IMPORTANCES
from oddrow.demo_data import demo_transactions
from oddrow.evaluation.curve import trace_curve

DEMO_ROWS = 20_000
_Scorer = Callable[[pl.DataFrame, int], np.ndarray]
_ONE_HOT, _ENCODED = "forest, one column for each category", "forest, our encoding (`--method forest`)"


def section(data: Data) -> Section:
    seeds = range(runs.AUC_SEEDS)
    claims = pl.read_csv(data.folder / CLAIMS_FILE).drop("PolicyNumber")
    demos = [demo_transactions(DEMO_ROWS, seed=seed).drop("transaction_id", "fraud_kind") for seed in seeds]
    sets = {
        "vehicle claims": ([claims] * len(seeds), CLAIMS_LABEL),
        "synthetic transactions": ([demo.drop("card_id") for demo in demos], "is_fraud"),
    }
    scorers: dict[str, _Scorer] = {
        _ONE_HOT: partial(_plain_forest, one_hot=True),
        "forest, categories numbered alphabetically": partial(_plain_forest, one_hot=False),
        _ENCODED: partial(_detector, method="forest"),
        "the default detector": _detector,
    }
    results = {
        method: {name: _precisions(scorer, tables, label) for name, (tables, label) in sets.items()}
        for method, scorer in scorers.items()
    }
    with_history = _precisions(partial(_detector, entity="card_id", time="time"), demos, "is_fraud")
    labels = {name: tables[0][label] for name, (tables, label) in sets.items()}
    helps = {name: np.median(results[_ENCODED][name]) > np.median(results[_ONE_HOT][name]) for name in sets}
    return Section(
        "Precision at k and the encoding",
        [
            f"""{IMPORTANCES} reports a precision of about 80% on data that its README does not name, so we cannot
            check that figure. It expects feature engineering to raise it. The table shows what encoding does to the
            share of frauds among the top k rows, where k is the number of frauds: the median and range over
            {len(seeds)} seeds. No method takes an identifier as a feature, and the first two forests get times as
            seconds.""",
            table(
                ["method", *(f"{name}, k = {y.sum():,} of {len(y):,}" for name, y in labels.items())],
                [
                    ["chance", *(f"{y.mean():.3f}" for y in labels.values())],
                    *(
                        [method, *(spread(values, 3) for values in by_set.values())]
                        for method, by_set in results.items()
                    ),
                    ["the default detector with `--entity` and `--time`", "", spread(with_history, 3)],
                ],
            ),
            """The synthetic transactions are those of `oddrow demo`, generated afresh for each seed. We wrote both that
            generator and the default detector, so that column shows what the encoding can see, and is no forecast for
            real fraud.""",
        ],
        [claim_of_each("Our encoding gives the forest a higher precision at k than one-hot columns", helps, "tables")],
    )


def _precisions(scorer: _Scorer, tables: Iterable[pl.DataFrame], label: str) -> list[float]:
    curves = (trace_curve(rows[label], scorer(rows.drop(label), seed)) for seed, rows in enumerate(tables))
    return [curve.precision_at(curve.anomalies) for curve in curves]


def _plain_forest(rows: pl.DataFrame, seed: int, one_hot: bool) -> np.ndarray:
    texts = pl.selectors.string()
    rows = rows.with_columns(pl.selectors.datetime().dt.epoch("s"))
    X = (rows.to_dummies(texts) if one_hot else rows.with_columns(texts.rank("dense"))).cast(pl.Float64).to_numpy()
    return oddrow.IsolationForest(random_state=seed).fit(X).anomaly_score(X)


def _detector(rows: pl.DataFrame, seed: int, **options: Any) -> np.ndarray:
    return oddrow.scan(rows, random_state=seed, **options)["anomaly_score"].to_numpy()
