"""Machine operations for which Numba has no words. LLVM compiles them for any processor."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

from hf_unigram.base.jit import Array, Index, helper

WIDE = 16  # bytes in one move
SCAN = 64  # bytes in one mask
_BYTE, _INT, _LONG = ir.IntType(8), ir.IntType(32), ir.IntType(64)
intrinsic: Callable[[Callable[..., Any]], Callable[..., Any]] = extending.intrinsic


@helper
def copy_bytes(source: Array, start: int, target: Array, place: int, length: int) -> None:
    """It may also change up to WIDE bytes of `target` after those copied."""
    if length <= WIDE and start + WIDE <= len(source) and place + WIDE <= len(target):
        _copy_wide(source, start, target, place)
    elif length:
        _copy(source, start, target, place, length)


@helper
def first_bits(count: int) -> np.uint64:
    """A mask of one bit or more."""
    return ~Index(0) >> Index(max(SCAN - count, 0))


def _pointer(context: Any, builder: Any, kind: Any, place: Any, size: Any = None) -> Any:
    """To the bytes at `place`, an array and an index. Numba may check that `size` are there."""
    array, index = place
    parts = context.make_array(kind)(context, builder, array)
    if context.enable_boundscheck and size is not None:
        for item in (index, builder.add(index, builder.sub(size, _LONG(1)))):
            cgutils.do_boundscheck(context, builder, item, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [index]), _BYTE.as_pointer())


def _load(builder: Any, pointer: Any, kind: Any) -> Any:
    return builder.load(builder.bitcast(pointer, kind.as_pointer()), align=1)


@intrinsic
def read_eight(_: Any, data: Any, position: Any) -> Any:
    """Eight bytes of a uint8 array as one uint64, the first byte lowest."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _load(builder, _pointer(context, builder, data, values, _LONG(8)), _LONG)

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
        item = _pointer(context, builder, array, values)
        shape = ir.FunctionType(ir.VoidType(), [item.type, _INT, _INT, _INT])
        call = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        builder.call(call, [item, _INT(0), _INT(3), _INT(1)])  # to read, to keep, and as data

    return types.void(array, types.intp), generate


@intrinsic
def _copy_wide(_: Any, source: Any, start: Any, target: Any, place: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size, vector = _LONG(WIDE), ir.VectorType(_BYTE, WIDE)
        moved = _load(builder, _pointer(context, builder, source, values[:2], size), vector)
        written = _pointer(context, builder, target, values[2:], size)
        builder.store(moved, builder.bitcast(written, vector.as_pointer()), align=1)

    return types.void(source, types.intp, target, types.intp), generate


@intrinsic
def _copy(_: Any, source: Any, start: Any, target: Any, place: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        size = values[4]
        read = _pointer(context, builder, source, values[:2], size)
        written = _pointer(context, builder, target, values[2:4], size)
        cgutils.raw_memcpy(builder, written, read, size, 1)

    return types.void(source, types.intp, target, types.intp, types.intp), generate


@intrinsic
def bytes_within(_: Any, data: Any, position: Any, ranges: Any) -> Any:
    """A mask of the SCAN bytes from `position` on. Its bits past the array's end mean nothing.

    Bit i is set if `low <= byte i <= high` for any pair in the tuple `ranges`.
    """

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, found = _load_scan(context, builder, data, values[:2]), None

        def repeated(byte: Any) -> Any:
            first = builder.insert_element(vector.type(None), builder.trunc(byte, _BYTE), _INT(0))
            return builder.shuffle_vector(first, first, ir.VectorType(_INT, SCAN)(None))

        for pair in cgutils.unpack_tuple(builder, values[2]):
            low, high = map(repeated, cgutils.unpack_tuple(builder, pair))
            above = builder.sub(vector, low)  # which wraps round for a lower byte
            within = builder.icmp_unsigned("<=", above, builder.sub(high, low))
            found = builder.or_(found, within) if found else within
        return builder.bitcast(found, _LONG)

    pairs = types.UniTuple(types.UniTuple(types.intp, 2), len(ranges))
    return types.uint64(data, types.intp, pairs), generate


def _load_scan(context: Any, builder: Any, kind: Any, place: Any) -> Any:
    """SCAN bytes as a vector. If the array has fewer left, they are read from a copy."""
    vector, pointer = ir.VectorType(_BYTE, SCAN), _pointer(context, builder, kind, place, _LONG(1))
    left = builder.sub(context.make_array(kind)(context, builder, place[0]).nitems, place[1])
    is_short = builder.icmp_signed("<", left, _LONG(SCAN))
    spare = builder.bitcast(cgutils.alloca_once(builder, vector), pointer.type)
    with builder.if_then(is_short, likely=False):
        cgutils.raw_memcpy(builder, spare, pointer, left, 1)
    return _load(builder, builder.select(is_short, spare, pointer), vector)
