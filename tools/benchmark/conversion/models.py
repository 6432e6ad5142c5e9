"""Real models, converted by Pith and by its peers, and copied by `cp`."""

import shutil
import subprocess
import tempfile
from pathlib import Path
from statistics import geometric_mean

from benchmark.conversion.measure import Command, Cost, measure
from benchmark.entrants import install_peers
from benchmark.tables import markdown_header, markdown_row
from development.driver import PITH

SMALLEST_MODEL = 40e6


def commands(files: list[str], python: Path) -> dict[str, Command]:
    (pnnx,) = python.parents[1].glob("lib/python*/site-packages/pnnx/pnnx")
    return {
        "cp": ["cp", "--reflink=never", *files, "copies"],
        "Pith": [PITH, "convert", "model.onnx", "-o", "out.pith"],
        "ONNX Runtime": [python, "-m", "benchmark.conversion.peer", "ort"],
        "MNN": [python, "-m", "benchmark.conversion.peer", "mnn"],
        "ncnn": [pnnx, "model.onnx", "fp16=0"],
    }


def costs_of(files: list[Path], python: Path, runs: int) -> dict[str, Cost | None]:
    """A peer that fails gets None. Whether a peer's file gives right answers is not asked."""
    costs: dict[str, Cost | None] = {}
    # Peers litter beside their input.
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for file in files:
            shutil.copy(file, folder)
        (folder / "copies").mkdir()
        for tool, command in commands([file.name for file in files], python).items():
            try:
                costs[tool] = measure(command, folder, runs)
            except subprocess.CalledProcessError:
                costs[tool] = None
    return costs


def compare(zoo: Path, runs: int) -> bool:
    python = install_peers()
    print("Seconds (of CPU) / peak anonymous MiB\n")
    print(markdown_header("Model", "MiB", *commands([], python)))
    speed, cpu, memory = [], [], []
    for source in sorted(zoo.glob("*/model.onnx")):
        files = sorted(source.parent.glob("model.onnx*"))
        size = sum(file.stat().st_size for file in files)
        if size < SMALLEST_MODEL:
            continue
        costs = list(costs_of(files, python, runs).values())
        cells = [
            f"{c.seconds:.2f} ({c.cpu_seconds:.2f}) / {c.mib:.0f}" if c else "fails" for c in costs
        ]
        print(markdown_row(f"`{source.parent.name}`", size >> 20, *cells), flush=True)
        ours, peers = costs[1], [cost for cost in costs[2:] if cost]
        if ours is None:
            return False
        speed.append(min(peer.seconds for peer in peers) / ours.seconds)
        cpu.append(min(peer.cpu_seconds for peer in peers) / ours.cpu_seconds)
        memory.append(min(peer.mib for peer in peers) / ours.mib)
    times, cpu_times, memories = map(geometric_mean, (speed, cpu, memory))
    print(
        f"\nEach model's best peer takes {times:.1f} times Pith's time ({cpu_times:.1f} of CPU) "
        f"and {memories:.1f} times its memory, as geometric means."
    )
    return min(times, memories) >= 3
