"""The benchmark's models, each fetched or exported as its users would."""

from pathlib import Path

from development.environment import install, virtual_environment

FROM_CONDA = ["python=3.11", "pytorch 2.13.* cpu*", "torchvision 0.28.* cpu*"]
FROM_PYPI = [
    "onnx==1.24.0", "onnxruntime==1.32.0", "onnxscript==0.7.2", "optimum-onnx==0.1.0",
    "transformers==4.57.6", "timm==1.0.32", "scikit-image", "skl2onnx",
]  # fmt: skip


def exporters_python() -> Path:
    """Returns a Python with PyTorch, transformers and the exporters."""
    base = install(*FROM_CONDA) / "bin" / "python"
    return virtual_environment("zoo", base, *FROM_PYPI, shared=True)
