"""``Detector``, ``scan`` and ``load``: a table in, its rows scored, flagged and explained out."""

import copy
import datetime
import json
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, Unpack

import numpy as np
import polars as pl

from oddrow.columns.results import RESULT_COLUMNS, Result
from oddrow.detector.explanation import Explanation
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.key_cells import KeyCells
from oddrow.detector.keywords import CutChoice, File, NamedOptions, Options, checked
from oddrow.detector.options import FitOptions
from oddrow.detector.result import Scan, as_record, record_result
from oddrow.detector.storage.model_file import ModelFile, load_model, save_model
from oddrow.detector.threshold import CutRequest
from oddrow.errors import OddrowError
from oddrow.methods.settings import Names
from oddrow.pipeline.datasets import for_fitting, has_history, loaded, opened
from oddrow.pipeline.scanning import scan_table
from oddrow.pipeline.training import fit_and_scan, fit_detector, prepare
from oddrow.runtime.threads import limit_threads
from oddrow.tables.read.frames import records_table
from oddrow.tables.read.opening import is_database
from oddrow.tables.table import ReadOptions, Table

if TYPE_CHECKING:
    from oddrow.feedback.cross_validation import Learning
    from oddrow.pipeline.live import Live

_PLAIN_CELLS = frozenset({str, int, float, bool, type(None), datetime.date, datetime.datetime})
_RESULT_TEXT = {name: pl.String for name, kind in RESULT_COLUMNS.items() if kind is str}


class DriftWarning(UserWarning):
    """A column of the scored table is far from what it was in training."""


