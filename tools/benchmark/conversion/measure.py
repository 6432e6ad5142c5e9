"""The time and the private memory of one command, on Linux."""

import os
import subprocess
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
    start, peak = time.monotonic(), 0.0
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL)
    while not (ended := os.wait4(process.pid, os.WNOHANG if watch_memory else 0))[0]:
        peak = max(peak, resident_mib("Anon", process.pid))
        time.sleep(0.0005)
    process.returncode = os.waitstatus_to_exitcode(ended[1])
    if process.returncode != 0:
        raise subprocess.CalledProcessError(process.returncode, command)
    return Cost(time.monotonic() - start, ended[2].ru_utime + ended[2].ru_stime, peak)


def measure(command: Command, folder: Path, runs: int) -> Cost:
    """Takes the best times of `runs` runs. Watching memory takes time, so it has its own run."""
    watched, *timed = (run_once(command, folder, run == 0) for run in range(1 + runs))
    return Cost(min(c.seconds for c in timed), min(c.cpu_seconds for c in timed), watched.mib)
