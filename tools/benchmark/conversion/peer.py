"""Converts model.onnx in the current folder with a peer that is a Python library.

It runs in the peers' own environment. Python's start and end are no part of the cost.
"""

import os
import sys
import time

from benchmark import peers, resident_mib

if __name__ == "__main__":
    peer = peers.PEERS[sys.argv[1]]()
    print("@start", time.monotonic(), time.process_time(), resident_mib("Anon"), flush=True)
    peer.convert([])
    os._exit(0)