class Detector:
    """Learns what is usual in a table, then scores, flags and explains rows.

    A table is a path, a URL, a file object or a list of those; a pandas, Polars or Arrow frame; a 2-D array, a list of
    dicts, or one dict. For a database, ``query`` is a SELECT statement or the name of a table.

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
    **options
        The command line's other options, under the same names, such as ``rate=0.01`` or ``decimal=","``. ``roles`` and
        ``weight`` are dicts by column, and ``n_jobs`` limits the threads. ``top``, ``rate``, ``tpr`` or ``threshold``
        fixes a threshold on the training rows, which later tables are held to.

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
        label: str | int | None = None,
        ignore: Names | None = (),
        entity: str | None = None,
        time: str | None = None,
        random_state: int | None = 0,
        **options: Unpack[NamedOptions],
    ) -> None:
        self.n_jobs = options.pop("n_jobs", None)
        named = {"method": method, "label": label, "ignore": ignore, "entity": entity, "time": time}
        self.options = FitOptions.of({**named, "random_state": random_state, **options})
        self._fitted: FittedDetector | None = None
        self._inputs: tuple[Path, ...] = ()
        self._key_cells = KeyCells()

    @classmethod
    def from_fitted(cls, fitted: FittedDetector, inputs: tuple[Path, ...] = ()) -> Self:
        """A detector around a model that was fitted elsewhere, with the options that it was fitted with."""
        options = json.loads(fitted.options) if fitted.options else _evident_options(fitted)
        detector = cls(fitted.method, fitted.label, seed=fitted.seed, positive=fitted.positive, **options)
        detector._fitted, detector._inputs = fitted, inputs
        return detector

    def __repr__(self) -> str:
        state = "not fitted" if self._fitted is None else f"fitted on {self._fitted.n_training_rows:,} rows"
        return f"<oddrow.Detector {self.options.method}, {state}>"

    def _repr_html_(self) -> str | None:
        from oddrow.detector.notebook import as_html

        return None if self._fitted is None else as_html(self._fitted)

    @property
    def reading(self) -> ReadOptions:
        """How it reads history and other tables that come beside the one to score, which its query is not for."""
        return replace(own, query=None) if (own := self.options.reading).query is not None else own

    def reading_for(self, table: Any, query: str | None = None) -> ReadOptions:
        """How it reads a table to score. Without a ``query``, a database gets the detector's own."""
        if query is None:
            return self.options.reading if self.options.reading.query and is_database(table) else self.reading
        return replace(self.reading, query=query)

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

    @property
    def rules_(self) -> list[str]:
        """The relations between columns that it learned, one readable string each."""
        return self.fitted_.rules

    def fit(self, table: Any, *, query: str | None = None) -> Self:
        """Learn from the rows of ``table``, and return the detector. A large file is streamed."""
        with limit_threads(self.n_jobs):
            source = opened(table, self.reading_for(table, query or self.options.reading.query))
            scans = fit_detector(prepare(for_fitting(source, self.options), self.options), self.options)
        self._fitted, self._inputs = scans.detector, source.paths
        self._key_cells = KeyCells().with_those_of(source, scans.detector.layout)
        return self

    def anomaly_score(self, table: Any, *, history: Any = None, query: str | None = None) -> np.ndarray:
        """One score for each row; higher is more anomalous. ``history`` holds earlier rows of the same entities."""
        with limit_threads(self.n_jobs):
            if _is_record(table):
                return self.fitted_.score(self._record_values(table, history))
            return self._scan(loaded(table, self.reading_for(table, query)), history).scores

    def scan(self, table: Any, *, history: Any = None, query: str | None = None, **cut: Unpack[CutChoice]) -> Any:
        """The table with ``anomaly_score``, ``anomaly_p``, ``is_anomaly``, ``top_column`` and ``reason`` added.

        It is a frame of the same kind as ``table``, or else a Polars frame. Rows are flagged by the threshold that was
        fixed in training, unless ``top``, ``rate``, ``tpr`` or ``threshold`` sets one for this table.
        """
        if not cut and _is_plain_record(table):  # spares a service the table reader's cost
            return pl.DataFrame([table | self.scan_record(table, history=history)], schema_overrides=_RESULT_TEXT)
        if _is_record(table):
            self._require_history(history)
        with limit_threads(self.n_jobs):
            rows = loaded(table, self.reading_for(table, query), keep_text=True)
            scan = self._scan(rows, history, **checked(cut, CutChoice))
            return rows.native(scan.added_columns(), with_input=True)

    def scan_record(self, record: Mapping[str, Any], *, history: Any = None) -> Result:
        """What ``scan`` adds to one record, as a dict. No frame is built, which makes it the call for a service.

        A model with an entity needs that entity's earlier rows as ``history``; ``[]`` says that there are none.
        """
        record = as_record(record)
        return record_result(self.fitted_, record, self._record_values(record, history))

    def live(self, history: Any = None, *, state: File | None = None) -> "Live":
        """A service for a model with an entity: its ``scan_record`` scores a record, and then remembers it.

        Parameters
        ----------
        history : table, optional
            Earlier rows to start from. Those that the state has had already count once.
        state : path, optional
            A file in which to keep what it remembers, which then survives a restart.
        """
        from oddrow.pipeline.live import Live

        return Live(self.fitted_, self.reading, history, state)

    def explain(self, table: Any, *, history: Any = None, query: str | None = None) -> Any:
        """A frame with one contribution for each row and each column that the model uses; positive means to blame."""
        with limit_threads(self.n_jobs):
            rows, why = self._explanation(table, history, query)
            blame: dict[str | None, np.ndarray] = {}
            for name, own in zip(map(rows.origin.match, self.fitted_.inputs), why.contributions.T, strict=True):
                blame[name] = blame[name] + own if name in blame else own
        return rows.native(pl.DataFrame({name: blame[name] for name in rows.columns if name in blame}))

    def reasons(self, table: Any, *, history: Any = None, query: str | None = None) -> list[list[dict[str, Any]]]:
        """Each row's reasons as records, the strongest first, whether or not the row is flagged."""
        with limit_threads(self.n_jobs):
            return [[one.to_dict() for one in row] for row in self._explanation(table, history, query)[1].records]

    def learn(self, rows: Any, verdicts: Any = "verdict", *, history: Any = None) -> Self:
        """A new detector that has also been taught these verdicts. This one is left as it is.

        Parameters
        ----------
        rows : table
            Reviewed rows, or a review workbook.
        verdicts : array-like or str
            For each row 1 (confirmed), 0 (fine) or None (passed over); or the name of the column that holds them.
            A verdict replaces any that an earlier call gave on the same row.
        history : table, optional
            Earlier rows of the same entities.

        Examples
        --------
        >>> rows = [{"amount": 4 + row % 7 / 2} for row in range(200)]
        >>> better = Detector().fit(rows).learn([{"amount": 900}], [0])
        >>> better.scan([{"amount": 950}, {"amount": 9000}])["is_anomaly"].to_list()
        [False, True]
        """
        from oddrow.feedback.learning import learn
        from oddrow.feedback.reviewed import reviewed_rows

        with limit_threads(self.n_jobs):
            table, known = reviewed_rows(self.fitted_, rows, verdicts, self.reading)
            taught = copy.copy(self)
            taught._fitted = learn(self.fitted_, table, known, self._earlier(history))
        taught._inputs += table.paths
        taught._key_cells = self._key_cells.with_those_of(table, taught._fitted.layout)
        return taught

    def validate_verdicts(self) -> "Learning":
        """Whether the verdicts that it was taught helped, by cross-validation. Print the result, or read its fields."""
        from oddrow.feedback.cross_validation import cross_validate

        with limit_threads(self.n_jobs):
            return cross_validate(self.fitted_)

    def save(self, path: ModelFile) -> None:
        """Write the model file, which ``oddrow.load`` and ``oddrow score`` read, to a path or a binary file."""
        save_model(self.fitted_, path, self._inputs)

    def _scan(self, table: Table, history: Any, **cut: Any) -> Scan:
        result = scan_table(self.fitted_, table, self._earlier(history), CutRequest(**cut))
        warn_of_drift(result.drift(), stacklevel=4)
        return result

    def _explanation(self, table: Any, history: Any, query: str | None) -> tuple[Table, Explanation]:
        fitted, rows = self.fitted_, loaded(table, self.reading_for(table, query))
        values = fitted.layout.values(rows, self._earlier(history))
        return rows, Explanation(fitted, values, lambda: rows.cells().to_dict())

    def _record_values(self, record: Mapping[str, Any], history: Any) -> np.ndarray:
        self._require_history(history)
        if (earlier := self._earlier(history)) is None:
            return self.fitted_.layout.record(record, self.reading)
        return self.fitted_.layout.values(records_table([record], self.reading), earlier)

    def _require_history(self, history: Any) -> None:
        """A record alone shows no past, so a burst of payments would pass for first ones."""
        if history is None and (own := self.fitted_.layout.history):
            raise OddrowError(
                f"this model compares a row with the earlier rows of its {own.entity}; pass those as history=rows, "
                "or history=[] if there are none, or use live()"
            )

    def _earlier(self, history: Any) -> Table | None:
        if not has_history(history):
            return None
        return earlier if (earlier := loaded(history, self.reading)).n_rows else None


