"""Runs clang-tidy with the build's flags, and with precompiled headers of clang's own."""

from __future__ import annotations

import json
import os
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from development.environment import ROOT, install, java_home

BUILD = ROOT / "build"
# The headers of these come only with the peer that they call.
WITHOUT_HEADERS = {"tools/benchmark/language/calls.c"}


def build_flags() -> dict[Path, list[str]]:
    """Returns the flags of each source that the build compiles."""
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        flags[Path(entry["file"])] = words[1 : words.index("-o")]
    return flags


def plain_flags(source: Path) -> list[str]:
    """Returns flags for a source that only another build compiles."""
    java = java_home() / "include"
    standard = "-std=c++20" if source.suffix == ".cpp" else "-std=gnu11"
    folders = [f"-isystem{folder}" for folder in (BUILD / "generated", java, java / "linux")]
    return [standard, f"-I{ROOT}", f"-I{ROOT}/runtime_stub/include", "-DONNX_ML", *folders]


def split_off_header(flags: list[str]) -> tuple[list[str], str | None]:
    """Returns the flags for clang without the precompiled header, and that header."""
    # The environment's compiler finds the libraries' headers without being told; clang must be.
    libraries = f"-isystem{install() / 'include'}"
    if "-Winvalid-pch" not in flags:
        return [*flags, libraries], None
    return [*flags[: flags.index("-Winvalid-pch")], libraries], flags[flags.index("-include") + 1]


def precompile(header: str, flags: list[str]) -> None:
    options = ["-xc++-header", "-fpch-instantiate-templates", "-o", f"{header}.for-clang"]
    subprocess.run(["clang++-22", *flags, *options, "-w", header], check=True)


def passes(names: list[str]) -> bool:
    known = build_flags()
    sources = [ROOT / name for name in names if name not in WITHOUT_HEADERS]
    jobs = {each: split_off_header(known.get(each) or plain_flags(each)) for each in sources}
    headers = {header: flags for flags, header in jobs.values() if header}

    def check(source: Path) -> bool:
        flags, header = jobs[source]
        precompiled = ["-include-pch", f"{header}.for-clang"] if header else []
        command = ["clang-tidy", "--quiet", str(source), "--", *flags, *precompiled]
        result = subprocess.run(command, capture_output=True, text=True, check=False)
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(precompile, headers, headers.values()))
        return all(list(pool.map(check, sources)))
