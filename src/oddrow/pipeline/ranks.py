"""How many rows reach each score, counted over any number of blocks: the ground of ``anomaly_p`` and of every cut."""

import math
import operator
from collections.abc import Callable

import numpy as np

from oddrow.columns.population import Distinct, summed
from oddrow.detector.threshold import Cut, CutRequest
from oddrow.errors import OddrowError
from oddrow.evaluation.thresholds import ONE_KIND_OF_LABEL, anomalies_for_tpr
from oddrow.pipeline.row_blocks import Block, Blocks

EXACT_SCORES = 2**18  # the highest distinct ones; the rest are counted in narrow bins, which bounds the memory
_BIN_SHIFT = 52 - 13  # a bin's scores share 13 bits after the point, so a p-value is off by about 0.1% at most

_Pick = Callable[[Block], np.ndarray]


def _all_scores(block: Block) -> np.ndarray:
    return block.numbers


def count_ranks(scored: Blocks, pick: _Pick = _all_scores, exact: int = 0) -> Distinct:
    """Ascending scores and their counts, the same for any split into blocks. A bin stands under its highest score."""

    def binned(distinct: Distinct) -> Distinct:
        (scores, counts), n_low = distinct, len(distinct[0]) - max(exact, EXACT_SCORES)
        if n_low < 2:
            return distinct
        bins = scores[:n_low].view(np.int64) >> _BIN_SHIFT
        ends = np.append(np.flatnonzero(bins[1:] != bins[:-1]), np.arange(n_low - 1, len(scores)))
        return scores[ends], np.diff(np.cumsum(counts)[ends], prepend=0)

    def tally(block: Block) -> Distinct:
        return binned(np.unique(pick(block) + 0.0, return_counts=True))  # adding zero turns -0.0 into 0.0

    return scored.fold(tally, lambda first, second: binned(summed([first, second])))


def find_cut(request: CutRequest, scored: Blocks, ranks: Distinct | None = None) -> Cut:
    """The threshold that ``top``, ``rate`` or ``tpr`` comes to. ``ranks`` are those of all the scores, if at hand."""
    if request.tpr is None:
        ranks = ranks or count_ranks(scored)
        if not (n_rows := int(ranks[1].sum())):
            return request.cut_at(math.inf)
        threshold, n_flagged = _highest(min(count := request.count(n_rows), n_rows), ranks, scored, _all_scores)
        return request.cut_at(threshold, tied=n_flagged - count)
    ranks = count_ranks(scored, _anomalies)
    if not 0 < (n_anomalies := int(ranks[1].sum())) < scored.fold(lambda block: len(block.numbers), operator.add):
        raise OddrowError(ONE_KIND_OF_LABEL)
    return request.cut_at(_highest(anomalies_for_tpr(n_anomalies, request.tpr), ranks, scored, _anomalies)[0])


def _anomalies(block: Block) -> np.ndarray:
    if block.known is None:
        raise OddrowError("--tpr needs known anomalies; name their column with --label")
    return block.numbers[block.known == 1]


def _highest(rank: int, ranks: Distinct, scored: Blocks, pick: _Pick, exact: int = 0) -> tuple[float, int]:
    """The ``rank``-th highest score, counted from 1, and how many rows score at least that."""
    scores, counts = ranks
    at_least = np.cumsum(counts[::-1])[::-1]
    place = int(np.count_nonzero(at_least >= rank)) - 1
    if len(scores) - place <= max(exact, EXACT_SCORES):
        return float(scores[place]), int(at_least[place])
    low, high, size = scores[place - 1] if place else -math.inf, scores[place], int(counts[place])

    def in_bin(block: Block) -> np.ndarray:
        return (own := pick(block))[(own > low) & (own <= high)]

    above = int(at_least[place]) - size
    score, within = _highest(rank - above, count_ranks(scored, in_bin, size), scored, in_bin, size)
    return score, above + within
