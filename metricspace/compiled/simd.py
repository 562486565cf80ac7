"""Explicit vector arithmetic for compiled code, where a plain loop would not vectorise.

Vectors take Python's operators, with scalars too. A comparison gives a mask. `lanes` must be a constant.
Offsets count elements from the start of a C-ordered array of any shape, and nothing checks bounds.
"""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, config, types
from numba.core.codegen import get_host_cpu_features
from numba.extending import intrinsic

from metricspace.compiled.compress import compressed
from metricspace.compiled.vector import Vector, call_llvm, common, compare, lane_numbers, operands, widened

_I1, _I32, _I64 = ir.IntType(1), ir.IntType(32), ir.IntType(64)

_FEATURES = (get_host_cpu_features() if config.CPU_FEATURES is None else config.CPU_FEATURES).split(",")
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
"""The width of a vector register, for a kernel whose sums must all fit in registers."""


def _address(context: Any, builder: Any, call: Any, values: Any) -> Any:
    """The address of the element that the first two arguments, an array and an offset, name."""
    data = context.make_array(call.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], call.args[1], types.intp)])


def _dtype(like: Any) -> Any:
    """The element type of a class such as `np.float32`, an array, a vector or a scalar."""
    return getattr(like, "instance_type", None) or getattr(like, "dtype", None) or types.unliteral(like)


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    """`lanes` consecutive elements."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(array.dtype, lanes.literal_value)

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shape = context.get_value_type(vector)
        address = builder.bitcast(_address(context, builder, call, values), shape.as_pointer())
        return builder.load(address, align=1, typ=shape)

    return vector(array, offset, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write every lane to consecutive elements of the same type."""
    if vector.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, call, values), values[2].type.as_pointer())
        builder.store(values[2], address, align=1)
        return context.get_dummy_value()

    return types.none(array, offset, vector), emit


@intrinsic
def item(_: Any, array: Any, offset: Any) -> Any:
    """One element, without the test for a negative index that `array[offset]` makes."""
    return array.dtype(array, offset), lambda c, b, call, values: b.load(_address(c, b, call, values))


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Start to bring an element into the cache. Any offset is safe."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, call, values), cgutils.voidptr_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, _I32, _I32, _I32])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, _I32(0), _I32(3), _I32(1)])
        return context.get_dummy_value()

    return types.none(array, offset), emit


@intrinsic(prefer_literal=True)
def splat(_: Any, value: Any, like: Any, lanes: Any) -> Any:
    """`value` in every lane, as the type of `like`: a class such as `np.uint16`, an array or a vector."""
    if not isinstance(lanes, types.IntegerLiteral):
        return None
    vector = Vector(_dtype(like), lanes.literal_value)
    return vector(value, like, lanes), lambda c, b, call, values: widened(c, b, values[0], value, vector)


@intrinsic
def convert(_: Any, vector: Any, like: Any) -> Any:
    """Each lane as the type of `like`. Floats are cut toward zero, and must fit."""
    result = Vector(_dtype(like), vector.lanes)

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shape = context.get_value_type(result)
        if shape == values[0].type:
            return values[0]
        if (vector.kind == 0) != (result.kind == 0):
            code = (None, "sitofp", "uitofp")[vector.kind] or (None, "fptosi", "fptoui")[result.kind]
        elif getattr(vector.dtype, "bitwidth", 1) < result.dtype.bitwidth:
            code = ("fpext", "sext", "zext")[vector.kind]
        else:
            code = "trunc" if vector.kind else "fptrunc"
        return getattr(builder, str(code))(values[0], shape)

    return result(vector, like), emit


