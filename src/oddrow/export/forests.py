"""A forest in an ONNX graph: scale the columns, walk the trees, and turn the mean path length into the score.

ONNX trees compare one input with a threshold. For hyperplanes, the graph first computes every split's projection and
gives the trees those, a few rows at a time, since there are thousands for each row.
"""

import numpy as np

from oddrow.columns.column import UNSEEN
from oddrow.errors import OddrowError
from oddrow.export.onnx_graph import AVERAGE, BRANCH_LEQ, ML, End, Graph
from oddrow.forest.model import UNITS_PER_AVERAGE_PATH, Forest
from oddrow.forest.scaling import LARGEST_VALUE
from oddrow.methods.classic.encoder import Encoder
from oddrow.methods.classic.models import ForestModel
from oddrow.tables.cells.times import DAY, weekday

_SPARSEST_MATRIX = 4  # columns for each term of a hyperplane, above which a dense matrix is mostly zeros
_MOST_BYTES, _SPLIT_BYTES = 2**31, 32  # protobuf's limit, and the most that a split takes beside its weights


def forest_score(graph: Graph, forest: Forest, features: str) -> str:
    """The forest's anomaly score for each row of ``features``."""
    scaled = graph.add("Mul", graph.add("Sub", features, forest.scaling.center), forest.scaling.factor)
    scaled = graph.cast(scaled, np.float32)
    scaled = graph.add("Where", graph.add("IsNaN", scaled), np.float32(0), scaled)
    scaled = graph.add("Clip", scaled, np.float32(-LARGEST_VALUE), np.float32(LARGEST_VALUE))
    return graph.add("Pow", 0.5, graph.add("Reshape", _relative_path(graph, forest, scaled), [-1]))


def forest_model_score(graph: Graph, model: ForestModel, values: str) -> str:
    """The same from a detector's values, through its encoder and with its rule for novel cells."""
    encoder, is_empty = model.encoder, graph.add("IsNaN", values)
    features = graph.add("Gather", values, encoder.sources, axis=1)
    if encoder.is_time.any():
        features = _with_parts_of_times(graph, features, encoder)
    if "rarity" in encoder.parts:
        features = _with_rarities(graph, features, encoder)
    score = forest_score(graph, model.forest, graph.add("Where", graph.add("IsNaN", features), encoder.fills, features))

    is_beyond = graph.add("And", graph.add("Equal", values, UNSEEN), encoder.is_worded)
    for passes, limits in zip(("Less", "Greater"), encoder.limits, strict=True):
        is_beyond = graph.add("Or", is_beyond, graph.add(passes, values, limits))
    is_novel = graph.add(
        "Or", graph.add("And", is_empty, ~encoder.was_empty), graph.add("And", is_beyond, ~model.open_ended)
    )
    raised = graph.add("Max", score, np.float64(model.novelty_score))
    return graph.add("Where", graph.any_in_row(is_novel), raised, score)


def _with_parts_of_times(graph: Graph, cells: str, encoder: Encoder) -> str:
    """``cells`` with each time replaced by the part of it that the encoder gives that feature."""

    def remainder(operand: str, period: float) -> str:  # Mod would take the sign of a time before 1970
        return graph.add(
            "Sub", operand, graph.add("Mul", graph.add("Floor", graph.add("Div", operand, period)), period)
        )

    days = graph.add("Floor", graph.add("Div", cells, float(DAY)))
    clipped = cells
    for passes, limits in ("Less", encoder.lows[encoder.sources]), ("Greater", encoder.highs[encoder.sources]):
        clipped = graph.add("Where", graph.add(passes, cells, limits), limits, clipped)
    parts = {
        "value": clipped,
        "hour": graph.add("Div", remainder(cells, float(DAY)), 3600.0),
        "weekday": remainder(graph.add("Add", days, weekday(np.zeros(1))), 7.0),
    }
    for part, derived in parts.items():
        cells = graph.add("Where", encoder.is_time[encoder.sources] & (np.array(encoder.parts) == part), derived, cells)
    return cells


