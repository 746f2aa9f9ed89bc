"""One sentence for a row, in the user's columns and units, about the features that made most of its score."""

import numpy as np

from oddrow.detector.explanation import Explanation
from oddrow.methods.auto.features import DATE, EMPTY, HOUR, LEVEL, NUMBER, WEEKDAY, Spec
from oddrow.methods.auto.model import AutoModel
from oddrow.methods.auto.score import feature_contributions, in_blocks, summed_by
from oddrow.neighbors.reference import by_row
from oddrow.reasons import wording
from oddrow.tables.cells.times import weekday

_CANDIDATES = 2 * wording.MOST_CLAUSES  # some only repeat another
_ODD_ALONE = 1.6  # a smaller feature is ordinary by itself: 1.6 standard deviations, or one row in five
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")


def auto_reasons(model: AutoModel, rows: Explanation) -> tuple[np.ndarray, list[str]]:
    """For each row, the column most to blame and a sentence that starts with it."""
    writer, values = _Writer(model, rows), rows.values
    count = min(_CANDIDATES, len(model.features))
    chosen, is_odd = np.empty((len(values), count), np.intp), np.empty((len(values), count), bool)
    top_features, sources = np.empty(len(values), np.intp), rows.detector.layout.sources

    def choose(part: slice) -> None:
        top_features[part], chosen[part], is_odd[part] = _main_features(model, values[part], sources, count)

    in_blocks(choose, len(values), 4 * len(model.features))
    sentences = list(map(writer.sentence, range(len(values)), chosen.tolist(), is_odd.tolist()))
    return model.features.columns[top_features], sentences


def _main_features(
    model: AutoModel, values: np.ndarray, sources: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The top feature; those most to blame, with -1 for a minor one; and whether each is odd by itself.

    The top one, which comes first, is the leading feature of the table column with the largest contribution.
    """
    tiles = model.features.tiles(values)
    blame = feature_contributions(model, tiles)[: len(values)]
    owners = sources[model.features.columns]
    top_column = summed_by(owners, blame, owners.max() + 1).argmax(axis=1, keepdims=True)
    first = np.where(owners == top_column, blame, -np.inf).argmax(axis=1, keepdims=True)
    ranking = -blame
    np.put_along_axis(ranking, first, -np.inf, axis=1)
    features = np.argsort(ranking, axis=1, kind="stable")[:, :count]
    amounts = np.take_along_axis(blame, features, axis=1)
    sizes = np.abs(np.take_along_axis(by_row(tiles)[: len(values)], features, axis=1))
    is_odd = np.where(features < model.n_varied, sizes >= _ODD_ALONE, amounts > 0)
    features[amounts <= wording.LEAST_SHARE * amounts[:, :1].clip(0)] = -1
    return first[:, 0], features, is_odd


class _Writer:
    def __init__(self, model: AutoModel, rows: Explanation) -> None:
        layout = rows.detector.layout
        self.model, self.rows, self.values = model, rows, rows.values
        self.columns, self.sources = layout.schema.columns, layout.sources.tolist()
        self.plan = layout.history.plan if layout.history else None
        self.n_own = len(self.columns)  # the plan's columns come after these

    def sentence(self, row: int, features: list[int], is_odd: list[bool]) -> str:
        told: dict[object, tuple[Spec, bool]] = {}
        listed = self.model.features.listed
        leads_alone = None
        for feature, is_far in zip(features, is_odd, strict=True):
            if feature < 0 or len(told) == wording.MOST_CLAUSES:
                continue
            spec = listed[feature]
            odd = is_far and not self._is_in_usual_range(row, spec)
            leads_alone = odd if leads_alone is None else leads_alone
            if odd or not leads_alone:  # after a cell that is odd by itself, an ordinary one is not worth reading
                told.setdefault(self._subject(row, spec, odd), (spec, odd))
        ordinary = [self.rows.cell(row, self.sources[spec.column]) for spec, odd in told.values() if not odd]
        clauses = [wording.in_combination(ordinary, self.model.n_columns)] if ordinary else []
        previous = -1
        for spec, odd in told.values():
            if odd:
                clauses.append(self._clause(row, spec, self.sources[spec.column] == previous))
                previous = self.sources[spec.column]
        return wording.sentence(clauses)

    def _is_in_usual_range(self, row: int, spec: Spec) -> bool:
        """A skewed column's number can be far from the median and still within the range that a clause would quote."""
        if spec.kind != NUMBER or spec.column >= self.n_own:
            return False
        low, high, _ = self.model.features.usual_range(spec.column, self.values, row)
        return low <= self.values.item(row, spec.column) <= high

    def _subject(self, row: int, spec: Spec, is_odd: bool) -> object:
        """Equal for clauses that would say the same thing, such as one amount in two columns."""
        if not is_odd:
            return self.sources[spec.column]
        if self.plan and spec.column >= self.n_own:
            return "count" if self.plan.measures[spec.column - self.n_own] in ("hour", "day") else spec
        value = self.values.item(row, spec.column)
        if self.columns[spec.column].role == "boolean" and value not in (0, 1):
            return spec.column
        could_be_chance = value % 1 == 0 and abs(value) < 100
        return (value,) if spec.kind == NUMBER and not could_be_chance else spec

    def _clause(self, row: int, spec: Spec, was_named: bool) -> str:
        value, source = self.values.item(row, spec.column), self.sources[spec.column]
        if self.plan and spec.column >= self.n_own:
            return self.plan.phrase(spec.column - self.n_own, value, "it" if was_named else self.rows.cell(row, source))
        column = self.columns[source]
        if spec.kind in (NUMBER, DATE, LEVEL) and column.role == "boolean" and value not in (0, 1):
            return self.rows.rarity(row, source)
        if spec.kind in (NUMBER, DATE):
            return self.rows.out_of_range(row, source)
        cell = self.rows.cell(row, source)
        if spec.kind == EMPTY:
            return wording.emptiness(column, value, cell)
        if spec.kind == HOUR:
            return f"{cell} is at an hour with few rows"
        if spec.kind == WEEKDAY:
            return f"{cell} is on a {_WEEKDAYS[int(weekday(value))]}, a day with few rows"
        if spec.parent >= 0:
            return f"{cell} is rare {self.rows.where(row, spec.parent)}"
        return self.rows.rarity(row, source) if column.role == "category" else f"{cell} is rare"
