"""Measures what conversions cost. Exits with 1 if a goal of docs/conversion-speed.md is missed."""

import argparse
import sys
from pathlib import Path

from benchmark.conversion import large, models, scaling

parser = argparse.ArgumentParser(prog="tools/dev conversion-speed", description=__doc__)
parser.add_argument("--runs", type=int, default=3, help="how many to take the best time of")
parts = parser.add_subparsers(dest="part", required=True)
parts.add_parser("scaling", help=scaling.__doc__)
parts.add_parser("large", help=large.__doc__)
peers = parts.add_parser("models", help=models.__doc__)
peers.add_argument("zoo", type=Path, help="a folder of NAME/model.onnx")
options = parser.parse_args()

if options.part == "scaling":
    passed = scaling.scale(options.runs)
elif options.part == "large":
    passed = large.convert_large_model()
else:
    passed = models.compare(options.zoo, options.runs)
sys.exit(0 if passed else 1)
