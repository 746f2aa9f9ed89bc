"""A forest as an ONNX graph: scale the columns, walk the trees, and turn the mean path length into the score.

ONNX trees compare one input with a threshold. For hyperplanes, the graph first computes every split's projection and
gives the trees those, a few rows at a time, since there are thousands for each row.
"""

import json
from typing import Any

import numpy as np

from oddrow.errors import OddrowError, import_extra
from oddrow.forest.model import UNITS_PER_AVERAGE_PATH, Forest
from oddrow.forest.scaling import LARGEST_VALUE
from oddrow.version import VERSION

INPUT, OUTPUT = "X", "anomaly_score"
_OPSETS, _IR_VERSION = {"": 21, "ai.onnx.ml": 5}, 10
_AVERAGE, _BRANCH_LEQ = 0, 0
_CHUNK_CELLS = 2**21
_SPARSEST_MATRIX = 4  # columns for each term of a hyperplane, above which a dense matrix is mostly zeros
_MOST_BYTES, _SPLIT_BYTES = 2**31, 32  # protobuf's limit, and the most that a split takes beside its weights


def to_onnx(forest: Any) -> Any:
    """A fitted ``IsolationForest`` as an ONNX model.

    Parameters
    ----------
    forest : IsolationForest
        Any of the three variants.

    Returns
    -------
    onnx.ModelProto
        Its input "X" is float64 of shape (rows, columns), and its output "anomaly_score" float64 of shape (rows,).
        NaN counts as the column's median. A row that holds an infinity scores NaN.

    Examples
    --------
    >>> import oddrow
    >>> model = to_onnx(oddrow.IsolationForest(random_state=0).fit([[0.0], [0.1], [0.2], [50.0]]))
    >>> [output.name for output in model.graph.output]
    ['anomaly_score']
    """
    if not isinstance(getattr(forest, "forest_", None), Forest):
        kind = type(forest)
        raise OddrowError(
            f"to_onnx takes a fitted oddrow.IsolationForest, and this {kind.__module__.partition('.')[0]} "
            f"{kind.__name__} is not one; for a saved Detector, use `oddrow export`"
        )
    graph = Graph()
    metadata = {"columns": list(forest.feature_names_in_)} if hasattr(forest, "feature_names_in_") else {}
    return graph.model(graph.score(forest.forest_, INPUT), forest.forest_.n_columns, metadata)


