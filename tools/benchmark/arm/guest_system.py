"""Installs what runs under qemu: Debian's Python for arm64, and the peers' aarch64 wheels."""

import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from benchmark.arm import emulator
from benchmark.entrants import peer_requirements
from development.environment import CACHE, ROOT, cached_folder

PYTHON_VERSION = "3.11"
DEBIAN_PACKAGES = [f"python{PYTHON_VERSION}", "libstdc++6", "libgomp1"]
WHEELS = ("ai-edge-litert", "mnn", "ncnn", "numpy", "onnxruntime")
WHEEL_PLATFORMS = ("manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64")


def root() -> Path:
    """Returns a folder with the packages unpacked. The system's own are not touched."""

    def fill(folder: Path) -> None:
        print(f"Installing Python for arm64 into {folder}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            state = Path(scratch)
            state.chmod(0o755)  # apt downloads as a user of its own.
            for part in "lists", "archives":
                (state / part / "partial").mkdir(parents=True)
            (state / "status").touch()
            settings = {
                "APT::Architecture": "arm64",
                "APT::Architectures": "arm64",
                "Debug::NoLocking": "1",
                "Dir::State::Lists": state / "lists",
                "Dir::State::status": state / "status",
                "Dir::Cache": state,
            }
            apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
            subprocess.run([*apt, "update"], check=True)
            download = ["install", "--download-only", "--no-install-recommends"]
            subprocess.run([*apt, *download, *DEBIAN_PACKAGES], check=True)
            for package in state.glob("archives/*.deb"):
                subprocess.run(["dpkg", "-x", package, folder], check=True)

    return cached_folder("arm64", DEBIAN_PACKAGES, fill)


def python() -> Path:
    return root() / "usr" / "bin" / f"python{PYTHON_VERSION}"


def wheel_requirements() -> list[str]:
    return [line for line in peer_requirements() if line.partition("==")[0] in WHEELS]


def wheels() -> Path:
    """Returns a folder for the path of that Python."""
    requirements = wheel_requirements()

    def fill(folder: Path) -> None:
        print(f"Installing the peers for aarch64 into {folder}", file=sys.stderr)
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
        foreign = ["--only-binary=:all:", "--no-compile", f"--python-version={PYTHON_VERSION}"]
        foreign += [f"--platform={name}" for name in WHEEL_PLATFORMS]
        subprocess.run([*pip, *foreign, "--target", folder, *requirements], check=True)

    return cached_folder("arm64-wheels", requirements, fill)


def trace_module(
    words: Sequence[str | Path], cpu: str, folder: Path, l2_kib: Sequence[int] = ()
) -> emulator.Trace:
    """Runs a module of this checkout's tools, with its arguments, in that Python."""
    return emulator.trace(
        [python(), "-m", *words],
        root=root(),
        cpu=cpu,
        l2_kib=l2_kib,
        variables={
            "PYTHONHOME": root() / "usr",
            "PYTHONPATH": f"{ROOT / 'tools'}:{wheels()}",
            "PYTHONPYCACHEPREFIX": CACHE / "arm64-bytecode",
            "OMP_NUM_THREADS": "1",
            "OPENBLAS_NUM_THREADS": "1",
            "ORT_DISABLE_TELEMETRY": "1",
        },
        folder=folder,
    )
