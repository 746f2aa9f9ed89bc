"""Scores, and their exact split among features and columns."""

from collections.abc import Callable

import numpy as np

from oddrow.methods.auto.model import AutoModel, excess
from oddrow.neighbors.reference import TILE_ROWS, by_row
from oddrow.runtime.threads import run_chunks

_QUIETER_WEIGHT = 0.1  # both distances always count this much, which orders rows whose odd cells tie
_LOUDEST_WEIGHT = 1 - 2 * _QUIETER_WEIGHT
_BLOCK_CELLS = 1 << 17
_FEATURE_NS = 12


def auto_scores(model: AutoModel, values: np.ndarray) -> np.ndarray:
    """One score for each row. Higher is odder, and no row's score depends on the others."""
    scores = np.empty(len(values))

    def score_block(rows: slice) -> None:
        scores[rows] = verdicts(model, evidence(model, values[rows]))

    in_blocks(score_block, len(values), len(model.features), "Scoring")
    return scores


def evidence(model: AutoModel, values: np.ndarray) -> np.ndarray:
    """The three witnesses' testimony on some rows, and then what their guards add, with shape (4, rows)."""
    tiles = model.features.tiles(values)
    found = np.zeros((4, len(tiles), TILE_ROWS))
    found[:3] = model.witnesses.testimony(tiles)
    if (guards := _tripped_guards(model, tiles)) is not None:
        found[3] = guards.sum(axis=1)
    return found.reshape(4, -1)[:, : len(values)]


def verdicts(model: AutoModel, found: np.ndarray) -> np.ndarray:
    """The scores that ``evidence`` leads to."""
    scores = _combined(_voices(_standardised(model, found[:3]), model.threshold))
    return np.where(found[3], np.maximum(scores, 0) + found[3], scores) if found[3].any() else scores


def auto_contributions(model: AutoModel, values: np.ndarray) -> np.ndarray:
    """Each row's score split among the columns. Positive is to blame; negative is more ordinary than most."""
    contributions = np.empty((len(values), model.n_columns))

    def explain_block(rows: slice) -> None:
        blame = feature_contributions(model, model.features.tiles(values[rows]))
        contributions[rows] = summed_by(model.features.columns, blame[: rows.stop - rows.start], model.n_columns)

    in_blocks(explain_block, len(values), 4 * len(model.features))
    return contributions


def feature_contributions(model: AutoModel, tiles: np.ndarray) -> np.ndarray:
    """The same split among the features, with one row for each lane of the tiles."""
    witnesses = model.witnesses
    plain = _standardised(model, witnesses.testimony(tiles).reshape(3, -1))
    voices = _voices(plain, model.threshold)
    shares = _LOUDEST_WEIGHT * (np.arange(3)[:, None] == voices.argmax(axis=0))
    shares[:2] += _QUIETER_WEIGHT
    shares *= np.divide(voices, plain, out=np.ones_like(plain), where=plain != 0) / model.spreads[:, None]
    blame = np.zeros((plain.shape[1], len(model.features)))
    parts = witnesses.core.gaps(tiles), witnesses.neighbours.gaps(tiles), by_row(witnesses.cell_surprises(tiles)[0])
    for part, usual, share in zip(parts, model.usual_parts, shares, strict=True):
        blame[:, : part.shape[1]] += (part - usual[: part.shape[1]]) * share[:, None]
    if (guards := _tripped_guards(model, tiles)) is not None:
        blame[guards.any(axis=1).ravel() & (_combined(voices) < 0)] = 0
        blame[:, model.n_varied :] = by_row(guards)
    return blame


def summed_by(owners: np.ndarray, by_feature: np.ndarray, n_columns: int) -> np.ndarray:
    """Add up the features that belong to each column."""
    n_rows = len(by_feature)
    cells = np.arange(n_rows)[:, None] * n_columns + owners
    return np.bincount(cells.ravel(), by_feature.ravel(), n_rows * n_columns).reshape(n_rows, -1)


def in_blocks(task: Callable[[slice], object], n_rows: int, width: int, label: str | None = None) -> None:
    """Run ``task`` on whole tiles of rows, few enough that ``width`` numbers for each stay in the cache."""
    size = max(1, _BLOCK_CELLS // (max(width, 8) * TILE_ROWS)) * TILE_ROWS

    def run_blocks(start: int, stop: int) -> None:
        for first in range(start, stop, size):
            task(slice(first, min(first + size, stop)))

    run_chunks(run_blocks, n_rows, item_ns=_FEATURE_NS * (width + 8), multiple=TILE_ROWS, label=label)


def _standardised(model: AutoModel, testimony: np.ndarray) -> np.ndarray:
    return (testimony - model.medians[:, None]) / model.spreads[:, None]


def _voices(standardised: np.ndarray, threshold: float) -> np.ndarray:
    """Past the threshold a distance grows slowly: a whole group of distant rows must not bury one impossible cell."""
    voices = standardised.copy()
    beyond = np.maximum(voices[:2] - threshold, 0)
    voices[:2] += np.sqrt(np.sqrt(1 + 4 * beyond)) - 1 - beyond
    return voices


def _combined(voices: np.ndarray) -> np.ndarray:
    return _LOUDEST_WEIGHT * voices.max(axis=0) + _QUIETER_WEIGHT * (voices[0] + voices[1])


def _tripped_guards(model: AutoModel, tiles: np.ndarray) -> np.ndarray | None:
    """What each guard adds to each row's score, or None where all are quiet."""
    beyond, sums = excess(tiles, model.n_varied, model.guard_limits, np.ones_like(model.guard_limits))
    if not sums.any():
        return None
    return (beyond > 0) * (np.abs(tiles[:, model.n_varied :], dtype=np.float64) + model.threshold)
