"""Turns a reference scorer into ONNX nodes, by running it on arrays that record what is done to them.

Each such array carries one example row, on which NumPy works out every result's type and shape. Anything that does not
depend on the rows stays a NumPy array, and so costs the graph nothing. The namespace has the part of the Array API that
the references use, and raises an error for any other.

ndonnx does the same for the whole standard, but takes about 4 ms a node: 12 to 38 s for one model.
"""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from oddrow.export.onnx_graph import End, Graph

_ARITHMETIC = {"add": "Add", "subtract": "Sub", "multiply": "Mul", "divide": "Div", "pow": "Pow", "negative": "Neg"}
_ARITHMETIC |= {"abs": "Abs", "sign": "Sign", "floor": "Floor", "ceil": "Ceil", "sqrt": "Sqrt", "log": "Log"}
_ARITHMETIC |= {"exp": "Exp", "maximum": "Max", "minimum": "Min"}
_TESTS = {"less": "Less", "less_equal": "LessOrEqual", "greater": "Greater", "greater_equal": "GreaterOrEqual"}
_TESTS |= {"equal": "Equal", "isnan": "IsNaN", "isinf": "IsInf"}
_TESTS |= {"logical_and": "And", "logical_or": "Or", "logical_not": "Not"}
_REDUCTIONS = {"sum": "ReduceSum", "min": "ReduceMin", "max": "ReduceMax"}
_ALIVE_AT_ONCE = 8  # arrays of the largest size, roughly
_FROM_NUMPY = ("asarray", "bool", "float32", "float64", "int32", "int64", "inf", "nan")


def traced(graph: Graph, scorer: Callable[[Any, Any], Any], matrix: str, width: int) -> str:
    """``scorer(xp, matrix)``, which gives one number for each row."""
    xp, chunk = Namespace(graph.inner()), End(graph.name(), np.float64, [None, width])
    with np.errstate(all="ignore"):
        scores = scorer(xp, Array(xp, chunk.name, np.zeros((1, width))))
    body = xp.graph.proto([chunk], [End(xp.operand(scores, np.float64), np.float64)])
    return graph.in_chunks(matrix, width, body, _ALIVE_AT_ONCE * xp.cells_a_row)


def _forwards(function: str) -> Any:
    return lambda self, *others: getattr(self.xp, function)(self, *others)


def _both_ways(function: str) -> tuple[Any, Any]:
    return _forwards(function), lambda self, other: getattr(self.xp, function)(other, self)


class Array:
    __array_ufunc__ = None  # so that NumPy leaves an operator to this class

    def __init__(self, xp: "Namespace", name: str, example: np.ndarray) -> None:
        self.xp, self.name, self.example = xp, name, example
        self.shape, self.dtype, self.ndim = example.shape, example.dtype, example.ndim

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("subtract")
    __mul__, __rmul__ = _both_ways("multiply")
    __truediv__, __rtruediv__ = _both_ways("divide")
    __floordiv__, __rfloordiv__ = _both_ways("floor_divide")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("logical_and")
    __or__, __ror__ = _both_ways("logical_or")
    __lt__, __le__, __gt__, __ge__ = map(_forwards, ("less", "less_equal", "greater", "greater_equal"))
    __eq__, __ne__, __mod__ = map(_forwards, ("equal", "not_equal", "remainder"))
    __neg__, __abs__, __invert__ = map(_forwards, ("negative", "abs", "logical_not"))

    def __bool__(self) -> bool:
        raise TypeError("a reference scorer cannot branch on its rows")

    def __getitem__(self, index: Any) -> Any:
        found, axis = self, 0
        for part in index if isinstance(index, tuple) else (index,):
            if part is None:
                found = self.xp.expand_dims(found, axis=axis)
            elif part != slice(None):
                found = self.xp.take(found, np.arange(found.shape[axis])[part], axis=axis)
            axis += part is None or isinstance(part, slice)
        return found


