"""A numba type for LLVM vectors, and its operators. It names no instruction set: LLVM splits a vector that
is wider than the processor's."""

import operator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import AbstractTemplate, infer_global, signature
from numba.extending import lower_builtin, models, register_model


class Vector(types.Type):
    """`lanes` values of one type. A vector of booleans is a mask."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype = dtype
        self.lanes = lanes
        super().__init__(f"Vector({dtype}x{lanes})")

    @property
    def kind(self) -> int:
        """0 for floats, 1 for signed integers, 2 for unsigned integers and masks."""
        return 0 if isinstance(self.dtype, types.Float) else 1 if getattr(self.dtype, "signed", False) else 2


@register_model(Vector)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def lane_numbers(numbers: Any) -> Any:
    """A constant for LLVM's shuffle."""
    numbers = list(numbers)
    return ir.Constant(ir.VectorType(ir.IntType(32), len(numbers)), numbers)


def widened(context: Any, builder: Any, value: Any, source: Any, vector: Vector) -> Any:
    """`value` as a `vector`: a scalar is converted and copied to every lane."""
    if isinstance(source, Vector):
        return value
    blank = ir.Constant(context.get_value_type(vector), ir.Undefined)
    first = builder.insert_element(
        blank, context.cast(builder, value, source, vector.dtype), ir.IntType(32)(0)
    )
    return builder.shuffle_vector(first, blank, lane_numbers([0] * vector.lanes))


def common(*operands: Any) -> Vector | None:
    """The one vector type among operands that are otherwise scalars."""
    vectors = {operand for operand in operands if isinstance(operand, Vector)}
    plain = all(isinstance(operand, Vector | types.Number | types.Boolean) for operand in operands)
    return vectors.pop() if plain and len(vectors) == 1 else None


def operands(context: Any, builder: Any, kinds: Any, values: Any) -> list[Any]:
    """The values, each as the vector type that they have in common."""
    vector = common(*kinds)
    assert vector is not None
    return [widened(context, builder, value, kind, vector) for value, kind in zip(values, kinds, strict=True)]


def compare(builder: Any, vector: Vector, symbol: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered, builder.icmp_signed, builder.icmp_unsigned)[vector.kind](symbol, a, b)


def call_llvm(builder: Any, name: str, result: Any, *values: Any) -> Any:
    """Call one of LLVM's portable intrinsics, which is overloaded on the type of its first value."""
    shape = values[0].type
    lanes, element = (f"v{shape.count}", shape.element) if isinstance(shape, ir.VectorType) else ("", shape)
    kind = ir.FunctionType(result, [value.type for value in values])
    name = f"llvm.{name}.{lanes}{element.intrinsic_name}"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), values)


def _define(function: Any, emit: Any, *, arity: int = 2, mask: bool = False) -> None:
    @infer_global(function)
    class Template(AbstractTemplate):
        def generic(self, kinds: Any, _: Any) -> Any:
            if len(kinds) == arity and (vector := common(*kinds)):
                result = Vector(types.boolean, vector.lanes) if mask else vector
                return signature(result, *map(types.unliteral, kinds))
            return None

    def lower(context: Any, builder: Any, call: Any, values: Any) -> Any:
        return emit(builder, common(*call.args), *operands(context, builder, call.args, values))

    forms = [(Vector,)] if arity == 1 else [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]
    for form in forms:
        lower_builtin(function, *form)(lower)


# Each operator's instruction for floats, signed integers and unsigned integers.
_ARITHMETIC = {
    "add": ("fadd", "add", "add"),
    "sub": ("fsub", "sub", "sub"),
    "mul": ("fmul", "mul", "mul"),
    "truediv": ("fdiv", None, None),
    "and": (None, "and_", "and_"),
    "or": (None, "or_", "or_"),
    "xor": (None, "xor", "xor"),
    "lshift": (None, "shl", "shl"),
    "rshift": (None, "ashr", "lshr"),
}
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}

for _name, _codes in _ARITHMETIC.items():
    for _form in (f"__{_name}__", f"__i{_name}__"):
        _define(getattr(operator, _form), lambda b, v, x, y, codes=_codes: getattr(b, codes[v.kind])(x, y))
for _name, _symbol in _COMPARISONS.items():
    _define(getattr(operator, _name), lambda b, v, x, y, s=_symbol: compare(b, v, s, x, y), mask=True)
_define(operator.invert, lambda b, v, x: b.xor(x, ir.Constant(x.type, [-1] * v.lanes)), arity=1)
