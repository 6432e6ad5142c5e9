"""Measures what conversions cost. Exits with 1 if a goal of docs/conversion-speed.md is missed."""

import argparse
import sys

from benchmark.conversion import large, scaling, search

parser = argparse.ArgumentParser(prog="tools/dev conversion-speed", description=__doc__)
parser.add_argument("--runs", type=int, default=3, help="how many to take the best time of")
parser.add_argument(
    "part",
    choices=["scaling", "large", "search"],
    help="many nodes, many weights, or --weights auto on many layers",
)
options = parser.parse_args()

if options.part == "large":
    passed = large.convert_large_model()
else:
    passed = (scaling if options.part == "scaling" else search).scale(options.runs)
sys.exit(0 if passed else 1)
