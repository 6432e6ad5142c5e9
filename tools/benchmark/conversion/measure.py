"""The time and the private memory of one command, on Linux."""

from __future__ import annotations

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float


def anonymous_mib(process: int | str) -> float:
    found = re.search(r"RssAnon:\s*(\d+)", Path(f"/proc/{process}/status").read_text())
    return int(found[1]) / 1024 if found else 0


def run_once(command: Command, folder: Path, watch_memory: bool) -> Cost:
    """A command may leave out its own start, by printing `@start SECONDS CPU_SECONDS MIB`."""
    with tempfile.TemporaryFile() as log:
        start, peak = time.monotonic(), 0.0
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, anonymous_mib(process.pid))
            time.sleep(0.0005)
        end = time.monotonic()
        process.returncode = os.waitstatus_to_exitcode(ended[1])
        log.seek(0)
        said = log.read().decode(errors="replace")
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command, said)
    mark = re.search(r"@start (\S+) (\S+) (\S+)", said)
    start, cpu, mib = map(float, mark.groups()) if mark else (start, 0, 0)
    return Cost(end - start, ended[2].ru_utime + ended[2].ru_stime - cpu, peak - mib)


def measure(command: Command, folder: Path, runs: int, reset: Callable[[], None]) -> Cost:
    """The best times of `runs` runs. Watching the memory takes time, so it has a run of its own."""
    costs = []
    for run in range(1 + runs):
        reset()
        costs.append(run_once(command, folder, watch_memory=run == 0))
    watched, *timed = costs
    return Cost(min(c.seconds for c in timed), min(c.cpu_seconds for c in timed), watched.mib)


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*titles: str) -> None:
    print_row(*titles)
    print("|---" * len(titles) + "|")
