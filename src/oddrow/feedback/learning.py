"""From a detector and verdicts on a table's rows to a taught detector."""

import json
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from oddrow.columns.layout import Layout
from oddrow.columns.population import Population, row_hashes
from oddrow.columns.profile import Profile
from oddrow.detector.calibration import calibrate
from oddrow.detector.fitted import FittedDetector
from oddrow.detector.result import Scan
from oddrow.detector.threshold import Cut, CutRequest
from oddrow.detector.unreadable import Readable
from oddrow.errors import OddrowError
from oddrow.feedback.party_keys import with_added_keys, with_every_key, without_idle_keys
from oddrow.feedback.teach import scores_as_new, teach
from oddrow.methods.model import Model
from oddrow.methods.taught.background import CodedBackground, RawBackground, background_rows
from oddrow.methods.taught.model import Lessons, TaughtModel
from oddrow.methods.taught.signals import Signals, findings
from oddrow.runtime.progress import listener
from oddrow.tables.table import Table

_RULE = "rows that stand out and repeat no cleared row, or that are like confirmed rows"
_FEWEST_ORDINARY_ROWS = 200  # fewer are likely to be just the reviewed ones
_DROPPED_BITS = 20  # of a float's 52; a spreadsheet keeps only 15 digits, and times only to the millisecond


@dataclass(frozen=True, eq=False)
class Candidates:
    """A table's rows, read once, so that verdicts on any of them can be learned and all of them ranked again.

    Examples
    --------
    After each click, a page would do this with all the verdicts so far::

        taught = candidates.learn(rows, verdicts)
        scores = candidates.scores(taught)
    """

    detector: FittedDetector  # the one that verdicts are added to
    layout: Layout  # the detector's, with every key that the table has
    values: np.ndarray
    lacks_history: bool = False  # the rows were picked out of their table, so their history is not known
    untaught_scores: np.ndarray | None = None  # where a scan has them already

    @classmethod
    def of(cls, detector: FittedDetector, table: Table, history: Table | None = None) -> "Candidates":
        """``history`` holds earlier rows of the same entities. A review workbook brings each row's own along."""
        layout = with_every_key(detector, table)
        layout.schema.accept_unreadable(table)
        values = layout.values(table, history)
        if layout.history and all(name in table.columns for name in layout.history.plan.names):
            carried = table.frame[list(layout.history.plan.names)].cast(pl.Float64, strict=False).to_numpy()
            values = np.hstack([values[:, : len(layout.schema.columns)], carried, values[:, layout.first_key :]])
        return cls(detector, layout, values)

    @classmethod
    def of_scan(cls, scan: Scan) -> "Candidates":
        """From the scan of a whole table. Only the keys that its detector did not need are read."""
        detector, layout = scan.detector, with_every_key(scan.detector, scan.table)
        values, at_hand = scan.values, [key.is_needed for key in detector.layout.keys]
        unread = [at for at, key in enumerate(layout.keys) if key.is_needed and not any(at_hand[at : at + 1])]
        if unread or len(layout.keys) > len(at_hand):
            values = np.full((scan.n_rows, len(layout.kinds)), np.nan, order="F")
            values[:, : scan.values.shape[1]] = scan.values
            for at in unread:
                values[:, layout.first_key + at] = layout.keys[at].read(scan.table, layout.schema, values)
        is_untouched = not (detector.n_verdicts or len(Readable.of(scan.values).rows))
        return cls(detector, layout, values, untaught_scores=scan.scores if is_untouched else None)

    def learn(self, rows: np.ndarray, verdicts: np.ndarray) -> FittedDetector:
        """The detector, taught that these rows are confirmed (1) or fine (0). It is itself if there are none."""
        if not len(rows):
            return self.detector
        lessons = self._lessons(np.asarray(rows), np.asarray(verdicts))
        if isinstance(model := self.detector.model, TaughtModel):
            lessons = _merged(model.lessons, lessons)
        n_untaught = self._untaught.n_columns
        layout, signals = without_idle_keys(self.layout, self._signals, lessons, self.detector.layout, n_untaught)
        ordinary = self._background.seen_by(signals, layout)
        taught = teach(self._untaught, self._flagged_from, ordinary, lessons, self.detector.seed)
        taught = replace(taught, n_added=len(layout.kinds) - n_untaught)
        scores = scores_as_new(taught, ordinary.rows)
        return replace(
            self.detector,
            layout=layout,
            profile=_resized(self.detector.profile, len(layout.kinds)),
            model=taught,
            calibration=calibrate(scores),
            cut=self._cut(scores, taught.blend.flag_level),
            background=self._background,
        )

    def scores(self, detector: FittedDetector) -> np.ndarray:
        """Every row's score under what ``learn`` gave. Nothing is read or scored again that verdicts do not change."""
        model = detector.model
        values, found = self._readable.values, self._found
        scores = model.rescore(values, found) if isinstance(model, TaughtModel) else found[:, 0].copy()
        return self._readable.flagged(scores, detector.cut.threshold)

    def values_for(self, detector: FittedDetector) -> np.ndarray:
        """The values as a scan by that detector holds them, for explaining its scores."""
        return self.values[:, : len(detector.layout.kinds)]

    @cached_property
    def fingerprints(self) -> np.ndarray:
        """What makes two rows the same one, in any file and after a spreadsheet has saved them."""
        return self._fingerprints(self.values)

    @cached_property
    def _readable(self) -> Readable:
        return Readable.of(self.values)

    @cached_property
    def _found(self) -> np.ndarray:
        return findings(self._untaught, self._readable.values, self.untaught_scores)

    @property
    def _untaught(self) -> Model:
        model = self.detector.model
        return model.untaught if isinstance(model, TaughtModel) else model

    @cached_property
    def _background(self) -> CodedBackground:
        if self.detector.background is not None:
            return self.detector.background.for_saving()
        if len(self.values) < _FEWEST_ORDINARY_ROWS:
            raise OddrowError(
                "this model is from oddrow 0.1.0, which kept no ordinary rows to learn against; fit it again, or "
                "give the whole table with a column of verdicts that is empty where there is none"
            )
        sample = Population(self.values, self.detector.seed).sample(background_rows(self.values.shape[1]))
        return RawBackground(self.detector.layout, self._untaught, sample).for_saving()

    @cached_property
    def _signals(self) -> Signals:
        return with_added_keys(self._background.signals, self.layout, self._untaught.n_columns)

    def _fingerprints(self, values: np.ndarray) -> np.ndarray:
        cells = values[:, : len(self.layout.schema.columns)].astype(np.float64)
        rounded = (cells.view(np.int64) + 2 ** (_DROPPED_BITS - 1)) & -(2**_DROPPED_BITS)
        keys = values[:, [kind == "key" for kind in self.layout.kinds]]
        return row_hashes(np.hstack([np.where(np.isfinite(cells), rounded.view(np.float64), cells), keys]))

    def _lessons(self, rows: np.ndarray, verdicts: np.ndarray) -> Lessons:
        values, fingerprints = self._readable.values[rows], self._fingerprints(self.values[rows])
        coded = self._signals.coded(values, findings(self._untaught, values))
        if self.lacks_history:  # an ordinary row's stands in, so that the trees find nothing in it
            columns, ordinary = self._signals.of_values.columns, self._background.rows
            derived = np.flatnonzero(columns >= len(self.layout.schema.columns))
            coded.codes[derived] = ordinary.codes[derived][:, fingerprints % len(ordinary)]
        # Equal rows may differ in their history. The oddest stands for them, wherever it came.
        order = np.lexsort((*coded.codes, -coded.scores, fingerprints))
        distinct, firsts, counts = np.unique(fingerprints[order], return_index=True, return_counts=True)
        shares = np.add.reduceat(verdicts[order].astype(np.float64), firsts) / counts
        return Lessons(distinct, coded[order[firsts]], shares.astype(np.float32))

    @property
    def _flagged_from(self) -> float:
        model = self.detector.model
        return model.blend.flagged_from if isinstance(model, TaughtModel) else self.detector.cut.threshold

    def _cut(self, scores: np.ndarray, flag_level: float) -> Cut:
        """``top`` and ``rate`` still cap the share that is flagged, but no ordinary row takes a cleared one's place."""
        options, n_rows = json.loads(self.detector.options or "{}"), self.detector.n_training_rows
        if asked := CutRequest(options.get("top"), options.get("rate")):
            count = CutRequest(rate=min(1.0, asked.count(n_rows) / n_rows)).count(len(scores))
            if (threshold := np.partition(scores, -count)[-count]) >= flag_level:
                return asked.lasting(asked.cut_at(threshold))
        return Cut(flag_level, _RULE)


