"""Converts between NumPy's arrays and the runtime's tensors."""

from __future__ import annotations

import functools
import importlib
from ctypes import addressof, c_char, c_int64, memmove
from typing import Any

import numpy as np
import numpy.typing as npt

from pith._errors import InvalidInputError
from pith._runtime import Tensor

Array = npt.NDArray[Any]

# The keys are ONNX's numbers. Those from 16 on are in the package ml_dtypes.
_NAMES = {
    1: "float32",
    2: "uint8",
    3: "int8",
    4: "uint16",
    5: "int16",
    6: "int32",
    7: "int64",
    9: "bool",
    10: "float16",
    11: "float64",
    12: "uint32",
    13: "uint64",
    16: "bfloat16",
    17: "float8_e4m3fn",
    18: "float8_e4m3fnuz",
    19: "float8_e5m2",
    20: "float8_e5m2fnuz",
    21: "uint4",
    22: "int4",
    23: "float4_e2m1fn",
    24: "float8_e8m0fnu",
    25: "uint2",
    26: "int2",
}
_NUMBERS = {name: number for number, name in _NAMES.items()}
# The runtime holds these as the int8 of equal value.
_NARROW_SIGNED = (22, 26)


@functools.cache
def dtype_of(number: int) -> np.dtype[Any]:
    name = _NAMES[number]
    return np.dtype(name if number < 16 else getattr(importlib.import_module("ml_dtypes"), name))


def dtype_name(number: int) -> str:
    return _NAMES[number]


@functools.cache
def _number_of(dtype: np.dtype[Any]) -> int:
    if dtype.name not in _NUMBERS:
        raise InvalidInputError(f"no model takes an array of {dtype}")
    return _NUMBERS[dtype.name]


def _address(array: Array) -> int:
    try:
        return addressof(c_char.from_buffer(array))  # type: ignore[arg-type]
    except (TypeError, ValueError):  # It is read-only, empty or of a type from ml_dtypes.
        return int(array.ctypes.data)


class TensorView:
    """A tensor of the C API that shows one array after another, and keeps the last one alive."""

    __slots__ = ("array", "layout", "pointer", "tensor")

    def __init__(self) -> None:
        self.tensor = Tensor()
        self.pointer = addressof(self.tensor)
        self.layout: object = None

    def show(self, value: Any, wanted: int) -> TensorView:
        """Copies only an array that is not dense. Numbers and lists get the `wanted` type."""
        if not isinstance(value, np.ndarray):
            value = _array_of(value, wanted)
        flags, dtype = value.flags, value.dtype
        if not (flags.c_contiguous and flags.aligned and dtype.isnative):
            value = np.array(value, dtype.newbyteorder("="), order="C")
        tensor, layout = self.tensor, (dtype, value.shape)
        if layout != self.layout:
            tensor.type, tensor.rank = _number_of(dtype), value.ndim
            tensor.shape = (c_int64 * value.ndim)(*value.shape)
            self.layout = layout
        self.array = value.astype(np.int8) if wanted in _NARROW_SIGNED else value
        tensor.data = _address(self.array)
        return self


def _array_of(value: Any, wanted: int) -> Array:
    array = np.asarray(value)
    are_integers = array.dtype.kind == "i" and dtype_of(wanted).kind == "u"
    fits = are_integers or np.can_cast(array.dtype, dtype_of(wanted), "same_kind")
    if hasattr(value, "dtype") or not fits:
        return array  # The runtime names a type that is wrong.
    try:
        return np.asarray(value, dtype_of(wanted))
    except OverflowError as error:
        raise InvalidInputError(str(error)) from None


def copy_of(tensor: Tensor) -> Array:
    number = tensor.type
    is_narrow = number in _NARROW_SIGNED
    array = np.empty(tensor.shape[: tensor.rank], np.int8 if is_narrow else dtype_of(number))
    if size := array.nbytes:
        memmove(_address(array), tensor.data, size)
    return array.astype(dtype_of(number)) if is_narrow else array
