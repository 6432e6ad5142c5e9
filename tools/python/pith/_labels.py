"""Converts between the strings and maps of an ONNX model and the numbers of its converted file."""

from __future__ import annotations

from typing import Any

import numpy as np

from pith._arrays import Array
from pith._errors import InvalidInputError
from pith._runtime import INTEGER_KEYS, STRINGS, library, text_of

_UNKNOWN = -1


class Labels:
    """A copy of a port's `pith_labels`."""

    def __init__(self, handle: int) -> None:
        kind = library.pith_labels_kind(handle)
        positions = range(library.pith_labels_count(handle))
        texts = [text_of(library.pith_labels_text(handle, index)) for index in positions]
        self.are_keys = kind != STRINGS
        self.values: tuple[Any, ...] = tuple(map(int, texts) if kind == INTEGER_KEYS else texts)
        self._strings = np.array(texts, object)
        # These are in the order of ONNX Runtime's maps.
        self._indices = dict(sorted((value, index) for index, value in enumerate(self.values)))

    def encode(self, name: str, strings: Any) -> Array:
        """Returns the indices for the input `name`."""
        given = np.asarray(strings)
        if given.size > 0 and given.dtype.kind not in "OSTU":
            raise InvalidInputError(f"the input {name!r} takes strings, not {given.dtype}")
        array = np.asarray(strings, object)  # NumPy's own strings drop a NUL at their end.
        texts = (text_of(item) if isinstance(item, bytes) else str(item) for item in array.flat)
        indices = [self._indices.get(text, _UNKNOWN) for text in texts]
        return np.array(indices, np.int64).reshape(array.shape)

    def decode(self, numbers: Any) -> Array | list[dict[Any, float]]:
        """Returns an array of strings for indices, and a dictionary for each row of a matrix."""
        if not self.are_keys:
            strings: Array = self._strings[numbers.ravel()]
            return strings.reshape(numbers.shape)
        rows = numbers[:, list(self._indices.values())].tolist()
        return [dict(zip(self._indices, row, strict=True)) for row in rows]
