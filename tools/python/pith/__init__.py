"""Converts ONNX models into files that phones map into memory, checks them, and runs them."""

from typing import TYPE_CHECKING

from pith._commands import check, convert, diff, inspect, verify
from pith._errors import (
    CancelledError,
    CheckFailedError,
    InvalidInputError,
    PithError,
    ResourceError,
    UnsupportedError,
    UsageError,
)

if TYPE_CHECKING:
    from pith._session import Port, Session

    __version__: str

__all__ = [
    "CancelledError",
    "CheckFailedError",
    "InvalidInputError",
    "PithError",
    "Port",
    "ResourceError",
    "Session",
    "UnsupportedError",
    "UsageError",
    "check",
    "convert",
    "diff",
    "inspect",
    "verify",
]

if not TYPE_CHECKING:
    # The `pith` command starts through this package, and should not wait for NumPy.
    def __getattr__(name: str) -> object:
        if name in ("Port", "Session"):
            from pith import _session

            return getattr(_session, name)
        if name == "__version__":
            from pith._runtime import library

            return library.pith_version().decode()
        raise AttributeError(f"module 'pith' has no attribute {name!r}")
