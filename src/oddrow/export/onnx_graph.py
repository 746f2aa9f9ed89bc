"""Collects ONNX nodes into a graph, with the few control structures that the exports need."""

import itertools
import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from oddrow.errors import import_extra
from oddrow.version import VERSION

MATRIX, OUTPUT = "X", "anomaly_score"
ML = "ai.onnx.ml"
SUM, AVERAGE, BRANCH_LEQ = 1, 0, 0
_OPSETS, _IR_VERSION = {"": 21, ML: 5}, 10
_CHUNK_CELLS = 2**21


class End(NamedTuple):
    """An input or an output of a graph."""

    name: str
    dtype: Any
    shape: Sequence[int | str | None] = (None,)
    about: str = ""


class Graph:
    """An operand is the name of an earlier result, or a constant. Text as a constant goes in a list."""

    def __init__(self, numbers: Iterator[int] | None = None) -> None:
        self.onnx = import_extra("onnx", "onnx")
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._numbers = numbers or itertools.count()

    def inner(self) -> "Graph":
        """The body of a loop or a branch, which can read this graph's results."""
        return Graph(self._numbers)

    def name(self) -> str:
        """A new one, which no column is likely to have."""
        return f"~{next(self._numbers)}"

    def add(self, operator: str, *operands: Any, result: str = "", **attributes: Any) -> str:
        """Append a node, and return the name of its result."""
        return self.add_many(operator, operands, [result or self.name()], **attributes)[0]

    def add_many(self, operator: str, operands: Sequence[Any], results: list[str], **attributes: Any) -> list[str]:
        names = [operand if isinstance(operand, str) else self.constant(operand) for operand in operands]
        tensor = self.onnx.numpy_helper.from_array
        attributes = {name: tensor(one) if isinstance(one, np.ndarray) else one for name, one in attributes.items()}
        self.nodes.append(self.onnx.helper.make_node(operator, names, results, **attributes))
        return results

    def cast(self, operand: str, dtype: Any) -> str:
        return self.add("Cast", operand, to=self._element_type(dtype))

    def any_in_row(self, mask: str) -> str:
        return self.cast(self.add("ReduceMax", self.cast(mask, np.uint8), [1], keepdims=0), np.bool_)

    def stack(self, vectors: Sequence[str]) -> str:
        """The vectors as the columns of a matrix."""
        return self.add("Concat", *(self.add("Unsqueeze", vector, [1]) for vector in vectors), axis=1)

    def matches(self, text: str, pattern: str) -> str:
        """Whether the whole of each string fits a pattern in RE2's syntax."""
        return self.add("RegexFullMatch", text, pattern=f"(?s){pattern}")

    def searchsorted(self, keys: np.ndarray, cells: str) -> str:
        places = self.add("TreeEnsemble", self.add("Unsqueeze", cells, [1]), domain=ML, **_search_tree(keys))
        return self.cast(self.add("Squeeze", places, [1]), np.int64)

    def changed_where(self, mask: str, vector: End, change: Callable[["Graph", str], str]) -> str:
        """A vector with new entries where ``mask`` holds. ``change`` gets their places, if there are any."""
        places, some, none = self.add("Reshape", self.add("NonZero", mask), [-1]), self.inner(), self.inner()
        changed = some.add("ScatterElements", vector.name, places, change(some, places))
        return self.add(
            "If",
            self.add("Greater", self.add("Size", places), 0),
            then_branch=some.proto([], [End(changed, vector.dtype)]),
            else_branch=none.proto([], [End(none.add("Identity", vector.name), vector.dtype)]),
        )

    def in_chunks(self, matrix: str, width: int, body: Any, cells_a_row: int) -> str:
        """One number for each row, from a ``body`` that takes so few rows at a time that its memory is bounded."""
        n_rows = self.add("Shape", matrix, end=1)
        n_chunks = self.add("Add", self.add("Div", n_rows, [max(2, _CHUNK_CELLS // cells_a_row)]), [1])
        at_least_one = self.add("Max", n_rows, [1])
        n_padded = self.add("Add", at_least_one, self.add("Mod", self.add("Neg", at_least_one), n_chunks))
        padded = self.add("Pad", matrix, self.add("Concat", [0, 0], self.add("Sub", n_padded, n_rows), [0], axis=0))
        chunks = self.add("Reshape", padded, self.add("Concat", n_chunks, [-1, width], axis=0))
        joined = self.add("Reshape", self.add("Scan", chunks, body=body, num_scan_inputs=1), [-1])
        return self.add("Slice", joined, [0], n_rows)

    def proto(self, inputs: Sequence[End], outputs: Sequence[End]) -> Any:
        describe = self.onnx.helper.make_tensor_value_info
        first, last = (
            [describe(end.name, self._element_type(end.dtype), end.shape, end.about) for end in ends]
            for ends in (inputs, outputs)
        )
        return self.onnx.helper.make_graph(self.nodes, "oddrow", first, last, self.constants)

    def model(self, inputs: Sequence[End], score: str, has_no_score: str, metadata: dict[str, Any]) -> Any:
        """The finished model. The metadata's values are written as JSON."""
        # A graph cannot raise an error, and no number would be a safe score.
        self.add("Where", has_no_score, np.nan, score, result=OUTPUT)
        helper = self.onnx.helper
        model = helper.make_model(
            self.proto(inputs, [End(OUTPUT, np.float64, ["rows"], "higher is more anomalous")]),
            opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="oddrow",
            producer_version=VERSION,
        )
        helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
        return model

    def constant(self, value: Any) -> str:
        array = np.asarray(value)
        array = np.array(value, object) if array.dtype.kind == "U" else array
        self.constants.append(self.onnx.numpy_helper.from_array(array, name := self.name()))
        return name

    def _element_type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype is str else dtype))


def _search_tree(keys: np.ndarray) -> dict[str, Any]:
    """The attributes of a ``TreeEnsemble`` that is a binary search, in one node: how many ascending keys are lower."""
    n_keys = len(keys)
    sides, are_leaves = np.empty((2, n_keys), np.int64), np.empty((2, n_keys), np.int64)
    lows, highs = np.array([0]), np.array([n_keys])
    while len(lows):
        middles = (lows + highs) // 2
        lows, highs = np.stack([lows, middles + 1]), np.stack([middles, highs])
        sides[:, middles], are_leaves[:, middles] = (lows + highs) // 2, lows == highs
        lows, highs = lows[lows < highs], highs[lows < highs]
    return {
        "n_targets": 1,
        "aggregate_function": SUM,
        "tree_roots": [n_keys // 2],
        "nodes_featureids": [0] * n_keys,
        "nodes_modes": np.full(n_keys, BRANCH_LEQ, np.uint8),
        "nodes_splits": keys.astype(np.float64),
        "nodes_truenodeids": sides[0].tolist(),
        "nodes_trueleafs": are_leaves[0].tolist(),
        "nodes_falsenodeids": sides[1].tolist(),
        "nodes_falseleafs": are_leaves[1].tolist(),
        "leaf_targetids": [0] * (n_keys + 1),
        "leaf_weights": np.arange(n_keys + 1, dtype=np.float64),
    }


def literal(text: str) -> str:
    """A pattern for exactly this text; in square brackets, for any of its characters."""
    return "".join(mark if mark.isascii() and mark.isalnum() else f"\\x{{{ord(mark):x}}}" for mark in text)
