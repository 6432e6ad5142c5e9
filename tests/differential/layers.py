"""Steps that spell out what the optimizer fuses, and now and then something just beside it."""

from __future__ import annotations

import math

import numpy as np

from differential.graphs import BOOL, FLOAT, Scope, Value
from differential.steps import Step, full


def nearly(s: Scope, number: float) -> Value:
    """The number, or a near miss: a little off, or with axes that add to the result's."""
    if s.chance(0.1):
        return s.constant(number * 1.02)
    return s.constant(np.full(s.choice((1,), (1, 1, 1, 1)) if s.chance(0.1) else (), number))


def product(s: Scope, *factors: Value) -> Value:
    first, *others = s.random.sample(factors, len(factors))
    for other in others:
        first = s.binary("Mul", first, other)
    return first


def activation(s: Scope) -> None:
    x = s.pick(lambda v: v.bound <= 8)
    gated = x if s.chance(0.9) else s.shaped(x.shape)
    kind = s.choice("erf", "tanh", "silu", "hard", "leaky", "sigmoid")
    if kind == "erf":
        erf = s.like("Erf", s.binary("Div", x, nearly(s, math.sqrt(2))), bound=1)
        product(s, gated, s.binary("Add", erf, nearly(s, 1)), nearly(s, 0.5))
    elif kind == "tanh":
        cube = s.binary("Pow", x, 3) if s.chance(0.5) else product(s, x, x, x)
        inner = s.binary("Add", x, s.binary("Mul", cube, nearly(s, 0.044715)))
        tanh = s.like("Tanh", s.binary("Mul", inner, nearly(s, math.sqrt(2 / math.pi))), bound=1)
        product(s, gated, s.binary("Add", tanh, 1), nearly(s, 0.5))
    elif kind == "silu":
        product(s, gated, s.like("Sigmoid", x, bound=1), *s.choice([], [s.shaped(x.shape)]))
    elif kind == "hard":
        gate = s.like("Clip", s.binary("Add", x, nearly(s, 3)), s.constant(0), s.constant(6))
        s.binary("Div", s.binary("Mul", gated, gate) if s.chance(0.7) else gate, nearly(s, 6))
    elif kind == "leaky":
        s.binary("Max", gated, s.binary("Mul", x, nearly(s, s.choice(0.1, 2, -0.5, 0))))
    else:
        power = s.like("Exp", s.like("Neg", x), bound=math.exp(x.bound))
        s.like("Reciprocal", s.binary("Add", power, nearly(s, 1)), bound=1)


def normalization(s: Scope) -> None:
    x = s.pick(lambda v: full(v) and v.bound <= 8)

    def some_axes() -> list[int]:
        return s.choice([-1], [-1], s.random.sample(range(x.rank), s.random.randint(1, x.rank)))

    axes = some_axes()
    if s.chance(0.6):
        x = s.binary("Sub", x, s.reduce("ReduceMean", x, axes if s.chance(0.9) else some_axes()))
    squares = s.binary("Pow", x, 2) if s.chance(0.5) else s.binary("Mul", x, x)
    mean = s.reduce("ReduceMean" if s.chance(0.9) else "ReduceSum", squares, axes)
    root = s.like("Sqrt", s.binary("Add", mean, nearly(s, 0.1)))
    inverse = s.like("Reciprocal", root, bound=4) if s.chance(0.5) else None
    y = s.binary("Mul", x, inverse) if inverse else s.binary("Div", x, root)
    for op in s.choice([], ["Mul"], ["Mul", "Add"], ["Add", "Mul"]):
        y = s.binary(op, y, s.shaped(y.shape[-1:]) if s.chance(0.7) else s.partner(y))


def epilogue(s: Scope, y: Value, channel_shape: tuple[int, ...]) -> None:
    for _ in range(s.random.randint(0, 3)):
        kind = s.choice("channels", "channels", "residual", "any", "activation", "norm")
        if kind == "activation":
            y = s.like(s.choice("Relu", "Sigmoid", "HardSwish", "LeakyRelu"), y)
        elif kind == "norm" and y.rank >= 2:
            parameters = [s.weights((y.shape[1],)) for _ in range(3)]
            variance = s.constant(np.full(y.shape[1], 2.0))
            y = s.like("BatchNormalization", y, *parameters, variance, bound=2 * y.bound + 6)
        elif kind == "any":
            y = s.binary(s.choice("Add", "Sub", "Mul"), s.partner(y, grows=0), y)
        else:
            other = s.shaped(y.shape) if kind == "residual" else s.weights(channel_shape)
            y = s.binary(s.choice("Add", "Add", "Sub", "Mul"), y, other)


def dense(s: Scope) -> None:
    x = s.pick(lambda v: v.rank > 0 and v.shape[-1] > 0 and v.bound <= 8)
    width = s.choice(1, 2, 5)
    if s.chance(0.3):
        weights = s.transpose(s.shaped((width, x.shape[-1])), [1, 0])
    else:
        weights = s.shaped((x.shape[-1], width))
    epilogue(s, s.matmul(x, weights), (width,))