class Namespace:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.cells_a_row = graph, 1
        self._known: dict[Any, str] = {}  # references repeat themselves freely, and the graph need not

    def __getattr__(self, name: str) -> Any:
        if name in _FROM_NUMPY:
            return getattr(np, name)
        if name in _REDUCTIONS:
            return functools.partial(self._reduced, name)
        if name in _ARITHMETIC or name in _TESTS:
            return functools.partial(self._each, name)
        raise AttributeError(f"the export to ONNX has no {name}")

    def operand(self, value: Any, dtype: Any = None) -> str:
        if isinstance(value, Array):
            if dtype is None or value.dtype == dtype:
                return value.name
            return self._once((value.name, np.dtype(dtype)), lambda: self.graph.cast(value.name, dtype))
        array = np.asarray(value, dtype)
        return self._once((array.dtype, array.shape, array.tobytes()), lambda: self.graph.constant(array))

    def astype(self, x: Any, dtype: Any) -> Any:
        return Array(self, self.operand(x, dtype), x.example.astype(dtype)) if isinstance(x, Array) else x.astype(dtype)

    def full_like(self, x: Any, value: float, dtype: Any = None) -> Any:
        example = np.full_like(_example(x), value, dtype)
        if not isinstance(x, Array):
            return example
        shape = self._node("Shape", [x], np.array(x.shape))
        return self._node("Expand", [example.dtype.type(value), shape], example)

    def zeros_like(self, x: Any, dtype: Any = None) -> Any:
        return self.full_like(x, 0, dtype)

    def where(self, mask: Any, x: Any, y: Any) -> Any:
        example = np.where(*map(_example, (mask, x, y)))
        if example.dtype == bool:  # onnxruntime selects no booleans
            return (mask & x) | (~mask & y)
        return self._node("Where", [mask, x, y], example, [None, example.dtype, example.dtype])

    def clip(self, x: Any, low: Any, high: Any) -> Any:
        return self.minimum(self.maximum(x, low), high)

    def not_equal(self, x: Any, y: Any) -> Any:
        return ~self.equal(x, y)

    def isfinite(self, x: Any) -> Any:
        return abs(x) < math.inf

    def log2(self, x: Any) -> Any:
        return self.log(x) / math.log(2)

    def floor_divide(self, x: Any, y: Any) -> Any:
        return self.astype(self.floor(x / y), np.result_type(_example(x), _example(y)))

    def remainder(self, x: Any, y: Any) -> Any:
        return x - self.floor_divide(x, y) * y

    def all(self, x: Any, axis: int) -> Any:
        return self.sum(self.astype(~x, np.int32), axis=axis) == 0

    def any(self, x: Any, axis: int) -> Any:
        return ~self.all(~x, axis)

    def matmul(self, x: Any, y: Any) -> Any:
        example = _example(x) @ _example(y)
        return self._node("MatMul", [x, y], example, [example.dtype] * 2)

    def take(self, x: Any, places: Any, axis: int = 0) -> Any:
        example = np.take(_example(x), np.zeros_like(_example(places)) if isinstance(places, Array) else places, axis)
        return self._node("Gather", [x, places], example, [None, np.int64], axis=axis)

    def take_along_axis(self, x: Array, places: Array, axis: int) -> Any:
        example = np.zeros(places.shape, x.dtype)
        return self._node("GatherElements", [x, places], example, [None, np.int64], axis=axis)

    def searchsorted(self, keys: np.ndarray, cells: Array) -> Array:
        search = functools.partial(self.graph.searchsorted, keys, self.operand(cells, np.float64))
        return Array(self, self._once((self.operand(keys), cells.name), search), np.zeros(cells.shape, np.int64))

    def reshape(self, x: Any, shape: Sequence[int]) -> Any:
        return self._node("Reshape", [x, np.array(shape)], _example(x).reshape(shape))

    def expand_dims(self, x: Any, axis: int) -> Any:
        return self._node("Unsqueeze", [x, np.array([axis])], np.expand_dims(_example(x), axis))

    def concat(self, arrays: Sequence[Any], axis: int = 0) -> Any:
        example, parts = np.concat(list(map(_example, arrays)), axis), [one for one in arrays if _example(one).size]
        return self._node("Concat", parts, example, [example.dtype] * len(parts), axis=axis)

    def stack(self, arrays: Sequence[Any], axis: int = 0) -> Any:
        return self.concat([self.expand_dims(one, axis) for one in arrays], axis)

    def _each(self, function: str, *operands: Any) -> Any:
        examples = list(map(_example, operands))
        example = getattr(np, function)(*examples)
        dtype = np.result_type(*examples) if function in _TESTS else example.dtype
        return self._node((_ARITHMETIC | _TESTS)[function], operands, example, [dtype] * len(operands))

    def _reduced(self, function: str, x: Any, axis: int, keepdims: bool = False) -> Any:
        example, operands = getattr(np, function)(_example(x), axis=axis, keepdims=keepdims), [x, np.array([axis])]
        return self._node(_REDUCTIONS[function], operands, example, [example.dtype, None], keepdims=int(keepdims))

    def _node(self, kind: str, operands: Sequence[Any], example: Any, dtypes: Sequence[Any] = (), **how: Any) -> Any:
        """Runtimes disagree about arrays without columns, so those stay with NumPy; their one row broadcasts."""
        if not example.size or not any(isinstance(one, Array) for one in operands):
            return example
        names = list(map(self.operand, operands, dtypes or [None] * len(operands)))
        self.cells_a_row = max(self.cells_a_row, example.size)
        name = self._once((kind, *names, *how.items()), lambda: self.graph.add(kind, *names, **how))
        return Array(self, name, example)

    def _once(self, key: Any, make: Callable[[], str]) -> str:
        if key not in self._known:
            self._known[key] = make()
        return self._known[key]


def _example(value: Any) -> Any:
    return value.example if isinstance(value, Array) else value