class Graph:
    """Collects ONNX nodes. An operand is the name of an earlier result, or a constant."""

    def __init__(self, prefix: str = "") -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.prefix = prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        """Append a node, and return the name of its result."""
        names = [operand if isinstance(operand, str) else self._constant(operand) for operand in operands]
        result = result or f"{self.prefix}{operator}{len(self.nodes)}"
        self.nodes.append(self.onnx.helper.make_node(operator, names, [result], **attributes))
        return result

    def cast(self, operand: str, dtype: Any) -> str:
        return self.add("Cast", operand, to=self._element_type(dtype))

    def any_in_row(self, mask: str) -> str:
        return self.cast(self.add("ReduceMax", self.cast(mask, np.uint8), [1], keepdims=0), np.bool_)

    def score(self, forest: Forest, features: str) -> str:
        """The forest's anomaly score for each row of ``features``."""
        scaled = self.add("Mul", self.add("Sub", features, forest.scaling.center), forest.scaling.factor)
        scaled = self.cast(scaled, np.float32)
        scaled = self.add("Where", self.add("IsNaN", scaled), np.float32(0), scaled)
        scaled = self.add("Clip", scaled, np.float32(-LARGEST_VALUE), np.float32(LARGEST_VALUE))
        return self.add("Pow", 0.5, self.add("Reshape", self._relative_path(forest, scaled), [-1]))

    def model(self, score: str, n_inputs: int, metadata: dict[str, Any]) -> Any:
        """Finish the graph with ``score`` as its output. The metadata's values are written as JSON."""
        # A graph cannot raise an error, and no number would be a safe score.
        self.add("Where", self.any_in_row(self.add("IsInf", INPUT)), np.nan, score, result=OUTPUT)
        helper = self.onnx.helper
        model = helper.make_model(
            self._proto("isolation_forest", (INPUT, np.float64, ["rows", n_inputs]), (OUTPUT, np.float64, ["rows"])),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="oddrow",
            producer_version=VERSION,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        return model

    def _relative_path(self, forest: Forest, scaled: str) -> str:
        # A tree that is one leaf gets a split with that path length on both sides.
        splits, terms = np.union1d(np.flatnonzero(forest.is_split), forest.roots), forest.weights.shape[1]
        if len(splits) * (_SPLIT_BYTES + 4 * min(forest.n_columns, _SPARSEST_MATRIX * terms)) >= _MOST_BYTES:
            raise OddrowError("this forest could pass ONNX's limit of 2 GB; use fewer trees or a lower extension level")
        if not forest.has_hyperplanes:
            return self._trees(forest, splits, scaled, forest.columns[splits, 0])
        body = Graph("chunk_")
        projections, cells_a_row = body._projections(forest, splits, "chunk")
        paths = body._trees(forest, splits, projections, np.arange(len(splits)))
        proto = body._proto("chunk", ("chunk", np.float32, [None, forest.n_columns]), (paths, np.float64, [None, 1]))
        n_rows = self.add("Shape", scaled, end=1)
        n_chunks = self.add("Add", self.add("Div", n_rows, [max(2, _CHUNK_CELLS // cells_a_row)]), [1])
        missing = self.add("Mod", self.add("Neg", n_rows), n_chunks)
        padded = self.add("Pad", scaled, self.add("Concat", [0, 0], missing, [0], axis=0))
        chunks = self.add("Reshape", padded, self.add("Concat", n_chunks, [-1, forest.n_columns], axis=0))
        joined = self.add("Reshape", self.add("Scan", chunks, body=proto, num_scan_inputs=1), [-1])
        return self.add("Slice", joined, [0], n_rows)

    def _projections(self, forest: Forest, splits: np.ndarray, scaled: str) -> tuple[str, int]:
        """Each row's projection at each split, and how many numbers a row takes on the way."""
        columns, weights = forest.columns[splits].astype(np.int32), forest.weights[splits]
        if forest.n_columns <= _SPARSEST_MATRIX * columns.shape[1]:
            matrix = np.zeros((forest.n_columns, len(splits)), np.float32)
            np.add.at(matrix, (columns, np.arange(len(splits))[:, None]), weights)
            return self.add("MatMul", scaled, matrix), len(splits)
        terms = self.add("Mul", self.add("Gather", scaled, columns.T, axis=1), weights.T)
        return self.add("ReduceSum", terms, [1], keepdims=0), columns.size

    def _trees(self, forest: Forest, splits: np.ndarray, inputs: str, sources: np.ndarray) -> str:
        """The mean path length over c(sample size), summed in float64 so that the number of trees does not matter."""
        tensor, is_split = self.onnx.numpy_helper.from_array, forest.is_split
        units, leaf_numbers = np.unique(forest.path_units, return_inverse=True)
        branches = {}
        # Each side has leaves of its own: onnxruntime 1.21 to 1.29 abort on a root with one leaf on both sides.
        for side, name in enumerate(("true", "false")):
            nodes = forest.left[splits] + side * is_split[splits]
            numbers = np.where(is_split[nodes], np.searchsorted(splits, nodes), leaf_numbers[nodes] + side * len(units))
            branches[f"nodes_{name}nodeids"] = numbers.tolist()
            branches[f"nodes_{name}leafs"] = (~is_split[nodes]).astype(int).tolist()
        return self.add(
            "TreeEnsemble",
            self.cast(inputs, np.float64),
            domain="ai.onnx.ml",
            n_targets=1,
            aggregate_function=_AVERAGE,
            tree_roots=np.searchsorted(splits, forest.roots).tolist(),
            nodes_featureids=sources.tolist(),
            nodes_modes=tensor(np.full(len(splits), _BRANCH_LEQ, np.uint8)),
            nodes_splits=tensor(forest.threshold[splits].astype(np.float64)),
            leaf_targetids=[0] * 2 * len(units),
            leaf_weights=tensor(np.tile(units, 2) / UNITS_PER_AVERAGE_PATH),
            **branches,
        )

    def _constant(self, value: Any) -> str:
        name = f"{self.prefix}constant{len(self.constants)}"
        self.constants.append(self.onnx.numpy_helper.from_array(np.asarray(value), name))
        return name

    def _element_type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))

    def _proto(self, title: str, *ends: tuple[str, Any, list[Any]]) -> Any:
        helper = self.onnx.helper
        first, last = (helper.make_tensor_value_info(name, self._element_type(t), shape) for name, t, shape in ends)
        return helper.make_graph(self.nodes, title, [first], [last], self.constants)
