"""Converts model.onnx in the current folder with a peer that is a Python library.

It runs in the peers' own environment. Python's start and end are no part of the cost.
"""

import os
import sys
import time

from benchmark import peers
from benchmark.conversion.measure import anonymous_mib

if __name__ == "__main__":
    peer = peers.Mnn() if sys.argv[1] == "mnn" else peers.OnnxRuntime()
    print("@start", time.monotonic(), time.process_time(), anonymous_mib("self"), flush=True)
    peer.convert([])
    os._exit(0)
