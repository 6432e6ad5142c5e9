"""Pith behind the interface of `onnx.backend`, for ONNX's test runner. This needs `onnx`."""

from __future__ import annotations

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper
from onnx.backend import base

import pith


class Representation(base.BackendRep):
    def __init__(self, session: pith.Session) -> None:
        self._session = session

    def run(self, inputs: Any, **kwargs: Any) -> tuple[Any, ...]:
        """Takes the inputs by name, or in order, where those with defaults may be left out."""
        if isinstance(inputs, np.ndarray):
            inputs = [inputs]
        if not isinstance(inputs, Mapping):
            ports = self._session.get_inputs()
            if len(inputs) < len(ports):
                ports = [port for port in ports if not port.has_default]
            inputs = dict(zip((port.name for port in ports), inputs, strict=True))
        names = [port.name for port in self._session.get_outputs()]
        arrays = {
            name: onnx.numpy_helper.to_array(value)
            if isinstance(value, onnx.TensorProto)
            else value
            for name, value in inputs.items()
        }
        results = self._session.run(names, arrays)
        return tuple.__new__(base.namedtupledict("Outputs", names), results)


class Backend(base.Backend):
    @classmethod
    def supports_device(cls, device: str) -> bool:
        return device.partition(":")[0] == "CPU"

    @classmethod
    def prepare(cls, model: onnx.ModelProto, device: str = "CPU", **kwargs: Any) -> Representation:
        if not cls.supports_device(device):
            raise pith.UnsupportedError(f"Pith runs on the CPU only, not on {device}")
        with tempfile.TemporaryDirectory() as folder:
            pith.convert(model, Path(folder, "model.pith"))
            return Representation(pith.Session(Path(folder, "model.pith").read_bytes()))

    @classmethod
    def run_node(
        cls,
        node: onnx.NodeProto,
        inputs: Any,
        device: str = "CPU",
        outputs_info: Any = None,
        **kwargs: Any,
    ) -> tuple[Any, ...]:
        arrays = dict(zip(filter(None, node.input), map(np.asarray, inputs), strict=True))
        ports = [
            helper.make_tensor_value_info(
                name, helper.np_dtype_to_tensor_dtype(each.dtype), each.shape
            )
            for name, each in arrays.items()
        ]
        results = [helper.make_empty_tensor_value_info(name) for name in node.output if name]
        version = kwargs.get("opset_version", onnx.defs.onnx_opset_version())
        model = helper.make_model(
            helper.make_graph([node], "node", ports, results),
            opset_imports=[helper.make_opsetid("", version)],
        )
        return cls.prepare(model, device).run(arrays)


is_compatible = Backend.is_compatible
prepare = Backend.prepare
run_model = Backend.run_model
run_node = Backend.run_node
supports_device = Backend.supports_device
