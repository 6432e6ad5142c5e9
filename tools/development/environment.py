"""Installs packages into the user's cache folder, where all checkouts share them."""

from __future__ import annotations

import fcntl
import hashlib
import os
import re
import subprocess
import sys
import tempfile
import venv
from collections.abc import Callable, Sequence
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pith"
JAVA = ("openjdk=21", "gradle=9")
INSTALLER = "py-rattler==0.30.0"

INSTALL_SCRIPT = """
import asyncio, os, sys, rattler

async def install(prefix, packages, *specs):
    machine = rattler.VirtualPackage.detect()
    gateway = rattler.Gateway(cache_dir=packages)
    records = await rattler.solve(["conda-forge"], specs, gateway, virtual_packages=machine)
    await rattler.install(records, prefix, cache_dir=packages, show_progress=False)

asyncio.run(install(*sys.argv[1:]))
os._exit(0)  # Rattler's threads can crash an interpreter that is shutting down.
"""


def listed_packages() -> tuple[list[str], list[str]]:
    """Returns what environment.yml wants from conda-forge, and what from PyPI."""
    dependencies = (ROOT / "environment.yml").read_text().partition("dependencies:")[2]
    conda, _, pypi = dependencies.partition("- pip:")
    entry = re.compile(r"^\s*- ([^#\n]*[^#\s])", re.MULTILINE)
    return entry.findall(conda), entry.findall(pypi)


def cached_folder(kind: str, key: Sequence[str], fill: Callable[[Path], None]) -> Path:
    """Returns the cache's folder for `key`, which one process fills while the others wait."""
    folder = CACHE / f"{kind}-{hashlib.sha256(' '.join(key).encode()).hexdigest()[:12]}"
    complete = folder / ".complete"
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(folder.with_suffix(".lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not complete.exists():
            fill(folder)
            complete.touch()
    return folder.resolve()


def install(*specs: str) -> Path:
    """Returns the folder of an environment with these packages, or else with environment.yml's.

    It is made if it is not there yet. A tool that only one check needs gets its own in this way.
    """
    purpose = ", ".join(specs) or "the compiler and libraries"
    wanted = specs or listed_packages()[0]

    def fill(prefix: Path) -> None:
        print(f"Installing {purpose} into {prefix}", file=sys.stderr)
        with tempfile.TemporaryDirectory() as scratch:
            venv.create(scratch, with_pip=True)
            python = Path(scratch, "bin", "python")
            subprocess.run([python, "-m", "pip", "install", "-q", INSTALLER], check=True)
            packages = CACHE / "packages"
            subprocess.run([python, "-c", INSTALL_SCRIPT, prefix, packages, *wanted], check=True)

    return cached_folder("env", wanted, fill)


def install_wheels(python: Path, requirements: Sequence[str]) -> Path:
    """Returns a folder for the path of `python`, with these packages of PyPI and no others."""

    def fill(folder: Path) -> None:
        print(f"Installing {', '.join(requirements)} into {folder}", file=sys.stderr)
        pip = [str(python), "-m", "pip", "install", "-q", "--no-deps", "--upgrade"]
        subprocess.run([*pip, "--target", folder, *requirements], check=True)

    return cached_folder("wheels", [str(python.resolve()), *requirements], fill)


def virtual_environment(name: str, python: Path, *requirements: str, shared: bool = False) -> Path:
    """Returns a Python with what pip installs for these words, and if `shared` with its base's."""

    def fill(folder: Path) -> None:
        print(f"Installing packages for the {name} into {folder}", file=sys.stderr)
        base = ["--system-site-packages"] if shared else []
        subprocess.run([python, "-m", "venv", "--clear", *base, folder], check=True)
        # Isolated, pip does not count what PYTHONPATH holds as installed.
        pip = [str(folder / "bin" / "python"), "-I", "-m", "pip", "install", "-q"]
        subprocess.run([*pip, *requirements], check=True)

    return cached_folder(name, [str(python), *requirements], fill) / "bin" / "python"


def tool(program: str, *specs: str) -> Path:
    """Returns a program's path, from these packages or else from the one of its own name."""
    return install(*(specs or [program])) / "bin" / program


def java_home() -> Path:
    """Returns a JDK's folder. Gradle is in the same environment."""
    return install(*JAVA) / "lib" / "jvm"


def activate() -> Path:
    """Makes the programs that this process starts use the environment, and returns its folder."""
    prefix = install()
    wheels = install_wheels(prefix / "bin" / "python", listed_packages()[1])
    os.environ.update(
        PATH=f"{prefix / 'bin'}{os.pathsep}{os.environ['PATH']}",
        CC=str(prefix / "bin" / "cc"),
        CXX=str(prefix / "bin" / "c++"),
        CMAKE_PREFIX_PATH=str(prefix),
        CMAKE_C_COMPILER_LAUNCHER="ccache",
        CMAKE_CXX_COMPILER_LAUNCHER="ccache",
        # Checkouts must not share compiled files, as CCACHE_BASEDIR would let them: a precompiled
        # header of Clang's holds the absolute paths of the checkout that made it.
        CCACHE_DIR=str(CACHE / "ccache"),
        CCACHE_SLOPPINESS="pch_defines,time_macros",
        # Protobuf's library is not instrumented, but its containers' inline code would be.
        ASAN_OPTIONS="detect_container_overflow=0:allow_addr2line=1",
        UBSAN_OPTIONS="print_stacktrace=1",
        PYTHONPATH=f"{ROOT / 'tools'}{os.pathsep}{wheels}",
        PITH_ONNXRUNTIME_LIBRARY=str(next(wheels.glob("onnxruntime/capi/libonnxruntime.so.*"))),
        ORT_DISABLE_TELEMETRY="1",
        HF_HUB_DISABLE_TELEMETRY="1",
    )
    return prefix
