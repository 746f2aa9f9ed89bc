"""A short vector of numbers as a Numba type, for kernels that must stay in registers.

A ``Vector`` is an LLVM vector of any lane count. Every operation has a generic form, so LLVM maps one wider than a
register onto several, on whatever processor this is. ``+ - * & | ^ ~``, negation, ``abs`` and comparisons work lane by
lane; a comparison gives a mask. A scalar on the right of an operator is converted and repeated. Lane counts must be
constants, and powers of two: LLVM takes any other vector apart at each branch. Offsets count elements from an array's
first one, whatever its shape.
"""

import ctypes
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, config
from numba.core.codegen import get_host_cpu_features
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
REGISTER_BYTES = 64 if "+avx512f" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
FLOAT32_LANES = REGISTER_BYTES // 4
FLOAT64_LANES = REGISTER_BYTES // 8
CACHE_LINE_BYTES = 64

_INT32 = ir.IntType(32)


def aligned_empty(size: int, dtype: Any) -> np.ndarray:
    """An uninitialised 1-D array that starts on a cache line, so that no vector load straddles two."""
    byte_count = size * np.dtype(dtype).itemsize
    raw = np.empty(byte_count + CACHE_LINE_BYTES, np.uint8)
    skip = -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % CACHE_LINE_BYTES  # quicker than raw.ctypes
    return raw[skip : skip + byte_count].view(dtype)


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = ir.IntType(1) if vector.dtype == types.boolean else manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def _kind(dtype: Any) -> int:
    """Which of a (float, signed, unsigned) triple of instructions suits this element type."""
    return 0 if isinstance(dtype, types.Float) else 1 if getattr(dtype, "signed", False) else 2


def _shuffle(builder: Any, first: Any, second: Any, order: Any) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT32, len(order)), list(order)))


