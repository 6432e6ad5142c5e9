"""Hands `samples=` to the command, which takes only paths."""

from __future__ import annotations

import os
import re
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np

from pith._errors import InvalidInputError, UsageError

_PREFIX = "pith-feeds-"


def with_feeds_named(text: str) -> str:
    """Calls each temporary file in the command's output by its feed's index, as `samples[3]`."""
    folder = re.escape(os.path.join(tempfile.gettempdir(), _PREFIX))
    return re.sub(rf"{folder}\w+/sample_0*(\d+)\.npz", r"samples[\1]", text)


def _is_path(value: object) -> bool:
    return isinstance(value, (str, os.PathLike))


def _arrays_of(feed: Any) -> Mapping[str, Any]:
    """Arrays without names go to the inputs in order."""
    if isinstance(feed, Mapping):
        return feed
    are_arrays = isinstance(feed, (tuple, list)) and all(hasattr(each, "shape") for each in feed)
    return {f"arr_{i}": each for i, each in enumerate(feed if are_arrays else [feed])}


def _save(feed: Any, number: int, folder: str) -> None:
    # `numpy.savez` would take inputs that are called "file" or "allow_pickle" for its own.
    with zipfile.ZipFile(os.path.join(folder, f"sample_{number:09}.npz"), "w") as archive:
        for name, value in _arrays_of(feed).items():
            try:
                array = np.asarray(value)
                if array.dtype == object and all(isinstance(each, str) for each in array.flat):
                    array = array.astype(str)
                with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
            except (TypeError, ValueError, RuntimeError) as error:
                message = f"{name!r} of sample {number} is no array of numbers: {error}"
                raise InvalidInputError(message) from None


@contextmanager
def as_paths(samples: Any) -> Iterator[list[Any] | None]:
    """Writes each feed to a temporary file as it comes, so that only one is ever in memory."""
    if samples is None:
        yield None
        return
    is_one = _is_path(samples) or isinstance(samples, Mapping) or hasattr(samples, "__array__")
    if not is_one and not isinstance(samples, Iterable) and not hasattr(samples, "__getitem__"):
        raise UsageError(f"samples takes paths or feeds, not {type(samples).__name__}")
    paths = []
    with tempfile.TemporaryDirectory(prefix=_PREFIX) as folder:
        for number, sample in enumerate([samples] if is_one else samples):
            if _is_path(sample):
                paths.append(sample)
            else:
                _save(sample, number, folder)
        if os.listdir(folder):
            paths.append(folder)
        if not paths:
            raise UsageError("samples is empty. A generator gives its feeds only once")
        yield paths
