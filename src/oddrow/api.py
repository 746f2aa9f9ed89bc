"""``Detector``, ``scan`` and ``load``: a table in, its rows scored, flagged and explained out."""

import dataclasses
import datetime
import os
import secrets
import warnings
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import polars as pl

from oddrow.detector.explanation import Explanation
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan
from oddrow.detector.storage.model_file import load_model, save_model
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.pipeline.fit import fit_and_scan, scan_table
from oddrow.runtime.threads import limit_threads
from oddrow.tables.read.opening import read_table
from oddrow.tables.table import ReadOptions, Table

_PLAIN_CELLS = frozenset({str, int, float, bool, type(None), datetime.date, datetime.datetime})
_ADDED_TEXT = {"top_column": pl.String, "reason": pl.String}
_ADDED = frozenset({"anomaly_score", "anomaly_p", "is_anomaly", *_ADDED_TEXT})


class DriftWarning(UserWarning):
    """A column of the scored table is far from what it was in training."""


class Detector:
    """Learns what is usual in a table, then scores, flags and explains rows.

    A table is a path, a pandas, Polars or Arrow frame, a 2-D array, a list of dicts, or one dict.

    Parameters
    ----------
    method : {"auto", "forest", "robust", "extended", "lof", "dbscan"}
    label : str, optional
        A column of known anomalies. The model never sees it, nor a yes/no column with a name such as ``is_fraud``.
    ignore : str or iterable of str
        Columns to keep from the model.
    entity, time : str, optional
        With both, each row is also compared with the earlier rows of its entity, such as a card.
    random_state : int or None
        The seed; None draws a fresh one. It can also be given as ``seed``.
    n_jobs : int, optional
        How many threads to use; by default every core.
    **options
        The command line's other options, under the same names:

        - at most one of ``top``, ``rate``, ``tpr`` and ``threshold``. It fixes a threshold on the training rows,
          which later tables are held to.
        - the method's settings: ``trees``, ``sample_size``, ``extension_level``; ``k``; ``eps``, ``min_samples``;
          ``metric``, ``scale``.
        - ``roles``, a dict from column to role, and ``positive``, the label's value for an anomaly.
        - for files: ``encoding``, ``separator``, ``sheet``, ``decimal`` and ``day_first``.

    Examples
    --------
    >>> rows = [{"shop": "bakery", "amount": 4 + row % 7 / 2} for row in range(200)]
    >>> detector = Detector().fit(rows)
    >>> detector.scan([{"shop": "bakery", "amount": 5}, {"shop": "bakery", "amount": 900}])["is_anomaly"].to_list()
    [False, True]
    """

    def __init__(
        self,
        method: str = "auto",
        label: str | None = None,
        ignore: str | Iterable[str] = (),
        entity: str | None = None,
        time: str | None = None,
        random_state: int | None = 0,
        *,
        n_jobs: int | None = None,
        **options: Any,
    ) -> None:
        if not isinstance(method, str):
            raise OddrowError("Detector takes a method's name and options; give the table to its fit(table)")
        if not isinstance(label, str | int | None):
            raise OddrowError("label is the name of a column; add the labels to the table, and give that name")
        seed = options.pop("seed", random_state)
        self.n_jobs = n_jobs
        self.reading: ReadOptions = _taken(ReadOptions, options)
        self.options = FitOptions(
            method=method,
            label=None if label is None else str(label),
            positive=options.pop("positive", None),
            ignore=(str(ignore),)
            if isinstance(ignore, str | int)
            else tuple(map(str, () if ignore is None else ignore)),
            roles=options.pop("roles", None) or {},
            entity=entity,
            time=time,
            seed=secrets.randbits(63) if seed is None else seed,
            cut=_taken(CutRequest, options),
            settings=options,
        )
        self._fitted: FittedDetector | None = None
        self._inputs: tuple[Path, ...] = ()

    @classmethod
    def from_fitted(cls, fitted: FittedDetector) -> Self:
        """A detector around a model that was fitted elsewhere."""
        history = fitted.layout.history
        detector = cls(
            fitted.method,
            fitted.label,
            [unused.name for unused in fitted.schema.unused if unused.role == "ignored"],
            history.entity if history else None,
            history.time if history else None,
            fitted.seed,
            positive=fitted.positive,
        )
        detector.options = dataclasses.replace(detector.options, settings=dict(fitted.settings))
        detector._fitted = fitted
        return detector

    def __repr__(self) -> str:
        state = "not fitted" if self._fitted is None else f"fitted on {self._fitted.n_training_rows:,} rows"
        return f"<oddrow.Detector {self.options.method}, {state}>"

    @property
    def fitted_(self) -> FittedDetector:
        """The fitted model, a frozen dataclass."""
        if self._fitted is None:
            raise _NotFittedError("this detector has not been fitted; call fit(table) first")
        return self._fitted

    @property
    def threshold_(self) -> float:
        """Rows that score this or more are flagged."""
        return self.fitted_.cut.threshold

    @property
    def roles_(self) -> dict[str, str]:
        """The role that each training column was given."""
        return {name: role for name, role, _ in self.fitted_.schema.summary()}

    def fit(self, table: Any) -> Self:
        """Learn from the rows of ``table``, and return the detector."""
        self._fit(read_table(table, self.reading))
        return self

    def anomaly_score(self, table: Any, *, history: Any = None) -> np.ndarray:
        """One score for each row; higher is more anomalous. ``history`` holds earlier rows of the same entities."""
        with limit_threads(self.n_jobs):
            if history is None and _is_record(table):
                return self.fitted_.model.score(self.fitted_.layout.record(table))
            return self._scan(read_table(table, self.reading), history).scores

    def scan(
        self,
        table: Any,
        *,
        history: Any = None,
        top: int | None = None,
        rate: float | None = None,
        tpr: float | None = None,
        threshold: float | None = None,
    ) -> Any:
        """The table with ``anomaly_score``, ``anomaly_p``, ``is_anomaly``, ``top_column`` and ``reason`` added.

        It is a frame of the same kind as ``table``, or else a Polars frame. Rows are flagged by the threshold that was
        fixed in training, unless ``top``, ``rate``, ``tpr`` or ``threshold`` sets one for this table.
        """
        cut = CutRequest(top, rate, tpr, threshold)
        if history is None and not cut and _is_plain_record(table):  # spares a service the table reader's cost
            return pl.DataFrame([table | self.scan_record(table)], schema_overrides=_ADDED_TEXT)
        rows = read_table(table, self.reading, keep_text=True)
        with limit_threads(self.n_jobs):
            return rows.native(self._scan(rows, history, cut).added_columns(), with_input=True)

    def scan_record(self, record: Mapping[str, Any]) -> dict[str, Any]:
        """What ``scan`` adds to one record, as a dict. No frame is built, which makes it the call for a service."""
        if not hasattr(record, "keys"):
            raise OddrowError(f"a record is a dict from column to cell, not a {type(record).__name__}; use scan")
        fitted, record = self.fitted_, dict(record)  # such as a pandas row
        values = fitted.layout.record(record)
        scores = fitted.model.score(values)
        score = float(scores[0])
        flagged = score >= fitted.cut.threshold
        why = Explanation(fitted, values, lambda: {name: [cell] for name, cell in record.items()})
        return {
            "anomaly_score": score,
            "anomaly_p": float(fitted.calibration.p_value(scores)[0]),
            "is_anomaly": flagged,
            "top_column": why.top_columns[0] if flagged else None,
            "reason": why.reasons[0] if flagged else None,
        }

    def explain(self, table: Any, *, history: Any = None) -> Any:
        """A frame with one contribution for each row and each column that the model uses; positive means to blame."""
        fitted, rows = self.fitted_, read_table(table, self.reading)
        with limit_threads(self.n_jobs):
            why = Explanation(fitted, fitted.layout.values(rows, self._earlier(history)), dict)
            frame = pl.DataFrame(why.contributions, schema=list(map(rows.find, why.columns)), orient="row")
        used = set(frame.columns)
        return rows.native(frame[[name for name in rows.columns if name in used]])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model file, which ``oddrow.load`` and ``oddrow score`` read."""
        save_model(self.fitted_, path, self._inputs)

    def _fit(self, table: Table) -> Scan:
        with limit_threads(self.n_jobs):
            result = fit_and_scan(table, self.options)
        self._fitted, self._inputs = result.detector, table.paths
        return result

    def _scan(self, table: Table, history: Any, cut: CutRequest | None = None) -> Scan:
        result = scan_table(self.fitted_, table, self._earlier(history), cut)
        for sentence in result.drift():
            warnings.warn(sentence, DriftWarning, stacklevel=3)
        return result

    def _earlier(self, history: Any) -> Table | None:
        return None if history is None else read_table(history, self.reading)


def scan(table: Any, **options: Any) -> Any:
    """Fit a detector to a table, and return the table with its rows scored, flagged and explained.

    Parameters
    ----------
    table : path, pandas, Polars or Arrow frame, 2-D array or list of dicts
    **options
        Those of `Detector`.

    Returns
    -------
    frame
        Every row in its place, plus ``anomaly_score``, ``anomaly_p``, ``is_anomaly``, ``top_column`` and ``reason``.
        It is of the same kind as ``table`` where that is a frame, and otherwise a Polars frame.

    Examples
    --------
    >>> rows = [{"amount": 4 + row % 7 / 2} for row in range(200)] + [{"amount": 900}]
    >>> scan(rows).filter("is_anomaly")["top_column"].to_list()
    ['amount']
    """
    detector = Detector(**options)
    rows = read_table(table, detector.reading, keep_text=True)
    with limit_threads(detector.n_jobs):
        return rows.native(detector._fit(rows).added_columns(), with_input=True)


def load(path: str | os.PathLike[str]) -> Detector:
    """The detector in a model file, which ``Detector.save`` or ``oddrow scan --save`` wrote.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Detector("forest").fit(np.random.default_rng(0).normal(size=(500, 3))).save(f"{folder}/model.oddrow")
    ...     load(f"{folder}/model.oddrow")
    <oddrow.Detector forest, fitted on 500 rows>
    """
    return Detector.from_fitted(load_model(path))


class _NotFittedError(OddrowError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` works on the fitted attributes."""


def _taken(cls: Any, options: dict[str, Any]) -> Any:
    """A dataclass built from the options that are its fields, which are removed."""
    return cls(**{field.name: options.pop(field.name) for field in dataclasses.fields(cls) if field.name in options})


def _is_record(table: Any) -> bool:
    """Whether ``table`` is a dict of cells, rather than one of columns."""
    if not isinstance(table, dict):
        return False
    first = next(iter(table.values()), None)
    return isinstance(first, str) or not hasattr(first, "__len__")


def _is_plain_record(table: Any) -> bool:
    """Whether ``table`` is a record that Polars takes as it is, beside the added columns."""
    return isinstance(table, dict) and all(
        type(name) is str and name not in _ADDED and type(cell) in _PLAIN_CELLS for name, cell in table.items()
    )