def _as_vector(context: Any, builder: Any, value: Any, given: Any, wanted: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(blank, context.cast(builder, value, given, wanted.dtype), _INT32(0))
    return _shuffle(builder, first, blank, [0] * wanted.lanes)


def _fits(vector: Any, other: Any) -> bool:
    return isinstance(vector, Vector) and (other == vector or isinstance(other, types.Number))


def _call(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call an LLVM intrinsic that is overloaded on its first, vector, argument."""
    vector = values[0].type
    signature = ir.FunctionType(result, [value.type for value in values])
    full_name = f"llvm.{name}.v{vector.count}{vector.element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), values)


def _address(context: Any, builder: Any, signature: Any, args: Any, vector: Vector) -> Any:
    """A pointer to the vector at ``args[1]`` in the array ``args[0]``, checked where Numba checks its own indexing."""
    array = context.make_array(signature.args[0])(context, builder, args[0])
    offset = context.cast(builder, args[1], signature.args[1], types.intp)
    if config.BOUNDSCHECK and signature.args[0].layout != "A":
        for index in (offset, builder.add(offset, offset.type(vector.lanes - 1))):
            cgutils.do_boundscheck(context, builder, index, array.nitems)
    return builder.bitcast(
        builder.gep(array.data, [offset], inbounds=True), context.get_value_type(vector).as_pointer()
    )


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """The ``lanes`` elements of ``array`` that start at ``offset``."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, vector), align=array.dtype.bitwidth // 8)

    return vector(array, offset, lanes), emit


@intrinsic
def gather(_: Any, matrix: Any, rows: Any, column: Any) -> Any:
    """``matrix[rows, column]`` for a vector of rows, whatever the matrix's strides."""
    vector = Vector(matrix.dtype, rows.lanes)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        array, result = context.make_array(matrix)(context, builder, args[0]), context.get_value_type(vector)(None)
        for lane in map(_INT32, range(vector.lanes)):
            index = [context.cast(builder, builder.extract_element(args[1], lane), rows.dtype, types.intp), args[2]]
            cell = cgutils.get_item_pointer(context, builder, matrix, array, index, boundscheck=config.BOUNDSCHECK)
            result = builder.insert_element(result, builder.load(cell, align=1), lane)
        return result

    return vector(matrix, rows, types.intp), emit


@intrinsic(prefer_literal=True)
def count_from(_: Any, first: Any, lanes: Any) -> Any:
    """``first``, ``first + 1`` and so on."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(first), lanes.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        steps = context.get_value_type(vector)(list(range(vector.lanes)))
        return builder.add(_as_vector(context, builder, args[0], first, vector), steps)

    return vector(first, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write ``vector`` into ``array`` from ``offset`` on."""
    if array.dtype != vector.dtype:
        return None

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=array.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return types.void(array, offset, vector), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, lanes: Any) -> Any:
    """``value`` in each of ``lanes`` lanes."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(types.unliteral(value), lanes.literal_value)
    return vector(value, lanes), lambda context, builder, _, args: _as_vector(context, builder, args[0], value, vector)


@intrinsic
def select(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    """``chosen`` where the mask is set, else ``otherwise``. Either or both may be scalars."""
    vector = next((side for side in (chosen, otherwise) if isinstance(side, Vector)), Vector(chosen, mask.lanes))

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(
            args[0], *(_as_vector(context, builder, args[i], signature.args[i], vector) for i in (1, 2))
        )

    return vector(mask, chosen, otherwise), emit


@intrinsic
def multiply_add(_: Any, first: Any, second: Any, addend: Any) -> Any:
    """``first * second + addend``, rounded once on processors that can and twice on others."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        values = [_as_vector(context, builder, *pair, first) for pair in zip(args, signature.args, strict=True)]
        return _call(builder, "fmuladd", values[0].type, *values)

    return (first(first, second, addend), emit) if _fits(first, second) and _fits(first, addend) else None


@intrinsic
def pair_products(_: Any, first: Any, second: Any) -> Any:
    """For two int16 vectors, the int32 sums of neighbouring lanes' products: one instruction on x86."""
    result = Vector(types.int32, first.lanes // 2)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        products = builder.mul(*[builder.sext(value, ir.VectorType(_INT32, first.lanes)) for value in args])
        return builder.add(*[_shuffle(builder, products, products, range(odd, first.lanes, 2)) for odd in (0, 1)])

    return (result(first, second), emit) if first == second and first.dtype == types.int16 else None


@intrinsic
def square_root(_: Any, vector: Any) -> Any:
    return vector(vector), lambda context, builder, _, args: _call(builder, "sqrt", args[0].type, args[0])


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """Each lane as a ``dtype`` such as ``np.float32``. Floats must fit an integer type; a mask gives 0 or 1."""
    result = Vector(dtype.dtype, vector.lanes)
    source, target = _kind(vector.dtype), _kind(result.dtype)
    widens = getattr(vector.dtype, "bitwidth", 1) < result.dtype.bitwidth
    if source == 0:
        name = ("fpext" if widens else "fptrunc", "fptosi", "fptoui")[target]
    elif target == 0:
        name = "sitofp" if source == 1 else "uitofp"
    else:
        name = "trunc" if not widens else "sext" if source == 1 else "zext"
    return result(vector, dtype), lambda context, builder, _, args: getattr(builder, name)(
        args[0], context.get_value_type(result)
    )


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits, read as lanes of ``dtype``."""
    result = Vector(dtype.dtype, vector.lanes * vector.dtype.bitwidth // dtype.dtype.bitwidth)
    return result(vector, dtype), lambda context, builder, _, args: builder.bitcast(
        args[0], context.get_value_type(result)
    )


def shuffler(order: Any) -> Any:
    """A function that joins two vectors and picks the lanes that ``order`` names."""

    @intrinsic
    def shuffle(_: Any, first: Any, second: Any) -> Any:
        result = Vector(first.dtype, len(order))
        return result(first, second), lambda context, builder, _, args: _shuffle(builder, args[0], args[1], order)

    return shuffle


@intrinsic
def permute(_: Any, vector: Any, order: Any) -> Any:
    """``vector[order]``, for an order that is known only at run time."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = args[0]
        if "+avx2" in _FEATURES and result.type == args[1].type == ir.VectorType(_INT32, 8):
            declared = ir.FunctionType(result.type, [result.type] * 2)  # LLVM does not find it in the loop below
            return builder.call(cgutils.get_or_insert_function(builder.module, declared, "llvm.x86.avx2.permd"), args)
        for lane in map(_INT32, range(vector.lanes)):
            value = builder.extract_element(args[0], builder.extract_element(args[1], lane))
            result = builder.insert_element(result, value, lane)
        return result

    return vector(vector, order), emit


@intrinsic
def mask_bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.zext(builder.bitcast(args[0], ir.IntType(mask.lanes)), ir.IntType(64))

    return types.int64(mask), emit


@intrinsic
def lowest_bit(_: Any, bits: Any) -> Any:
    """The position of the lowest set bit of a non-zero integer."""
    return bits(bits), lambda context, builder, _, args: builder.cttz(args[0], cgutils.true_bit)


@intrinsic
def bit_count(_: Any, bits: Any) -> Any:
    return bits(bits), lambda context, builder, _, args: builder.ctpop(args[0])


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading the cache line at a tuple of indexes, which need not lie inside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        indexes = cgutils.unpack_tuple(builder, args[1])
        cell = cgutils.get_item_pointer(
            context, builder, array, context.make_array(array)(context, builder, args[0]), indexes
        )
        declared = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        function = cgutils.get_or_insert_function(builder.module, declared, "llvm.prefetch.p0")
        for_reading, into_second_level, as_data = _INT32(0), _INT32(2), _INT32(1)
        builder.call(function, [builder.bitcast(cell, cgutils.voidptr_t), for_reading, into_second_level, as_data])
        return context.get_dummy_value()

    return types.void(array, types.UniTuple(types.intp, array.ndim)), emit


def _compare(builder: Any, kind: int, symbol: str, left: Any, right: Any) -> Any:
    floats = builder.fcmp_unordered if symbol == "!=" else builder.fcmp_ordered
    return (floats, builder.icmp_signed, builder.icmp_unsigned)[kind](symbol, left, right)


def _extreme(symbol: str) -> Callable[..., Any]:
    """Gives the second operand where either is NaN."""
    return lambda builder, kind, left, right: builder.select(_compare(builder, kind, symbol, left, right), left, right)


def _lane_by_lane(combine: Callable[..., Any]) -> Any:
    @intrinsic
    def function(_: Any, first: Any, second: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return combine(builder, _kind(first.dtype), args[0], _as_vector(context, builder, args[1], second, first))

        return (first(first, second), emit) if _fits(first, second) else None

    return function


def _across_lanes(combine: Callable[..., Any]) -> Any:
    """A function that folds a vector in half until one lane is left."""

    @intrinsic
    def function(_: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            value = args[0]
            while half := value.type.count // 2:
                halves = [_shuffle(builder, value, value, range(start, start + half)) for start in (0, half)]
                value = combine(builder, _kind(vector.dtype), *halves)
            return builder.extract_element(value, _INT32(0))

        return vector.dtype(vector), emit

    return function


def _define(function: Callable[..., Any], arity: int, emit: Callable[..., Any], gives_mask: bool = False) -> None:
    """Teach Numba a Python operator on vectors. ``emit`` takes the builder, the element kind and the operands."""

    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, args: Any, _: Any) -> Any:
            if len(args) != arity or not _fits(args[0], args[-1]):
                return None
            return (Vector(types.boolean, args[0].lanes) if gives_mask else args[0])(*args)

    @lower_builtin(function, Vector, *[types.Any] * (arity - 1))
    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = signature.args[0]
        values = [_as_vector(context, builder, *pair, vector) for pair in zip(args, signature.args, strict=True)]
        return emit(builder, _kind(vector.dtype), *values)


def _arithmetic(floats: str, signed: str, unsigned: str | None = None) -> Callable[..., Any]:
    return lambda builder, kind, *values: getattr(builder, (floats, signed, unsigned or signed)[kind])(*values)


def _comparison(symbol: str) -> Callable[..., Any]:
    return lambda builder, kind, left, right: _compare(builder, kind, symbol, left, right)


def _absolute(builder: Any, kind: int, value: Any) -> Any:
    if kind == 0:
        return _call(builder, "fabs", value.type, value)
    return _call(builder, "abs", value.type, value, cgutils.false_bit)


minimum, maximum = _lane_by_lane(_extreme("<")), _lane_by_lane(_extreme(">"))
lane_min, lane_max = _across_lanes(_extreme("<")), _across_lanes(_extreme(">"))
lane_sum = _across_lanes(_arithmetic("fadd", "add"))

for _name, _instructions in {
    "add": ("fadd", "add"),
    "sub": ("fsub", "sub"),
    "mul": ("fmul", "mul"),
    "truediv": ("fdiv", ""),
    "and": ("", "and_"),
    "or": ("", "or_"),
    "xor": ("", "xor"),
    "lshift": ("", "shl"),
    "rshift": ("", "ashr", "lshr"),
}.items():
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), 2, _arithmetic(*_instructions))
for _name, _symbol in {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}.items():
    _define(getattr(operator, _name), 2, _comparison(_symbol), gives_mask=True)
_define(operator.neg, 1, _arithmetic("fneg", "neg"))
_define(operator.invert, 1, _arithmetic("", "not_"))
_define(abs, 1, _absolute)
