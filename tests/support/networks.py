"""Random chains of the layers that images and sequences go through."""

from __future__ import annotations

import random
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from support import floats


class Network:
    """Layers on an image or a sequence that is channels-first, and of sizes left open."""

    def __init__(self, axes: int, channels: int) -> None:
        self.axes = axes
        self.channels = {"x": channels}
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []

    def add(self, operator: str, inputs: list[str], channels: int = 0, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [name], **attributes))
        self.channels[name] = channels or self.channels[inputs[0]]
        return name

    def constant(self, *shape: int) -> str:
        name = f"w{len(self.weights)}"
        values = floats(*shape, seed=len(self.weights)) / np.float32(np.prod(shape[1:]) ** 0.5)
        self.weights.append(numpy_helper.from_array(values, name))
        return name

    def conv(self, x: str, channels: int, taps: int, group: int = 1, **attributes: Any) -> str:
        weights = self.constant(channels, self.channels[x] // group, *[taps] * self.axes)
        return self.add("Conv", [x, weights], channels, group=group, **attributes)

    def model(self, *outputs: str) -> onnx.ModelProto:
        def port(name: str) -> onnx.ValueInfoProto:
            shape = ["batch", self.channels[name], *(f"{name}_{axis}" for axis in range(self.axes))]
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        graph = helper.make_graph(self.nodes, "g", [port("x")], [*map(port, outputs)], self.weights)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)], ir_version=10)


def random_layer(network: Network, x: str, dice: random.Random) -> str:
    axes, channels = network.axes, network.channels[x]

    def each(*choices: int, count: int = axes) -> list[int]:
        return [dice.choice(choices) for _ in range(count)]

    match dice.randrange(8):
        case 0:
            pads = each(0, 1, 6, count=2 * axes)
            return network.conv(x, 16, dice.choice([1, 2, 3]), pads=pads, dilations=each(1, 2))
        case 1:
            padding = dice.choice(["SAME_UPPER", "SAME_LOWER"])
            return network.conv(x, channels, 5, channels, auto_pad=padding, strides=each(1, 2))
        case 2:
            inner = network.add("LeakyRelu", [x])
            return network.add("Add", [network.conv(inner, channels, 3, pads=[1] * 2 * axes), x])
        case 3:
            smaller = network.conv(x, 8, 1, strides=[2] * axes)
            weights = network.constant(8, 16, *each(1, 2, 5))
            pads = each(0, 1, count=2 * axes)
            return network.add(
                "ConvTranspose", [smaller, weights], 16, strides=[2] * axes, pads=pads
            )
        case 4:
            window = {"kernel_shape": [3] * axes, "pads": each(0, 1, count=2 * axes)}
            return network.add("AveragePool", [x], count_include_pad=dice.randrange(2), **window)
        case 5:
            pooled = network.add("MaxPool", [x], kernel_shape=[3] * axes, pads=[1] * 2 * axes)
            return network.add("Concat", [pooled, network.conv(x, 3, 1)], channels + 3, axis=1)
        case 6:
            return network.add("Mul", [x, network.add("Softmax", [x], axis=1)])
        case _:
            gate = network.add("Sigmoid", [network.add("GlobalMaxPool", [x])])
            return network.add("Mul", [x, gate])