def _with_rarities(graph: Graph, cells: str, encoder: Encoder) -> str:
    """``cells`` with each category's code replaced by its rarity. The last two are an empty cell's and a new one's."""
    tables = [encoder.rarities[source] for source in encoder.sources]
    is_rarity, sizes = np.array(encoder.parts) == "rarity", np.array([len(table) for table in tables])
    codes = graph.add("Where", is_rarity, graph.add("Where", graph.add("IsNaN", cells), -2.0, cells), 0.0)
    places = graph.add("Add", graph.add("Mod", graph.cast(codes, np.int64), sizes.clip(1)), np.cumsum(sizes) - sizes)
    return graph.add("Where", is_rarity, graph.add("Gather", np.concatenate([*tables, [0.0]]), places), cells)


def _relative_path(graph: Graph, forest: Forest, scaled: str) -> str:
    # A tree that is one leaf gets a split with that path length on both sides.
    splits, terms = np.union1d(np.flatnonzero(forest.is_split), forest.roots), forest.weights.shape[1]
    if len(splits) * (_SPLIT_BYTES + 4 * min(forest.n_columns, _SPARSEST_MATRIX * terms)) >= _MOST_BYTES:
        raise OddrowError("this forest could pass ONNX's limit of 2 GB; use fewer trees or a lower extension level")
    if not forest.has_hyperplanes:
        return _trees(graph, forest, splits, scaled, forest.columns[splits, 0])
    body, chunk = graph.inner(), End(graph.name(), np.float32, [None, forest.n_columns])
    projections, cells_a_row = _projections(body, forest, splits, chunk.name)
    paths = End(_trees(body, forest, splits, projections, np.arange(len(splits))), np.float64, [None, 1])
    return graph.in_chunks(scaled, forest.n_columns, body.proto([chunk], [paths]), cells_a_row)


def _projections(graph: Graph, forest: Forest, splits: np.ndarray, scaled: str) -> tuple[str, int]:
    """Each row's projection at each split, and how many numbers a row takes on the way."""
    columns, weights = forest.columns[splits].astype(np.int32), forest.weights[splits]
    if forest.n_columns <= _SPARSEST_MATRIX * columns.shape[1]:
        matrix = np.zeros((forest.n_columns, len(splits)), np.float32)
        np.add.at(matrix, (columns, np.arange(len(splits))[:, None]), weights)
        return graph.add("MatMul", scaled, matrix), len(splits)
    terms = graph.add("Mul", graph.add("Gather", scaled, columns.T, axis=1), weights.T)
    return graph.add("ReduceSum", terms, [1], keepdims=0), columns.size


def _trees(graph: Graph, forest: Forest, splits: np.ndarray, inputs: str, sources: np.ndarray) -> str:
    """The mean path length over c(sample size), summed in float64 so that the number of trees does not matter."""
    is_split, (units, leaf_numbers) = forest.is_split, np.unique(forest.path_units, return_inverse=True)
    branches = {}
    # Each side has leaves of its own: onnxruntime 1.21 to 1.29 abort on a root with one leaf on both sides.
    for side, name in enumerate(("true", "false")):
        nodes = forest.left[splits] + side * is_split[splits]
        numbers = np.where(is_split[nodes], np.searchsorted(splits, nodes), leaf_numbers[nodes] + side * len(units))
        branches[f"nodes_{name}nodeids"] = numbers.tolist()
        branches[f"nodes_{name}leafs"] = (~is_split[nodes]).astype(int).tolist()
    return graph.add(
        "TreeEnsemble",
        graph.cast(inputs, np.float64),
        domain=ML,
        n_targets=1,
        aggregate_function=AVERAGE,
        tree_roots=np.searchsorted(splits, forest.roots).tolist(),
        nodes_featureids=sources.tolist(),
        nodes_modes=np.full(len(splits), BRANCH_LEQ, np.uint8),
        nodes_splits=forest.threshold[splits].astype(np.float64),
        leaf_targetids=[0] * 2 * len(units),
        leaf_weights=np.tile(units, 2) / UNITS_PER_AVERAGE_PATH,
        **branches,
    )
