"""Measures what conversions cost. Exits with 1 if a goal of docs/conversion-speed.md is missed."""

import argparse
import sys

from benchmark.conversion import large, scaling

parser = argparse.ArgumentParser(prog="tools/dev conversion-speed", description=__doc__)
parser.add_argument("--runs", type=int, default=3, help="how many to take the best time of")
parser.add_argument("part", choices=["scaling", "large"], help="many nodes, or many weights")
options = parser.parse_args()

passed = scaling.scale(options.runs) if options.part == "scaling" else large.convert_large_model()
sys.exit(0 if passed else 1)
