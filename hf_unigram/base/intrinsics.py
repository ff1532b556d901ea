"""Machine operations for which Numba has no words. LLVM compiles them for any processor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from hf_unigram.base.jit import Array, Index, helper

WIDE = 32  # bytes in one move
SCAN = 64  # bytes in one mask
_BYTE, _INT, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


@helper
def copy_bytes(source: Array, start: int, target: Array, place: int, length: int) -> None:
    """It may also change up to WIDE bytes of `target` after those copied."""
    done = 0
    if start + length + WIDE <= len(source) and place + length + WIDE <= len(target):
        _copy_wide(source, start, target, place)
        while (done := done + WIDE) < length:
            _copy_wide(source, start + done, target, place + done)
    while done < length:
        target[Index(place + done)] = source[Index(start + done)]
        done += 1


@helper
def bytes_between(data: Array, position: int, low: int, high: int) -> np.uint64:
    """A mask of the SCAN bytes from `position` on: bit i is set if `low <= byte i <= high`."""
    mask = Index(0)
    if position + SCAN <= len(data):
        mask = _mask_between(data, position, low, high)
    else:
        for index in range(len(data) - position):
            mask |= Index(low <= data[Index(position + index)] <= high) << Index(index)
    return mask


@helper
def first_bits(count: int) -> np.uint64:
    """A mask of one bit or more."""
    return ~Index(0) >> Index(max(SCAN - count, 0))


def _pointer(context: Any, builder: Any, kind: Any, place: Any, size: int) -> Any:
    """To `size` bytes from `place` on, an array and an index. Numba may check the bounds."""
    array, index = place
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck and size:
        for item in (index, builder.add(index, index.type(size - 1))):
            cgutils.do_boundscheck(context, builder, item, parts.nitems)
    pointee = ir.VectorType(_BYTE, size) if size else _BYTE
    return builder.bitcast(builder.gep(parts.data, [index]), pointee.as_pointer())


@intrinsic
def read_eight(_: Any, data: Any, position: Any) -> Any:
    """Eight bytes of a uint8 array as one uint64, the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        eight = builder.load(_pointer(context, builder, data, values, 8), align=1)
        return builder.bitcast(eight, _LONG)

    return types.uint64(data, types.intp), generate


@intrinsic
def lowest_bit(_: Any, mask: Any) -> Any:
    """The place of the lowest bit that is set, of which there must be one."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.cttz(values[0], cgutils.true_bit)

    return types.intp(types.uint64), generate


@intrinsic
def choose(_: Any, condition: Any, chosen: Any, otherwise: Any) -> Any:
    """`chosen if condition else otherwise`, which LLVM is told not to turn into a branch."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        result = builder.select(*values)
        result.set_metadata("unpredictable", builder.module.add_metadata([]))
        return result

    return chosen(types.boolean, chosen, chosen), generate


@intrinsic
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to bring `array[index]` into the cache. The index need not be valid."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = _pointer(context, builder, array, values, 0)
        shape = ir.FunctionType(ir.VoidType(), [item.type, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [item, _INT(0), _INT(3), _INT(1)])  # to read, to keep, and as data

    return types.void(array, types.intp), generate


@intrinsic
def _copy_wide(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        moved = builder.load(_pointer(context, builder, source, values[:2], WIDE), align=1)
        builder.store(moved, _pointer(context, builder, target, values[2:], WIDE), align=1)

    return types.void(source, types.intp, target, types.intp), generate


@intrinsic
def _mask_between(_: Any, data: Any, position: Any, low: Any, high: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = builder.load(_pointer(context, builder, data, values[:2], SCAN), align=1)

        def repeated(byte: Any) -> Any:
            first = builder.insert_element(vector.type(None), byte, _INT(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INT, SCAN)(None))

        above = builder.sub(vector, repeated(values[2]))  # which wraps round for a lower byte
        within = builder.icmp_unsigned("<=", above, repeated(builder.sub(values[3], values[2])))
        return builder.bitcast(within, _LONG)

    return types.uint64(data, types.intp, types.uint8, types.uint8), generate
