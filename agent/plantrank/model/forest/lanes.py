"""Eight numbers that compiled code treats as one, so that the split search scores eight columns at once.

Lanes are LLVM's portable vectors: AVX2, SSE or NEON, whichever the processor has. Operators work lane by
lane, a plain number on the right stands for eight of itself, and a comparison gives 32 ones or 32 zeros.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.extending import lower_builtin, models, register_model, type_callable

N_LANES = 8

intrinsic: Any = extending.intrinsic  # its type hints count the typing context as an argument


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Lanes({dtype})")


@register_model(Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        element = manager.lookup(lanes.dtype).get_value_type()
        super().__init__(manager, lanes, ir.VectorType(element, N_LANES))


_INTEGERS, _FLOATS = Lanes(types.int32), Lanes(types.float32)
_INTEGER_VECTOR = ir.VectorType(ir.IntType(32), N_LANES)
_FLOAT_VECTOR = ir.VectorType(ir.FloatType(), N_LANES)


def _repeat(builder: Any, number: Any) -> Any:
    blank = ir.Constant(ir.VectorType(number.type, N_LANES), ir.Undefined)
    first = builder.insert_element(blank, number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, blank, ir.Constant(_INTEGER_VECTOR, None))


def _address(context: Any, builder: Any, array_type: Any, array: Any, start: Any) -> Any:
    data = context.make_array(array_type)(context, builder, array).data
    vector = context.get_value_type(Lanes(array_type.dtype))
    return builder.bitcast(builder.gep(data, [start]), vector.as_pointer())


@intrinsic
def load(_typing: Any, array: Any, _start: Any) -> Any:
    """`array[start : start + 8]` of a flat array."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, array, *arguments), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_typing: Any, array: Any, _start: Any, _lanes: Any) -> Any:
    """`array[start : start + 8] = lanes`."""

    def emit(context: Any, builder: Any, _signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, array, *arguments[:2]), align=1)

    return types.none(array, types.intp, Lanes(array.dtype)), emit


def _conversion(takes: Any, gives: Lanes, convert: Callable[[Any, Any], Any]) -> Any:
    def typed(_typing: Any, _value: Any) -> Any:
        return gives(takes), lambda _context, builder, _signature, arguments: convert(builder, arguments[0])

    return intrinsic(typed)


repeated = _conversion(types.int32, _INTEGERS, _repeat)
repeated_wide = _conversion(types.int64, Lanes(types.int64), _repeat)
low_half = _conversion(Lanes(types.int64), _INTEGERS, lambda builder, x: builder.trunc(x, _INTEGER_VECTOR))
to_float = _conversion(_INTEGERS, _FLOATS, lambda builder, x: builder.sitofp(x, _FLOAT_VECTOR))
bits_of = _conversion(_FLOATS, _INTEGERS, lambda builder, x: builder.bitcast(x, _INTEGER_VECTOR))


def _define(operation: Any, emit: Callable[[Any, Any, Any, bool], Any], gives: Lanes | None = None) -> None:
    """Teach numba `operation(lanes, lanes or number)`. `emit` is told whether the lanes are floats."""

    @type_callable(operation)
    def _type(_typing: Any) -> Any:
        def result(left: Any, right: Any) -> Any:
            fits = isinstance(left, Lanes) and (right == left or isinstance(right, types.Number))
            return (gives or left) if fits else None

        return result

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, Lanes, types.Number)
    def _lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        (left_type, right_type), (left, right) = signature.args, arguments
        if right_type != left_type:
            right = _repeat(builder, context.cast(builder, right, right_type, left_type.dtype))
        return emit(builder, left, right, left_type == _FLOATS)


def _instruction(for_integers: str, for_floats: str) -> Callable[[Any, Any, Any, bool], Any]:
    return lambda builder, a, b, floats: getattr(builder, for_floats if floats else for_integers)(a, b)


def _greater(builder: Any, a: Any, b: Any, floats: bool) -> Any:
    return builder.fcmp_ordered(">", a, b) if floats else builder.icmp_signed(">", a, b)


def larger(_a: Any, _b: Any) -> Any:
    """The larger number of each lane. Compiled code only."""
    raise TypeError("lanes exist only in compiled code")


_define(operator.add, _instruction("add", "fadd"))
_define(operator.sub, _instruction("sub", "fsub"))
_define(operator.mul, _instruction("mul", "fmul"))
_define(operator.truediv, lambda builder, a, b, _floats: builder.fdiv(a, b))
_define(operator.and_, lambda builder, a, b, _floats: builder.and_(a, b))
_define(operator.or_, lambda builder, a, b, _floats: builder.or_(a, b))
_define(operator.rshift, lambda builder, a, b, _floats: builder.lshr(a, b))
_define(
    operator.gt, lambda builder, *pair: builder.sext(_greater(builder, *pair), _INTEGER_VECTOR), _INTEGERS
)
_define(larger, lambda builder, a, b, floats: builder.select(_greater(builder, a, b, floats), a, b))


@intrinsic
def lane_of(_typing: Any, lanes: Any, _lane: Any) -> Any:
    """`lanes[lane]`, unsigned, so that using it as an index needs no check for a negative one."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return types.uint32(_INTEGERS, types.intp), emit


@intrinsic
def lane_sum(_typing: Any, lanes: Any) -> Any:
    """The sum of eight floats, always added in the same order."""

    def emit(_context: Any, builder: Any, _signature: Any, arguments: Any) -> Any:
        parts = [builder.extract_element(arguments[0], ir.IntType(32)(lane)) for lane in range(N_LANES)]
        while len(parts) > 1:
            parts = [builder.fadd(a, b) for a, b in zip(parts[::2], parts[1::2], strict=True)]
        return parts[0]

    return types.float32(_FLOATS), emit
