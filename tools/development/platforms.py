"""Builds the runtime's source drop for another platform, and runs the runtime's tests there.

It needs Debian's `googletest`, and for Arm its `qemu-user` and cross compilers.
"""

import argparse
import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from development import source_drop
from development.commands import run
from development.environment import ROOT, install, tool


@dataclass
class Platform:
    settings: dict[str, str]
    emulator: list[str] = field(default_factory=list)
    #: The most bytes of each library.
    budgets: dict[str, int] = field(default_factory=dict)
    #: Which tests to run, as GoogleTest filters them.
    tests: str = "*"


def arm(processor: str, triple: str, budgets: dict[str, int], **more: str) -> Platform:
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": processor,
        "C_COMPILER": f"{triple}-gcc",
        "CXX_COMPILER": f"{triple}-g++",
    }
    return Platform(settings | more, [f"qemu-{processor}", "-L", f"/usr/{triple}"], budgets)


def aarch64() -> Platform:
    return arm("aarch64", "aarch64-linux-gnu", {"all_kernels": 800_000, "few_kernels": 200_000})


def arm32() -> Platform:
    return arm("arm", "arm-linux-gnueabihf", budgets={}, CXX_FLAGS="-mfpu=neon -Wno-psabi")


def libcxx() -> Platform:
    prefix = install("libcxx-devel=22")
    linker_flags = f"-stdlib=libc++ -L{prefix}/lib -Wl,-rpath,{prefix}/lib"
    settings = {
        "C_COMPILER": "clang-22",
        "CXX_COMPILER": "clang++-22",
        "CXX_FLAGS": f"-stdlib++-isystem {prefix}/include/c++/v1",
        "EXE_LINKER_FLAGS": linker_flags,
        "SHARED_LINKER_FLAGS": linker_flags,
    }
    return Platform(settings)


def threads() -> Platform:
    """The other tests start no thread."""
    return Platform({"CXX_FLAGS": "-fsanitize=thread"}, tests="Session.*:Lifetime.*:Memory*")


PLATFORMS = {"aarch64": aarch64, "arm32": arm32, "libcxx": libcxx, "tsan": threads}
COMPILED_ONLY = {"macos": "aarch64-macos", "windows": "x86_64-windows-gnu"}


def only_compile(target: str, build: Path) -> None:
    """Compiles the drop's sources and the converter's system calls."""
    compiler = [str(tool("zig", "zig=0.15")), "c++", "-target", target, "-std=c++20", "-O0"]
    folders = [f"-I{build}/drop/{folder}" for folder in ("include", "src", "third_party")]
    folders += ["-I.", f"-idirafter{install()}/include"]
    for source in *ROOT.glob("converter/system/*.cpp"), *build.glob("drop/src/**/*.cpp"):
        run(*compiler, *folders, "-c", source, "-o", build / "latest.o")
    print(f"All compiles for {target}. Nothing was linked or run.")


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev platform", description=__doc__)
    parser.add_argument("name", choices=[*PLATFORMS, *COMPILED_ONLY])
    name = parser.parse_args().name
    build = ROOT / "build" / name
    shutil.rmtree(build / "drop", ignore_errors=True)
    source_drop.write(build / "drop")
    if name in COMPILED_ONLY:
        return only_compile(COMPILED_ONLY[name], build)
    platform = PLATFORMS[name]()
    settings = [f"-DCMAKE_{key}={value}" for key, value in platform.settings.items()]
    run(
        "cmake", "-Stests/platforms", "-B", build, "-GNinja", f"-DPITH_DROP={build}/drop", *settings
    )
    run("cmake", "--build", build, "-j", str(os.cpu_count()))
    flags = ["--gtest_brief=1", f"--gtest_filter={platform.tests}"]
    run(*platform.emulator, build / "runtime_tests", *flags, folder=ROOT / "tests")

    sizes = {each: (build / f"lib{each}.so").stat().st_size for each in platform.budgets}
    for library, size in sizes.items():
        print(f"{library}: {size:,} bytes, of at most {platform.budgets[library]:,}")
    if any(sizes[library] > most for library, most in platform.budgets.items()):
        sys.exit("The runtime is over its size budget.")


if __name__ == "__main__":
    main()
