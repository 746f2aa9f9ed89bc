"""LOF on 500-row samples of the credit card data, and on the four points of its worked example."""

import operator
from collections.abc import Callable
from fractions import Fraction
from functools import reduce

import llvmlite.binding
import numpy as np

import oddrow
from benchmarks import datasets, harness
from benchmarks.reproduce import published
from benchmarks.reproduce.data import CREDIT_CARD_COLUMNS, Data, Rows
from benchmarks.reproduce.markdown import Claim, Section, listed, table
from oddrow.evaluation.metrics import Confusion, confusion
from oddrow.runtime.threads import thread_count
from oddrow.text.formats import percent

SAMPLES = 500
_ROWS, _K, _THRESHOLD = 500, 5, 1.5

_POINTS = {"A": (0, 0), "B": (0, 1), "C": (1, 1), "D": (3, 0)}
_EXAMPLE_K, _EXAMPLE_THRESHOLD = 2, 1
_EXACT_FACTORS = (7 / 8, 4 / 3, 7 / 8, 2)


def samples_section(data: Data, timed: bool) -> Section:
    title, units = data.title("creditcard"), _published_units(data.rows("creditcard").X)
    samples = [data.draw("creditcard", _ROWS, np.random.default_rng(seed), natural=True) for seed in range(SAMPLES)]

    def flag_as_published(X: np.ndarray) -> np.ndarray:
        return oddrow.LocalOutlierFactor(_K, metric="manhattan", threshold=_THRESHOLD).fit_predict(X / units) == -1

    lowest, pooled = _judge(flag_as_published, samples)
    first_rows_claim = _first_rows_claim(data, flag_as_published)
    time = "This run was not timed."
    if timed:
        seconds, _ = harness.best_time(lambda: flag_as_published(samples[0].X))
        time = f"""Ours takes {harness.duration(seconds)} on the first sample ({title}): the best of a second's
            runs with the kernels compiled, on {thread_count()} cores of type {llvmlite.binding.get_host_cpu_name()}."""
    return Section(
        "LOF on 500 credit card rows",
        [
            f"""{published.FRAUD_DETECTION} flags rows whose LOF at k = {_K} is above {_THRESHOLD}. Its code uses
            Manhattan distances, divides each of V1 to V28 by its absolute sum, and leaves Time and Amount as they are.
            "As published" does the same, without that code's rounding to two decimals; "our defaults" is
            `oddrow scan --method lof --k {_K}`. We draw {SAMPLES} samples of {_ROWS} rows at the natural rate, which
            hold {pooled.anomalies:,} frauds in all. Precision, recall and FPR are pooled over the samples.""",
            table(
                ["", "lowest accuracy", "mean accuracy", "accuracy of flagging nothing", "precision", "recall", "FPR"],
                [
                    [
                        "reported",
                        f"above {published.LOF_LOWEST_ACCURACY:.0%}",
                        f"{published.LOF_MEAN_ACCURACY:.0%}",
                        *[""] * 4,
                    ],
                    _line(f"as published, {title}", lowest, pooled),
                    _line(f"our defaults, {title}", *_judge(_flag_by_default, samples)),
                ],
            ),
            """With so few frauds, accuracy is close to one minus the FPR, whether or not any fraud is caught. The
            published scaling shrinks V1 to V28 so far that Time and Amount alone decide the distances.""",
            f"""On the full file's first {_ROWS} rows, the source reports {published.LOF_FIRST_ROWS_ACCURACY:.0%} in
            {published.LOF_SECONDS} seconds, on hardware that it does not name. Our accuracy there
            {"is not known:" if data.is_subset else "is"} {first_rows_claim.evidence}. {time}""",
        ],
        [
            Claim(
                f"LOF's accuracy on {_ROWS} rows is always above {published.LOF_LOWEST_ACCURACY:.0%}",
                lowest > published.LOF_LOWEST_ACCURACY,
                f"the lowest of {SAMPLES} samples is {lowest:.1%} ({title})",
            ),
            Claim(
                f"That accuracy is {published.LOF_MEAN_ACCURACY:.0%} on average, to within a point",
                abs(pooled.accuracy - published.LOF_MEAN_ACCURACY) <= 0.01,
                f"{_accuracy(pooled)}, and recall is {percent(pooled.recall)} ({title})",
            ),
            first_rows_claim,
        ],
    )


