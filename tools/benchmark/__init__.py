"""Measures Pith beside other runtimes. See docs/performance.md."""

import re
import resource
from pathlib import Path


def processor_seconds() -> float:
    """Counts this process and those of its children that have ended."""
    usages = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(usage.ru_utime + usage.ru_stime for usage in usages)


def resident_mib(kind: str, process: int | str = "self") -> float:
    """The `kind` is "Anon" or "File". A process that has ended has neither."""
    found = re.search(rf"Rss{kind}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0
