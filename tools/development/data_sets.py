"""Values on disk in the layout of ONNX's test data: test_data_set_N/{input,output}_K.pb."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import onnx
from onnx import numpy_helper

Array = npt.NDArray[Any]
# A tensor, a sequence, or an optional that is empty.
Value = Array | list[Array] | None
Values = dict[str, Value]


def data_sets(model_folder: Path) -> list[Path]:
    return sorted(model_folder.glob("test_data_set_*"))


def container_of(declared: onnx.TypeProto) -> str:
    """Returns "tensor", "sequence" or "optional"."""
    return (declared.WhichOneof("value") or "tensor_type").removesuffix("_type")


def read_value(path: Path, container: str) -> Value:
    data = path.read_bytes()
    if container == "tensor":
        return numpy_helper.to_array(onnx.TensorProto.FromString(data))
    if container == "sequence":
        return list(numpy_helper.to_list(onnx.SequenceProto.FromString(data)))
    optional = onnx.OptionalProto.FromString(data)
    if optional.HasField("tensor_value"):
        return numpy_helper.to_array(optional.tensor_value)
    if optional.HasField("sequence_value"):
        return list(numpy_helper.to_list(optional.sequence_value))
    return None


def read_values(data_set: Path, kind: str, ports: Iterable[onnx.ValueInfoProto]) -> Values:
    """Reads the files of one `kind`, "input" or "output", under the names of as many `ports`."""
    return {
        port.name: read_value(path, container_of(port.type))
        for index, port in enumerate(ports)
        if (path := data_set / f"{kind}_{index}.pb").exists()
    }


def fed_inputs(graph: onnx.GraphProto, data_set: Path) -> list[onnx.ValueInfoProto]:
    """Returns the inputs that a data set has files for: all, or those without a default."""
    if (data_set / f"input_{len(graph.input) - 1}.pb").exists():
        return list(graph.input)
    defaults = {initializer.name for initializer in graph.initializer}
    return [port for port in graph.input if port.name not in defaults]


def encode(name: str, value: Value, container: str) -> bytes:
    message: onnx.TensorProto | onnx.SequenceProto | onnx.OptionalProto
    if container == "optional":
        kind = onnx.OptionalProto.SEQUENCE if isinstance(value, list) else onnx.OptionalProto.TENSOR
        message = numpy_helper.from_optional(value, name, kind)
    elif isinstance(value, list):
        message = numpy_helper.from_list(value, name, onnx.SequenceProto.TENSOR)
    else:
        message = numpy_helper.from_array(np.asarray(value), name)
    return bytes(message.SerializeToString())


def write_inputs(data_set: Path, graph: onnx.GraphProto, values: Mapping[str, Value]) -> Path:
    data_set.mkdir(parents=True, exist_ok=True)
    ports = {port.name: (index, container_of(port.type)) for index, port in enumerate(graph.input)}
    for name, value in values.items():
        # An edited model has inputs that its source lacks.
        index, container = ports.setdefault(name, (len(ports), "tensor"))
        (data_set / f"input_{index}.pb").write_bytes(encode(name, value, container))
    return data_set