def learn(detector: FittedDetector, table: Table, verdicts: np.ndarray, history: Table | None = None) -> FittedDetector:
    """The detector, taught one verdict for each row of a table: 1, 0, or -1 for none."""
    if not len(rows := np.flatnonzero(verdicts >= 0)):
        raise OddrowError(f"{table.name} has no verdict yet; mark some rows confirmed or fine")
    candidates, own = Candidates.of(detector, table, history), detector.layout.history
    is_excerpt = 2 * len(rows) > table.n_rows and 2 * table.n_rows < detector.n_training_rows
    if own and history is None and is_excerpt and own.plan.names[0] not in table.columns:
        listener().note(f"Nothing is learned from each {own.entity}'s earlier rows; --history supplies them.")
        candidates = replace(candidates, lacks_history=True)
    return candidates.learn(rows, verdicts[rows])


def _merged(earlier: Lessons, later: Lessons) -> Lessons:
    fingerprints, firsts = np.unique(np.append(later.fingerprints, earlier.fingerprints), return_index=True)
    verdicts = np.append(later.verdicts, earlier.verdicts)
    return Lessons(fingerprints, later.rows.joined(earlier.rows)[firsts], verdicts[firsts])


def _resized(profile: Profile, n_columns: int) -> Profile:
    """Nothing reads the profile of a key, so an added one repeats the last column's."""
    columns = np.minimum(np.arange(n_columns), len(profile.empty) - 1)
    names = "quantiles", "below", "up_to", "empty"
    return replace(profile, **{name: getattr(profile, name).take(columns, axis=-1) for name in names})
