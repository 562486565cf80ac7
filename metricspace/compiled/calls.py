"""Calls by address. They let one compiled algorithm serve every metric, compiled or in Python."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import NativeValue, intrinsic, models, register_model, unbox

_I64 = ir.IntType(64)


@intrinsic
def call_compiled(_: Any, function: Any, left: Any, right: Any, parameters: Any, request: Any) -> Any:
    """Call a `Foreign` entry on three `Table` addresses and a request. It returns 0 if it raised."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        entry = builder.inttoptr(values[0], ir.FunctionType(ir.DoubleType(), [_I64] * 4).as_pointer())
        slot = builder.ptrtoint(cgutils.alloca_once_value(builder, values[4]), _I64)
        return builder.call(entry, [*values[1:4], slot])

    return types.float64(types.int64, types.int64, types.int64, types.int64, request), emit


@intrinsic
def read(_: Any, address: Any, kind: Any) -> Any:
    """The value of the type `kind` that lies at an address."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shape = context.get_value_type(kind.instance_type)
        return builder.load(builder.inttoptr(values[0], shape.as_pointer()), typ=shape)

    return kind.instance_type(types.int64, kind), emit


class Held(types.Type):
    """A `Table` as an argument: the address of a value of the type `kind`."""

    def __init__(self, kind: Any) -> None:
        self.kind = kind
        super().__init__(f"Held({kind})")


register_model(Held)(models.OpaqueModel)


@unbox(Held)
def _unbox(_: Held, table: Any, unboxing: Any) -> Any:
    address = unboxing.pyapi.object_getattr_string(table, "address")
    pointer = unboxing.pyapi.long_as_voidptr(address)
    unboxing.pyapi.decref(address)
    return NativeValue(pointer)


@intrinsic
def contents(_: Any, table: Any) -> Any:
    """The value of a `Table`."""

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        shape = context.get_value_type(table.kind)
        return builder.load(builder.bitcast(values[0], shape.as_pointer()), typ=shape)

    return table.kind(table), emit


@intrinsic
def call_python(_: Any, function: Any, arguments: Any) -> Any:
    """Call the Python object with the id `function` on a tuple of numbers. It must return a float.

    Its exception, Ctrl-C included, travels up through the compiled callers. A ctypes callback would swallow
    that, and numba's object mode costs several times as much.
    """

    def emit(context: Any, builder: Any, call: Any, values: Any) -> Any:
        python = context.get_python_api(builder)
        state = python.gil_ensure()
        boxed = [
            python.float_from_double(context.cast(builder, value, kind, types.float64))
            if isinstance(kind, types.Float)
            else python.long_from_longlong(context.cast(builder, value, kind, types.int64))
            for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), arguments, strict=True)
        ]
        returned = python.call_function_objargs(builder.inttoptr(values[0], python.pyobj), boxed)
        for value in boxed:
            python.decref(value)
        with cgutils.if_unlikely(builder, cgutils.is_null(builder, returned)):
            python.gil_release(state)
            context.call_conv.return_exc(builder)
        number = python.float_as_double(returned)
        python.decref(returned)
        python.gil_release(state)
        return number

    return types.float64(types.int64, arguments), emit
