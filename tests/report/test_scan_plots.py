import numpy as np
import pytest

from oddrow.detector.options import FitOptions
from oddrow.pipeline.comparison import Design, compare
from oddrow.pipeline.training import prepare
from oddrow.report.comparison_tables import comparison_tables
from oddrow.report.scan_plots import comparison_curves
from oddrow.tables.read.opening import read_table
from tests.report.scans import payments


def test_over_shuffles_the_curves_agree_with_the_table():
    options = FitOptions(label="fraud", method="forest")
    training = prepare(read_table(payments().with_columns(fraud=np.arange(1500) % 20 == 7)), options)
    comparison = compare(training, [options], Design(shuffles=4, rows=200))
    (_, *figures, _), pictures = comparison_tables(comparison)[0].lines[0], comparison_curves(comparison)
    for figure, ax in zip(figures, pictures.values(), strict=True):
        mean, curve = figure.split()[0], ax.lines[-1]
        assert curve.get_label() == f"forest {mean}"
        assert np.trapezoid(curve.get_ydata(), curve.get_xdata()) == pytest.approx(float(mean), abs=0.002)
