"""Sixteen float32 lanes as one value inside Numba kernels.

Numba vectorises a loop only if it can prove that safe, which it cannot for blending. These values are LLVM
vectors, which become whatever the CPU has: AVX-512, AVX2, SSE or NEON. Scalars in arithmetic are broadcast.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_FUSED = ("contract",)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _Lanes()
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _as_vector(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if kind == _LANES:
        return value
    first = builder.insert_element(_VECTOR(None), context.cast(builder, value, kind, types.float32), ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(emit: Callable[..., Any], kinds: tuple[Any, ...], result: Any = _LANES) -> tuple[Any, Any]:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return emit(builder, *(_as_vector(context, builder, *one) for one in zip(values, signature.args, strict=True)))

    return result(*kinds), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    start = builder.mul(context.cast(builder, values[1], signature.args[1], types.intp), cgutils.intp_t(WIDTH))
    return builder.bitcast(builder.gep(array.data, [start]), _VECTOR.as_pointer())


@intrinsic
def _load(_: Any, array: Any, row: Any) -> Any:
    return _LANES(array, row), lambda *call: call[1].load(_address(*call), align=4, typ=_VECTOR)


@intrinsic
def _store(_: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(
            _as_vector(context, builder, values[2], value), _address(context, builder, signature, values), align=4
        )

    return types.none(array, row, value), generate


@intrinsic
def _filled(_: Any, value: Any) -> Any:
    return _lanewise(lambda builder, vector: vector, (value,))


@intrinsic
def _if_less(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    return _lanewise(lambda b, x, y, u, v: b.select(b.fcmp_ordered("<", x, y), u, v), (left, right, then, otherwise))


@intrinsic
def _total(_: Any, value: Any) -> Any:
    def emit(builder: Any, vector: Any) -> Any:
        for half in 8, 4, 2, 1:
            order = ir.VectorType(ir.IntType(32), WIDTH)([(lane + half) % WIDTH for lane in range(WIDTH)])
            vector = builder.fadd(vector, builder.shuffle_vector(vector, vector, order))
        return builder.extract_element(vector, ir.IntType(32)(0))

    return _lanewise(emit, (value,), types.float32)


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def lanewise(_: Any, left: Any, right: Any) -> Any:
        return _lanewise(lambda builder, x, y: getattr(builder, instruction)(x, y, flags=_FUSED), (left, right))

    apply: Any = lanewise
    overload(symbol)(lambda left, right: (lambda left, right: apply(left, right)) if _LANES in (left, right) else None)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

load: Callable[..., Any] = _load  # (array, row): a row of a C-ordered float32 array whose last axis is WIDTH long
store: Callable[..., None] = _store  # (array, row, value)
filled: Callable[..., Any] = _filled  # (scalar)
if_less: Callable[..., Any] = _if_less  # (left, right, then, otherwise)
total: Callable[..., Any] = _total  # (value): the sum of its lanes