def _published_units(X: np.ndarray) -> np.ndarray:
    """Each V column's absolute sum over the full file, estimated from the rows at hand."""
    is_component = np.char.startswith(CREDIT_CARD_COLUMNS, "V")
    return np.where(is_component, np.abs(X).mean(axis=0) * datasets.CREDIT_CARD_ROWS, 1)


def _flag_by_default(X: np.ndarray) -> np.ndarray:
    return oddrow.scan(X, method="lof", k=_K)["is_anomaly"].to_numpy()


def _judge(flag: Callable[[np.ndarray], np.ndarray], samples: list[Rows]) -> tuple[float, Confusion]:
    """The lowest accuracy of any sample, and the counts of all of them together."""
    counts = [confusion(y, flag(X)) for X, y in samples]
    return min(sample.accuracy for sample in counts), reduce(operator.add, counts)


def _line(name: str, lowest: float, pooled: Confusion) -> list[str]:
    rates = (lowest, pooled.accuracy, pooled.accuracy_flagging_nothing, pooled.precision, pooled.recall, pooled.fpr)
    return [name, *map(percent, rates)]


def _accuracy(counts: Confusion) -> str:
    return f"{counts.accuracy:.1%}, where flagging nothing gives {percent(counts.accuracy_flagging_nothing)}"


def _first_rows_claim(data: Data, flag: Callable[[np.ndarray], np.ndarray]) -> Claim:
    text = (
        f"That accuracy is {published.LOF_FIRST_ROWS_ACCURACY:.0%} on the file's first {_ROWS} rows, to within a point"
    )
    if data.is_subset:
        return Claim(text, None, "the subset lacks most of those rows, and only `creditcard.csv` has them")
    _, counts = _judge(flag, [data.rows("creditcard").take(np.arange(_ROWS))])
    return Claim(text, abs(counts.accuracy - published.LOF_FIRST_ROWS_ACCURACY) <= 0.01, _accuracy(counts))


def worked_example_section(_: Data) -> Section:
    names = list(_POINTS)
    lof = oddrow.LocalOutlierFactor(_EXAMPLE_K, metric="manhattan").fit(list(_POINTS.values()))
    around = [lof.neighborhood(row) for row in range(len(names))]
    factors, densities = lof.anomaly_score(), lof.local_reachability_density_
    steps = {
        "1. The k nearest neighbours, and the distances to them": [
            ", ".join(
                f"{names[other]} at {distance:g}" for other, distance in zip(near.rows, near.distances, strict=True)
            )
            for near in around
        ],
        "2. k-distance: the distance to the k-th": map(_fraction, lof.k_distance_),
        "3. Reach distance to each neighbour: the larger of the distance and that neighbour's k-distance": [
            ", ".join(map(_fraction, near.reach_distances)) for near in around
        ],
        "4. Local reachability density: one over the mean reach distance": map(_fraction, densities),
        "5. The neighbours' mean density": [_fraction(densities[near.rows].mean()) for near in around],
        "6. LOF: step 5 over step 4": map(_fraction, factors),
        f"7. An outlier: LOF above {_EXAMPLE_THRESHOLD}": np.where(factors > _EXAMPLE_THRESHOLD, "yes", "no"),
    }
    outliers = listed(name for name, factor in zip(names, factors, strict=True) if factor > _EXAMPLE_THRESHOLD)
    return Section(
        "LOF step by step",
        [
            f"""The four sample points of {published.FRAUD_DETECTION}, with k = {_EXAMPLE_K}, Manhattan distances and a
            threshold of {_EXAMPLE_THRESHOLD}. The values come from a fitted `oddrow.LocalOutlierFactor`.""",
            table(
                ["step", *(f"{name} {point}" for name, point in _POINTS.items())],
                [[step, *cells] for step, cells in steps.items()],
            ),
        ],
        [
            Claim(
                f"The worked example's factors are {listed(map(_fraction, _EXACT_FACTORS))}",
                bool(np.allclose(factors, _EXACT_FACTORS, rtol=1e-12, atol=0)),
                f"{listed(f'{factor:.4g}' for factor in factors)}; the outliers are {outliers}",
            )
        ],
    )


def _fraction(value: float) -> str:
    return str(Fraction(value).limit_denominator(1000))
