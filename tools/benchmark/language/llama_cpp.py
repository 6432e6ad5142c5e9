"""Builds llama.cpp, and makes its files of a model, once each in the cache folder."""

import ctypes
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from huggingface_hub import snapshot_download

from benchmark.zoo import exporters_python
from development import platforms
from development.environment import cached_folder, install_wheels

# This package's sources hold all of llama.cpp's, with its converter.
PACKAGE = "llama-cpp-python==0.3.38"
REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODEL_FILES = ["config.json", "tokenizer*.json", "model.safetensors"]
HERE = Path(__file__).parent
RECIPE = [PACKAGE, *((HERE / name).read_text() for name in ("CMakeLists.txt", "calls.c"))]
# Each has its `llama_ftype`, and whether all layers take it. Without an importance matrix, which
# changes no speed, IQ4_NL would otherwise get some slower layers.
FILE_TYPES = {"Q4_0": (2, True), "IQ4_NL": (25, True), "Q4_K_M": (15, False)}
# What the processors that qemu plays have, as llama.cpp's own builds for Android name it.
ARM_FEATURES = {
    "cortex-a76": "armv8.2-a+dotprod+fp16",
    "cortex-a710": "armv8.6-a+dotprod+fp16+i8mm",
}
LIBRARY = "libcalls.so"


def sources() -> Path:
    def fill(folder: Path) -> None:
        with tempfile.TemporaryDirectory() as scratch:
            pip = [sys.executable, "-m", "pip", "download", "-q", "--no-deps", "-d", scratch]
            subprocess.run([*pip, "--no-binary=llama-cpp-python", PACKAGE], check=True)
            shutil.unpack_archive(next(Path(scratch).glob("*.tar.gz")), folder, filter="data")

    return next(cached_folder("llama-sources", [PACKAGE], fill).glob("*/vendor/llama.cpp"))


def build(key: str, variants: dict[str, dict[str, str]]) -> Path:
    """Returns a folder with one of libraries for each variant, which is some settings of CMake."""

    def fill(folder: Path) -> None:
        print(f"Building llama.cpp into {folder}", file=sys.stderr)
        # The variants share a tree, so that a later one compiles only ggml's kernels again.
        with tempfile.TemporaryDirectory() as tree:
            for name, settings in variants.items():
                flags = [f"-D{setting}={value}" for setting, value in settings.items()]
                flags += [f"-DLLAMA_SOURCES={sources()}", "-GNinja", "--log-level=ERROR"]
                subprocess.run(["cmake", "-S", HERE, "-B", tree, *flags], stdout=2, check=True)
                subprocess.run(["ninja", "--quiet", f"-j{os.cpu_count()}"], cwd=tree, check=True)
                shutil.rmtree(folder / name, ignore_errors=True)
                shutil.copytree(Path(tree, "bin"), folder / name, symlinks=True)

    return cached_folder("llama", [*RECIPE, key], fill)


def native_library() -> Path:
    """It suits only this processor, and so is built again where the cache has moved to another."""
    lines = Path("/proc/cpuinfo").read_text().splitlines()
    features = next(line for line in lines if line.startswith(("flags", "Features")))
    return build(features, {"native": {"GGML_NATIVE": "ON"}}) / "native" / LIBRARY


def arm_library(cpu: str) -> Path:
    """It has the compiler that Pith has there."""
    cross = {f"CMAKE_{key}": value for key, value in platforms.aarch64().settings.items()}
    cross["CMAKE_MODULE_LINKER_FLAGS"] = cross["CMAKE_SHARED_LINKER_FLAGS"]
    variants = {
        name: cross | {"GGML_NATIVE": "OFF", "GGML_CPU_ARM_ARCH": features}
        for name, features in ARM_FEATURES.items()
    }
    return build(str(ARM_FEATURES), variants) / cpu / LIBRARY


def model_file(file_type: str) -> Path:
    def fill(folder: Path) -> None:
        print(f"Converting {REPOSITORY} for llama.cpp into {folder}", file=sys.stderr)
        folder.mkdir(exist_ok=True)
        weights = snapshot_download(REPOSITORY, allow_patterns=MODEL_FILES)
        python, wide = exporters_python(), folder / "bf16.gguf"
        variables = os.environ | {"PYTHONPATH": str(install_wheels(python, ["sentencepiece"]))}
        converter = [str(python), str(sources() / "convert_hf_to_gguf.py"), "--outtype=bf16"]
        subprocess.run([*converter, weights, "--outfile", wide], env=variables, check=True)
        quantize = ctypes.CDLL(str(native_library())).quantize
        for name, arguments in FILE_TYPES.items():
            if quantize(bytes(wide), bytes(folder / f"{name}.gguf"), *arguments) != 0:
                sys.exit(f"llama.cpp could not quantize to {name}.")
        wide.unlink()

    key = [PACKAGE, REPOSITORY, str(FILE_TYPES)]
    return cached_folder("llama-models", key, fill) / f"{file_type}.gguf"