def convolution(s: Scope) -> None:
    x = s.pick(lambda v: full(v) and v.rank in (3, 4) and v.bound <= 16)
    if s.chance(0.3):
        x = s.binary(s.choice("Add", "Mul"), x, s.weights((x.shape[1], *[1] * (x.rank - 2))))
    if s.chance(0.3):
        side = [s.choice(0, 0, 0, 1), 0, *[s.choice(0, 1) for _ in x.shape[2:]]]
        shape = [size + 2 * pad for size, pad in zip(x.shape, side, strict=True)]
        x = s.add("Pad", [x, s.integers(side * 2), s.constant(s.choice(0, 0, 1))], shape)
    batch, channels, *sizes = x.shape
    window = [s.random.randint(1, min(size, 3)) for size in sizes]
    pads = [s.random.randint(0, length - 1) for length in window]
    strides = [s.choice(1, 1, 2) for _ in sizes]
    spans = zip(sizes, window, pads, strides, strict=True)
    attributes = {"kernel_shape": window, "pads": pads * 2, "strides": strides}
    op = s.choice("Conv", "Conv", "Conv", "ConvTranspose", "MaxPool", "AveragePool")
    if op == "ConvTranspose":
        attributes["pads"] = [0, 0] * len(sizes)
        places = [(size - 1) * stride + length for size, length, _, stride in spans]
    else:
        places = [(size + 2 * pad - length) // stride + 1 for size, length, pad, stride in spans]
    if op.endswith("Pool"):
        s.add(op, [x], [batch, channels, *places], **attributes)
        return
    groups = s.choice(1, 1, channels)
    width = groups * s.choice(1, 2, 3)
    first = (width, channels // groups) if op == "Conv" else (channels, width // groups)
    operands = [x, s.shaped((*first, *window)), s.weights((width,)) if s.chance(0.5) else None]
    bound = x.bound * operands[1].bound * math.prod(window) * channels // groups + 2
    y = s.add(op, operands, [batch, width, *places], bound=bound, group=groups, **attributes)
    epilogue(s, y, (width, *[1] * len(sizes)))


def rotated(s: Scope, x: Value, batch: int) -> Value:
    half = x.shape[-1] // 2
    parts = [s.like("Neg", s.slice(x, -1, half, 2**63 - 1)), s.slice(x, -1, 0, half)]
    turned = s.concat(parts if s.chance(0.9) else parts[::-1], -1)
    table = s.choice(x.shape[-2:], (s.choice(1, batch), 1, *x.shape[-2:]), (x.shape[-2], 1))
    return s.binary("Add", s.binary("Mul", x, s.input(table)), product(s, turned, s.input(table)))


def attention(s: Scope) -> None:
    batch, shared, keys = (s.choice(1, 2, 3) for _ in range(3))
    queries, copies, width = s.choice(1, 2, 3, 9), s.choice(1, 1, 2), s.choice(2, 4)

    def or_one(size: int) -> int:
        return 1 if s.chance(0.15) else size

    def operand(heads: int, length: int) -> Value:
        if s.chance(0.5):
            return s.transpose(s.input((or_one(batch), length, heads, width)), [0, 2, 1, 3])
        return s.input((or_one(batch), heads, length, width))

    def mask(type: int) -> Value:
        shape = tuple(or_one(or_one(size)) for size in (batch, shared * copies, queries, keys))
        return s.shaped(shape[s.choice(0, 0, 2, 3, 4) :], type)

    def repeated(x: Value) -> Value:
        axis = s.choice(2, 2, 2, 1)
        shape = [*x.shape[:axis], copies, *x.shape[axis:]]
        spread = s.add("Unsqueeze", [x, s.integers([axis])], shape)
        s.values.remove(spread)
        expanded = s.add("Expand", [spread, s.integers(shape)], shape)
        return s.reshape(expanded, (x.shape[0], shared * copies, keys, width))

    q = operand(or_one(shared * copies), or_one(queries))
    k, v = (operand(or_one(shared) if copies == 1 else shared, keys) for _ in range(2))
    if s.chance(0.3):
        q, k = rotated(s, q, batch), rotated(s, k, batch)
    if copies > 1:
        k, v = repeated(k), repeated(v)
    if s.chance(0.4):
        q = s.binary("Mul", q, s.choice(0.5, 0.5, -1))
    scores = s.matmul(q, s.transpose(k, [0, 1, 3, 2]))
    for _ in range(s.random.randint(0, 3)):
        kind = s.choice("scale", "scale", "mask", "mask", "fill", "cap")
        if kind == "scale":
            scores = s.binary("Div", scores, s.choice(2, 3))
        elif kind == "mask":
            scores = s.binary("Add", scores, mask(FLOAT))
        elif kind == "fill":
            # ONNX Runtime has its own idea of a row that is wholly masked.
            filling = s.constant(-math.inf if s.case.special else -4)
            scores = s.where(mask(BOOL), *s.random.sample([scores, filling], 2))
        else:
            scores = s.binary("Mul", s.like("Tanh", scores, bound=1), 3)
    p = s.like("Softmax", scores, bound=1, axis=s.choice(-1, -1, 3, 2))
    if s.chance(0.3):
        p = s.where(s.like("IsNaN", p, type=BOOL), s.constant(0), p)
    y = s.matmul(p, v)
    if s.chance(0.5):
        s.transpose(y, [0, 2, 1, 3])


LAYERS: list[Step] = [activation, normalization, dense, convolution, convolution, attention]
