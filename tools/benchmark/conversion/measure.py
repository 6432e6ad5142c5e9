"""The time and the private memory of one command, on Linux."""

import os
import re
import subprocess
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmark import resident_mib

Command = Sequence[str | Path]


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    mib: float


def run_once(command: Command, folder: Path, watch_memory: bool) -> Cost:
    """A command may leave out its own start, by printing `@start SECONDS CPU_SECONDS MIB`."""
    with tempfile.TemporaryFile() as log:
        start, peak = time.monotonic(), 0.0
        process = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
            peak = max(peak, resident_mib("Anon", process.pid))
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


def measure(command: Command, folder: Path, runs: int) -> Cost:
    """Takes the best times of `runs` runs, and deletes the files that each leaves in the folder.

    Watching the memory takes time, so it has a run of its own.
    """
    given, costs = set(folder.rglob("*")), []
    for run in range(1 + runs):
        try:
            costs.append(run_once(command, folder, watch_memory=run == 0))
        finally:
            for path in filter(Path.is_file, set(folder.rglob("*")) - given):
                path.unlink()
    watched, *timed = costs
    return Cost(min(c.seconds for c in timed), min(c.cpu_seconds for c in timed), watched.mib)
