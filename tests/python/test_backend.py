"""ONNX's own test runner, on the cases that have to give the recorded values."""

import unittest

import numpy as np
import onnx.backend.test
import pytest
from onnx import helper

from conformance import CORRECTED, RANDOM, REFUSED
from pith import backend

EXCEPTED = {f"test_{name.partition('/')[2]}_cpu" for name in REFUSED | RANDOM | CORRECTED}
# The runner takes the length of each item of a sequence, and this one has a scalar.
EXCEPTED.add("test_loop16_seq_none_cpu")
SHARDS = 4


@pytest.mark.parametrize("shard", range(SHARDS))
def test_onnxs_runner(shard: int) -> None:
    suites = onnx.backend.test.BackendTest(backend).test_cases
    del suites["OnnxBackendRealModelTest"]  # The conformance test runs these large networks.
    cases = [
        suite(name)
        for suite in suites.values()
        for name in unittest.defaultTestLoader.getTestCaseNames(suite)
        if name.endswith("_cpu") and name not in EXCEPTED
    ]
    result = unittest.TestSuite(cases[shard::SHARDS]).run(unittest.TestResult())
    failed = [*result.errors, *result.failures, *result.skipped]
    assert {case.id().rpartition(".")[2]: text[-300:] for case, text in failed} == {}
    assert result.testsRun > 1800 / SHARDS


def test_one_node() -> None:
    node = helper.make_node("Clip", ["x", "", "most"], ["y"])
    assert backend.run_node(node, [np.float32([1, 5]), np.float32(2)]).y.tolist() == [1, 2]