@intrinsic
def recast(_: Any, vector: Any, like: Any) -> Any:
    """The same bits as lanes of the type of `like`."""
    result = Vector(_dtype(like), vector.lanes * vector.dtype.bitwidth // _dtype(like).bitwidth)
    return result(vector, like), lambda c, b, call, values: b.bitcast(values[0], c.get_value_type(result))


@intrinsic
def lane(_: Any, vector: Any, position: Any) -> Any:
    """The value in one lane."""
    return vector.dtype(vector, position), lambda c, b, call, values: b.extract_element(*values)


@intrinsic
def bits(_: Any, mask: Any) -> Any:
    """A mask of up to 64 lanes as an int64, with lane 0 in the lowest bit."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.lanes)), _I64)

    return types.int64(mask), emit


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    """`a` in the lanes of the mask and `b` in the others. One of them may be a scalar."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return builder.select(values[0], *operands(context, builder, (a, b), values[1:]))

    vector = common(a, b)
    return vector and (vector(mask, a, b), emit)


def _choice(symbol: str, a: Any, b: Any) -> Any:
    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        assert vector is not None
        x, y = operands(context, builder, (a, b), values)
        return builder.select(compare(builder, vector, symbol, x, y), x, y)

    vector = common(a, b)
    return vector and (vector(a, b), emit)


@intrinsic
def minimum(_: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane; `b` if either is NaN."""
    return _choice("<", a, b)


@intrinsic
def maximum(_: Any, a: Any, b: Any) -> Any:
    """The larger in each lane; `b` if either is NaN."""
    return _choice(">", a, b)


@intrinsic
def multiply_add(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a·b + c, fused where the processor can. Its last bit varies with that: use it in filters only."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        values = operands(context, builder, (a, b, c), values)
        return call_llvm(builder, "fmuladd", values[0].type, *values)

    vector = common(a, b, c)
    return vector and (vector(a, b, c), emit)


def _each_lane(kind: Any, name: str, *flags: Any) -> Any:
    return kind(kind), lambda c, b, call, values: call_llvm(b, name, values[0].type, values[0], *flags)


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    """The magnitude of each lane."""
    return _each_lane(vector, "abs", _I1(0)) if vector.kind else _each_lane(vector, "fabs")


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    """The square root of each lane."""
    return _each_lane(vector, "sqrt")


@intrinsic
def rint(_: Any, vector: Any) -> Any:
    """The nearest whole number to each lane."""
    return _each_lane(vector, "rint")


@intrinsic
def popcount(_: Any, value: Any) -> Any:
    """The number of set bits of an integer, or of each lane."""
    return _each_lane(value, "ctpop")


@intrinsic
def lowest_bit(_: Any, value: Any) -> Any:
    """The position of the lowest set bit of an integer that is not 0."""
    return _each_lane(value, "cttz", _I1(1))


def _fold(vector: Any, step: Any) -> Any:
    """Combine the two halves until one lane is left: the same order on every processor."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        rest, lanes = values[0], vector.lanes
        while lanes := lanes // 2:
            halves = (range(lanes), range(lanes, 2 * lanes))
            rest = step(builder, *(builder.shuffle_vector(rest, rest, lane_numbers(half)) for half in halves))
        return builder.extract_element(rest, _I32(0))

    return vector.dtype(vector), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes, in their own type."""
    return _fold(vector, lambda b, x, y: b.add(x, y) if vector.kind else b.fadd(x, y))


@intrinsic
def smallest(_: Any, vector: Any) -> Any:
    """The least lane."""
    return _fold(vector, lambda b, x, y: b.select(compare(b, vector, "<", x, y), x, y))


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """The greatest lane."""
    return _fold(vector, lambda b, x, y: b.select(compare(b, vector, ">", x, y), x, y))


@intrinsic
def store_selected(_: Any, array: Any, offset: Any, vector: Any, mask: Any) -> Any:
    """Write the lanes of the mask side by side, and return their count. It needs a whole vector's room."""
    if vector.dtype != array.dtype:
        return None

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        start, count = _address(context, builder, call, values), _I64(0)
        for part, chosen in compressed(builder, values[2], values[3], vector.dtype.bitwidth, REGISTER_BYTES):
            builder.store(part, builder.bitcast(builder.gep(start, [count]), part.type.as_pointer()), align=1)
            count = builder.add(count, call_llvm(builder, "ctpop", _I64, chosen))
        return count

    return types.int64(array, offset, vector, mask), emit


@intrinsic
def add_pair_products(_: Any, sums: Any, a: Any, b: Any) -> Any:
    """sums[t] + a[2t]·b[2t] + a[2t+1]·b[2t+1], for int32 sums and int16 factors: one instruction on x86."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        wide = ir.VectorType(_I32, a.lanes)
        products = builder.mul(builder.sext(values[1], wide), builder.sext(values[2], wide))
        even, odd = (
            builder.shuffle_vector(products, products, lane_numbers(range(first, a.lanes, 2)))
            for first in (0, 1)
        )
        return builder.add(values[0], builder.add(even, odd))

    return sums(sums, a, b), emit


@intrinsic(prefer_literal=True)
def scratch(typing: Any, like: Any, size: Any) -> Any:
    """An unset array of a constant `size` on the stack. It lasts until the function that made it returns."""
    if not isinstance(size, types.IntegerLiteral):
        return None
    kind = types.Array(_dtype(like), 1, "C")

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        element = context.get_data_type(kind.dtype)
        with builder.goto_entry_block():
            data = builder.alloca(element, size.literal_value)
        data.align = 64
        array, step = context.make_array(kind)(context, builder), _I64(context.get_abi_sizeof(element))
        shape = [_I64(size.literal_value)]
        context.populate_array(array, data=data, shape=shape, strides=[step], itemsize=step, meminfo=None)
        return array._getvalue()

    return kind(like, size), emit
