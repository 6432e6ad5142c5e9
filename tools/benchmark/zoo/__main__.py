"""Makes FOLDER/NAME/model.onnx for each of the benchmark's models, with data sets beside it."""

import os
import sys

from benchmark.zoo import exporters_python
from development.environment import ROOT

python = exporters_python()
os.environ["PYTHONPATH"] = str(ROOT / "tools")
os.execv(python, [str(python), "-m", "benchmark.zoo.models", *sys.argv[1:]])
