"""Makes FOLDER/NAME/model.onnx for each of the benchmark's models, with data sets beside it."""

import os
import sys

from development.environment import ROOT, install, virtual_environment

FROM_CONDA = ["python=3.11", "pytorch 2.13.* cpu*", "torchvision 0.28.* cpu*"]
FROM_PYPI = [
    "onnx==1.24.0", "onnxruntime==1.32.0", "onnxscript==0.7.2", "optimum-onnx==0.1.0",
    "transformers==4.57.6", "timm==1.0.32", "scikit-image", "skl2onnx",
]  # fmt: skip

python = virtual_environment(
    "zoo", install(*FROM_CONDA) / "bin" / "python", *FROM_PYPI, shared=True
)
os.environ["PYTHONPATH"] = str(ROOT / "tools")
os.execv(python, [str(python), "-m", "benchmark.zoo.models", *sys.argv[1:]])
