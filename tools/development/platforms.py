"""Builds the runtime's source drop for another platform, and runs the runtime's tests there.

For aarch64 it also checks budgets of size and instructions, and leaves build/aarch64/libpith.so.
It needs Debian's `googletest`, and for Arm its `qemu-user` and cross compilers.
"""

import argparse
import os
import re
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from benchmark.arm import budgets
from development import commands, source_drop
from development.commands import run
from development.environment import ROOT, install, tool

AARCH64 = "aarch64-linux-gnu"
# The most bytes of each library for aarch64.
SIZE_BUDGETS = {"all_kernels": 860_000, "few_kernels": 205_000}


@dataclass
class TestRun:
    #: Which tests to run, as GoogleTest filters them.
    tests: str = "*"
    emulator: list[str] = field(default_factory=list)


@dataclass
class Platform:
    settings: dict[str, str]
    test_runs: list[TestRun] = field(default_factory=lambda: [TestRun()])
    #: Each takes the build's folder, and ends the process if it finds a fault.
    checks: list[Callable[[Path], None]] = field(default_factory=list)


def microkernel_tests() -> str:
    sources = (ROOT / "tests" / "runtime_stub" / "neural").glob("*_test.cpp")
    text = "".join(source.read_text() for source in sources)
    suites = set(re.findall(r"^\w*TEST\w*\((\w+),", text, re.MULTILINE))
    # A suite with parameters has a prefix or a suffix.
    return ":".join(f"{suite}.*:*/{suite}.*:{suite}/*" for suite in sorted(suites))


def check_sizes(build: Path) -> None:
    sizes = {each: (build / f"lib{each}.so").stat().st_size for each in SIZE_BUDGETS}
    for library, size in sizes.items():
        print(f"{library}: {size:,} bytes, of at most {SIZE_BUDGETS[library]:,}")
    if any(sizes[library] > most for library, most in SIZE_BUDGETS.items()):
        sys.exit("The runtime is over its size budget.")


def check_instructions(build: Path) -> None:
    commands.build("pith")
    budgets.check(build / "steady_run", Path("/usr", AARCH64))


def compile_microkernels_with_gcc(build: Path) -> None:
    """GCC checks intrinsics more strictly than Clang, and some only as it generates code."""
    compiler = ["ccache", f"{AARCH64}-g++", "-std=c++20", "-O2", "-DNDEBUG"]
    folders = [f"-I{build}/drop/{folder}" for folder in ("include", "src", "third_party")]
    for source in sorted(build.glob("drop/src/runtime_stub/simd/targets/*.cpp")):
        run(*compiler, *folders, "-c", source, "-o", build / "by_gcc.o")


def aarch64() -> Platform:
    """Clang and LLD are what Android's NDK has. The C and C++ libraries are Debian's."""
    settings = {"SYSTEM_NAME": "Linux", "SYSTEM_PROCESSOR": "aarch64"}
    for language, compiler in ("C", "clang-22"), ("CXX", "clang++-22"):
        settings[f"{language}_COMPILER"] = compiler
        settings[f"{language}_COMPILER_TARGET"] = AARCH64
        settings[f"{language}_FLAGS"] = "--no-default-config --gcc-toolchain=/usr"
    for kind in "EXE", "SHARED":
        settings[f"{kind}_LINKER_FLAGS"] = f"--ld-path={tool('ld.lld', 'lld=22')}"
    qemu = ["qemu-aarch64", "-L", f"/usr/{AARCH64}", "-cpu"]
    # A Cortex-A76 has `sdot` and half-float arithmetic, and a Cortex-A53 neither.
    # "max" has `smmla` too.
    test_runs = [
        TestRun("*", [*qemu, "cortex-a76"]),
        TestRun(microkernel_tests(), [*qemu, "cortex-a53"]),
        TestRun("Blockwise*:BytesToBytes.*:Quantize*", [*qemu, "max"]),
    ]
    return Platform(
        settings, test_runs, [compile_microkernels_with_gcc, check_sizes, check_instructions]
    )


def arm32() -> Platform:
    triple = "arm-linux-gnueabihf"
    settings = {
        "SYSTEM_NAME": "Linux",
        "SYSTEM_PROCESSOR": "arm",
        "C_COMPILER": f"{triple}-gcc",
        "CXX_COMPILER": f"{triple}-g++",
        "CXX_FLAGS": "-mfpu=neon -Wno-psabi",
    }
    return Platform(settings, [TestRun("*", ["qemu-arm", "-L", f"/usr/{triple}"])])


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
    return Platform(
        {"CXX_FLAGS": "-fsanitize=thread"},
        [TestRun("Session.*:Lifetime.*:Memory*:ThreadPool.*:Affinity.*")],
    )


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


def write_drop(name: str) -> Path:
    """Returns the platform's build folder, with the checkout's source drop in it."""
    folder = ROOT / "build" / name
    shutil.rmtree(folder / "drop", ignore_errors=True)
    source_drop.write(folder / "drop")
    return folder


def build(name: str, *targets: str) -> Path:
    """Builds all, or only these CMake targets, and returns the folder."""
    folder = write_drop(name)
    settings = [f"-DCMAKE_{key}={value}" for key, value in PLATFORMS[name]().settings.items()]
    # When its compiler changes, CMake forgets the other settings.
    record = folder / "settings.txt"
    fresh = [] if record.exists() and record.read_text() == str(settings) else ["--fresh"]
    # Debian's GoogleTest asks for a CMake so old that it draws warnings.
    flags = ["-GNinja", "--log-level=WARNING", "-Wno-deprecated", f"-DPITH_DROP={folder}/drop"]
    run("cmake", *fresh, "-Stests/platforms", "-B", folder, *flags, *settings)
    record.write_text(str(settings))
    chosen = ["--target", *targets] if targets else []
    run("cmake", "--build", folder, "-j", str(os.cpu_count()), *chosen)
    return folder


def test(name: str) -> None:
    platform, folder = PLATFORMS[name](), build(name)
    for each in platform.test_runs:
        flags = ["--gtest_brief=1", f"--gtest_filter={each.tests}"]
        run(*each.emulator, folder / "runtime_tests", *flags, folder=ROOT / "tests")
    for check in platform.checks:
        check(folder)


def main() -> None:
    parser = argparse.ArgumentParser(prog="tools/dev platform", description=__doc__)
    parser.add_argument("name", choices=[*PLATFORMS, *COMPILED_ONLY])
    parser.add_argument("targets", nargs="*", help="only build these, such as library")
    options = parser.parse_args()
    if options.name in COMPILED_ONLY:
        only_compile(COMPILED_ONLY[options.name], write_drop(options.name))
    elif options.targets:
        build(options.name, *options.targets)
    else:
        test(options.name)


if __name__ == "__main__":
    main()
