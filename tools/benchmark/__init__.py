"""Measures Pith beside other runtimes. See docs/performance.md."""

import importlib
import re
import resource
import sys
from pathlib import Path
from types import ModuleType


def processor_seconds() -> float:
    """Counts this process and those of its children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def resident_mib(kind: str, process: int | str = "self") -> float:
    """The `kind` is "Anon" or "File". A process that has ended has neither."""
    found = re.search(rf"Rss{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def import_pith(library: str | Path) -> ModuleType:
    """Returns this checkout's package, whose sessions then run in that build of the runtime."""
    sys.path.append(str(Path(__file__).parents[1] / "python"))
    vars(importlib.import_module("pith._native"))["LIBRARY"] = str(library)
    return importlib.import_module("pith")
