"""Find the odd rows in a table, and say why."""

import importlib
from typing import TYPE_CHECKING, Any

from oddrow.runtime import limits as _limits  # noqa: F401  (it sizes the thread pool of Polars, so it must come first)
from oddrow.version import VERSION

if TYPE_CHECKING:
    from oddrow import plot as plot
    from oddrow import spark as spark
    from oddrow.api import Detector as Detector
    from oddrow.api import DriftWarning as DriftWarning
    from oddrow.api import load as load
    from oddrow.api import scan as scan
    from oddrow.density.sweep import dbscan_sweep as dbscan_sweep
    from oddrow.errors import OddrowError as OddrowError
    from oddrow.estimators.dbscan import DBSCAN as DBSCAN
    from oddrow.estimators.isolation_forest import IsolationForest as IsolationForest
    from oddrow.estimators.local_outlier_factor import LocalOutlierFactor as LocalOutlierFactor
    from oddrow.estimators.outlier_detector import OutlierDetector as OutlierDetector
    from oddrow.evaluation.thresholds import threshold_for_tpr as threshold_for_tpr
    from oddrow.export.conversion import onnx_inputs as onnx_inputs
    from oddrow.export.conversion import to_onnx as to_onnx
    from oddrow.forest.stability import stability_study as stability_study
    from oddrow.workflows.auditing import audit as audit
    from oddrow.workflows.evaluating import evaluate as evaluate
    from oddrow.workflows.exporting import save_onnx as save_onnx
    from oddrow.workflows.row_account import explain_row as explain_row
    from oddrow.workflows.runs import run as run
    from oddrow.workflows.study import stability as stability
    from oddrow.workflows.sweeping import sweep as sweep

__version__ = VERSION

# Names load on first use: Numba, Polars and scikit-learn together take seconds to import.
_HOMES = {
    "DBSCAN": "estimators.dbscan",
    "Detector": "api",
    "DriftWarning": "api",
    "IsolationForest": "estimators.isolation_forest",
    "LocalOutlierFactor": "estimators.local_outlier_factor",
    "OddrowError": "errors",
    "OutlierDetector": "estimators.outlier_detector",
    "audit": "workflows.auditing",
    "dbscan_sweep": "density.sweep",
    "evaluate": "workflows.evaluating",
    "explain_row": "workflows.row_account",
    "load": "api",
    "onnx_inputs": "export.conversion",
    "run": "workflows.runs",
    "save_onnx": "workflows.exporting",
    "scan": "api",
    "stability": "workflows.study",
    "stability_study": "forest.stability",
    "sweep": "workflows.sweeping",
    "threshold_for_tpr": "evaluation.thresholds",
    "to_onnx": "export.conversion",
}
_SUBMODULES = ("plot", "spark")

__all__ = list(_HOMES)


def _load(name: str) -> Any:
    if name in _SUBMODULES:
        return importlib.import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # a type checker that saw it would accept any name
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted([*globals(), *_HOMES, *_SUBMODULES])