def scan(table: Any, **options: Unpack[Options]) -> Any:
    """Fit a detector to a table, and return the table with its rows scored, flagged and explained.

    Parameters
    ----------
    table : path, URL, file object, list of those, pandas, Polars or Arrow frame, 2-D array or list of dicts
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
    asked = Detector(**options)
    with limit_threads(asked.n_jobs):
        rows = loaded(table, asked.options.reading, keep_text=True)
        return rows.native(fit_and_scan(rows, asked.options).added_columns(), with_input=True)


def load(path: ModelFile) -> Detector:
    """The detector in a model file (a path or a binary file), which ``Detector.save`` or ``oddrow scan --save`` wrote.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     Detector("forest").fit(np.random.default_rng(0).normal(size=(500, 3))).save(f"{folder}/model.oddrow")
    ...     load(f"{folder}/model.oddrow")
    <oddrow.Detector forest, fitted on 500 rows>
    """
    fitted = load_model(path)
    try:
        return Detector.from_fitted(fitted)
    except (ValueError, TypeError, AttributeError) as error:
        raise OddrowError(f"{path} is damaged: its options cannot be read ({error})") from error


def warn_of_drift(sentences: Iterable[str], stacklevel: int) -> None:
    for sentence in sentences:
        warnings.warn(sentence, DriftWarning, stacklevel=stacklevel)


class _NotFittedError(OddrowError, AttributeError):
    """Also an AttributeError, so that ``hasattr`` works on the fitted attributes."""


def _evident_options(fitted: FittedDetector) -> dict[str, Any]:
    """What a model shows of its options, where its file did not keep them. A column that was kept out stays out."""
    history, unused = fitted.layout.history, fitted.schema.unused
    asked = {one.name: one.role for one in unused if one.why == "as asked" and one.role in ("identifier", "text")}
    named = {"entity": history.entity, "time": history.time} if history else {}
    return {"ignore": [one.name for one in unused if one.role == "ignored"], "roles": asked, **named} | dict(
        fitted.settings
    )


def _is_record(table: Any) -> bool:
    """Whether ``table`` is a dict of cells, rather than one of columns."""
    if not isinstance(table, dict):
        return False
    first = next(iter(table.values()), None)
    return isinstance(first, str) or not hasattr(first, "__len__")


def _is_plain_record(table: Any) -> bool:
    """Whether ``table`` is a record that Polars takes as it is, beside the added columns."""
    return isinstance(table, dict) and all(
        type(name) is str and name not in RESULT_COLUMNS and type(cell) in _PLAIN_CELLS for name, cell in table.items()
    )
