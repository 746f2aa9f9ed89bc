import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score

from oddrow import OddrowError
from oddrow.detector.options import FitOptions
from oddrow.evaluation.metrics import evaluate
from oddrow.pipeline import comparison
from oddrow.pipeline.comparison import Design, compare
from oddrow.pipeline.training import fit_detector, prepare
from oddrow.tables.read.opening import read_table

FOREST, LOF = FitOptions("forest", label="y"), FitOptions("lof", label="y")


@pytest.fixture(scope="module")
def training():
    labels = np.arange(600) < 12
    X = np.random.default_rng(0).normal(size=(600, 2)) * np.where(labels, 5, 1)[:, None]
    return prepare(read_table(pl.DataFrame({"a": X[:, 0], "noise_1": X[:, 1], "y": labels})), FOREST)


@pytest.fixture
def scans(monkeypatch):
    """Every scan that a comparison makes, its warm-ups included."""
    made = []

    def recording(*arguments):
        made.append((found := fit_detector(*arguments)).whole())
        return found

    monkeypatch.setattr(comparison, "fit_detector", recording)
    return made


def test_one_run_equals_a_scan(training):
    for result, options in zip(compare(training, [FOREST, LOF], Design()).results, [FOREST, LOF], strict=True):
        scan = fit_detector(training, options).whole()
        assert result.evaluation == evaluate(scan.known, scan.scores, scan.is_anomaly)


def test_shuffling_moves_the_forest_but_not_lof(training):
    forest, lof = compare(training, [FOREST, LOF], Design(shuffles=3)).results
    assert len({run.average_precision for run in forest.evaluations}) > 1
    assert len({run.average_precision for run in lof.evaluations}) == 1
    assert lof.confusion.rows == 1800


def test_samples_are_shared_by_the_methods_and_pooled_even_without_anomalies(training, scans):
    forest, _ = compare(training, [FOREST, LOF], Design(shuffles=8, rows=40)).results
    ours, theirs = scans[1:9], scans[10:]
    assert all(np.array_equal(a.values, b.values) for a, b in zip(ours, theirs, strict=True))
    areas = [roc_auc_score(scan.known, scan.scores) for scan in ours if scan.known.any()]
    assert 1 < len(areas) < 8
    assert forest.evaluation.roc_auc == pytest.approx(np.mean(areas))
    assert forest.evaluation.confusion.rows == 320
    assert forest.evaluation.confusion.flagged == sum(scan.n_flagged for scan in ours)


def test_noise_adds_columns_to_the_same_rows_and_hurts_lof(training, scans):
    (plain,), (noisy,) = (compare(training, [LOF], Design(rows=500, noise=noise)).results for noise in (0, 100))
    np.testing.assert_array_equal(scans[1].values, scans[3].values[:, :2])
    assert len(set(scans[3].detector.columns)) == scans[3].values.shape[1] == 102
    assert noisy.evaluation.average_precision < plain.evaluation.average_precision


@pytest.mark.parametrize("design", [{"shuffles": 0}, {"rows": 1}, {"rows": 601}, {"noise": -1}, {"noise": 10**9}])
def test_an_impossible_design_is_named(training, design):
    with pytest.raises(OddrowError, match=next(iter(design))):
        compare(training, [FOREST], Design(**design))
