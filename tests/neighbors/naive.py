"""Slow, obvious neighbours, LOF and DBSCAN on a full matrix of distances."""

import numpy as np

TIE = 1 + 1e-9


def distances(queries, rows, metric):
    """Summed in the engine's order, eight columns abreast, so that rows exactly eps apart agree to the bit."""
    if metric == "cosine":
        queries, rows, scale = _directions(queries), _directions(rows), 1.0
    else:
        scale = 2.0 ** -np.frexp(np.abs(rows).max())[1]
    queries, rows, abreast = queries * scale, rows * scale, rows.shape[1] // 8 * 8

    def term(column):
        gaps = np.abs(queries[:, column, None] - rows[:, column])
        return gaps if metric in ("manhattan", "chebyshev") else gaps * gaps

    total = np.zeros((len(queries), len(rows)))
    if metric == "chebyshev":
        for column in range(rows.shape[1]):
            total = np.maximum(total, term(column))
        return total / scale
    lanes = [sum(map(term, range(lane, abreast, 8))) for lane in range(8)]
    for half in 4, 2, 1:
        lanes = [lanes[lane] + lanes[lane + half] for lane in range(half)]
    total = sum(map(term, range(abreast, rows.shape[1])), total + lanes[0])
    return (np.sqrt(total) if metric == "euclidean" else total / 2 if metric == "cosine" else total) / scale


def _directions(rows):
    unit = np.c_[rows, ~rows.any(axis=1)]
    unit = unit / np.abs(unit).max(axis=1, keepdims=True)
    return unit / np.sqrt(np.square(unit).sum(axis=1, keepdims=True))


def lof(between, k, from_new=None):
    """The factors of the training rows or, given their distances to those, of new rows."""
    is_first = (between == 0).argmax(axis=1) == np.arange(len(between))
    if is_first.sum() == 1:
        return np.ones(len(between)) if from_new is None else np.where(from_new[:, 0] > 0, 1e9, 1)
    j = max(1, min(-(-k // 2), (is_first.sum() - 1) // 2))

    def neighborhoods(matrix):
        jth_location = np.sort(np.where(matrix > 0, matrix, np.inf)[:, is_first])[:, j - 1]
        shortage = max(0, 1 - (is_first.sum() - 1) // 2 / -(-k // 2))
        jth_location *= (k / np.maximum(k, (matrix == 0).sum(axis=1))) ** shortage
        radii = np.maximum(np.sort(matrix)[:, k - 1], jth_location)
        return radii, matrix <= radii[:, None] * TIE

    others = between + np.diag(np.full(len(between), np.inf))
    k_distances, near = neighborhoods(others)
    reaches = their_reaches = np.maximum(between, k_distances).mean(axis=1, where=near)
    if from_new is not None:
        near = neighborhoods(from_new)[1]
        reaches = np.maximum(from_new, k_distances).mean(axis=1, where=near)
    return (reaches[:, None] / their_reaches).mean(axis=1, where=near)


def dbscan(between, eps, min_samples, weights=None):
    """Labels and core flags, by the paper's expansion in row order."""
    near = between <= eps
    is_core = near @ (np.ones(len(near)) if weights is None else weights) >= min_samples
    labels = np.full(len(near), -1)
    for seed in np.flatnonzero(is_core):
        if labels[seed] < 0:
            label, reached = labels.max() + 1, np.arange(len(near)) == seed
            while reached.any():
                labels[reached] = label
                reached = near[reached & is_core].any(axis=0) & (labels < 0)
    return labels, is_core


def dbscan_scores(between, min_samples, weights=None, from_new=None):
    weights = np.ones(len(between)) if weights is None else weights

    def core_distances(matrix, needed):
        order = np.argsort(matrix)
        enough = weights[order].cumsum(axis=1) >= needed
        return np.where(enough, np.take_along_axis(matrix, order, 1), np.inf).min(axis=1)

    cores = core_distances(between, min_samples)
    if from_new is None:
        return np.maximum(between, cores).min(axis=1)
    own = core_distances(from_new, min_samples - 1) if min_samples > 1 else 0
    return np.minimum(own, np.maximum(from_new, cores).min(axis=1))
