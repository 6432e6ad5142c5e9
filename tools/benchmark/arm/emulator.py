"""Runs an aarch64 program under qemu, and returns what trace.c saw of it."""

import os
import subprocess
import tempfile
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from development.environment import cached_folder, tool

# The instructions of a block of code, as hexadecimal words.
Block = tuple[str, ...]

L1_KIB = 64
PLUGIN_SOURCE = Path(__file__).with_name("trace.c")


@dataclass
class Trace:
    runs: Counter[Block]
    # The L1's misses, and then those of each L2.
    misses: list[int]

    @property
    def instructions(self) -> int:
        return sum(runs * len(block) for block, runs in self.runs.items())


class GuestError(Exception):
    pass


def qemu() -> Path:
    """Debian's cannot load plugins."""
    return tool("qemu-execve-aarch64", "qemu-execve-aarch64=10.2.2")


def plugin() -> Path:
    def fill(folder: Path) -> None:
        folder.mkdir(exist_ok=True)
        flags = ["-O3", "-shared", "-fPIC"]
        subprocess.run(
            [os.environ["CC"], *flags, PLUGIN_SOURCE, "-o", folder / "trace.so"], check=True
        )

    return cached_folder("plugin", [PLUGIN_SOURCE.read_text()], fill) / "trace.so"


def is_branch(word: str) -> bool:
    """System instructions are encoded in the same group, and count too."""
    return int(word, 16) >> 26 & 0b111 == 0b101


def join_pieces(lines: Iterable[str]) -> Counter[Block]:
    """Returns the runs of blocks that end at a branch, from the plugin's lines.

    qemu also cuts code at a page's end and after some length. A loop's estimate would then depend
    on where the linker has put it.
    """
    code: dict[int, Block] = {}
    entries: Counter[int] = Counter()
    for count, address, *words in map(str.split, lines):
        code[int(address)] = tuple(words)
        entries[int(address)] += int(count)
    runs: Counter[Block] = Counter()
    for start in sorted(code):
        block = code[start]
        while not is_branch(block[-1]) and (rest := start + 4 * len(block)) in code:
            entries[rest] -= entries[start]
            block += code[rest]
        runs[block] += entries[start]
    return +runs


def trace(
    command: Sequence[str | Path],
    *,
    root: Path,
    cpu: str,
    l2_kib: Sequence[int] = (),
    variables: Mapping[str, str | Path] | None = None,
    folder: Path | None = None,
) -> Trace:
    """The program finds its system's libraries under `root`. Caches are simulated if any is given.

    It must call getppid() before and after the part to be traced.
    """
    caches = [f"l1={L1_KIB}", *(f"l2={size}" for size in l2_kib)] if l2_kib else []
    with tempfile.NamedTemporaryFile("r") as report:
        watcher = ",".join([str(plugin()), f"report={report.name}", *caches])
        ended = subprocess.run(
            [qemu(), "-L", root, "-cpu", cpu, "-plugin", watcher, *command],
            cwd=folder,
            env=variables or {},
            capture_output=True,
            check=False,
        )
        if ended.returncode != 0:
            last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise GuestError(f"The run under qemu ended with {ended.returncode}: {last_words}")
        misses, *lines = report.read().splitlines()
    return Trace(join_pieces(lines), list(map(int, misses.split())))
