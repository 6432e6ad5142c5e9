"""Graphs on data with areas of zeros, wide ranges and masked NaNs, and their true results.

One tolerance for a whole graph would let a huge value hide what it does to its neighbours. So each
value here is also worked out in float64, with the sum of its own terms' magnitudes for each
element. An element may be off by a small part of that sum: not at all where its terms are zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from development.comparison import Mismatch, assert_close
from development.data_sets import Array
from differential.graphs import BOOL, Scope, Shape, Value

SMALLEST_NORMAL = 2.0**-126
LARGEST_EXACT_SUM = 2**12


@dataclass(frozen=True)
class Known:
    value: Value
    numbers: Array
    # For each element, the sum of its finite terms' magnitudes.
    magnitudes: Array
    # Only small whole numbers went into it, so nothing has been rounded.
    whole: bool

    @staticmethod
    def given(value: Value, numbers: Array) -> Known:
        numbers = numbers.astype(np.float32).astype(np.float64)
        magnitudes = np.abs(np.nan_to_num(numbers, nan=0, posinf=0, neginf=0))
        return Known(value, numbers, magnitudes, bool(np.all(magnitudes % 1 == 0)))

    def check(self, name: str, actual: Array, tolerance: float) -> None:
        if actual.shape != self.numbers.shape:
            raise Mismatch(f"{name} has the shape {actual.shape}, not {self.numbers.shape}")
        near = np.isclose(actual, self.numbers, 0, 0 if self.whole else tolerance * self.magnitudes)
        forgiven = np.where(near, self.numbers, actual)
        assert_close({name: forgiven}, {name: self.numbers}, rtol=0, atol=0)


def computed(value: Value, formula: Callable[..., Array], *operands: Known) -> Known:
    """For a formula of sums and products, which gives the magnitudes too."""
    magnitudes = formula(*(operand.magnitudes for operand in operands))
    whole = all(operand.whole for operand in operands) and magnitudes.max() < LARGEST_EXACT_SUM
    # Subnormals are rounded as coarsely as the smallest normal number.
    magnitudes = magnitudes + SMALLEST_NORMAL * (magnitudes > 0)
    return Known(value, formula(*(operand.numbers for operand in operands)), magnitudes, whole)


def generator(s: Scope) -> np.random.Generator:
    return np.random.default_rng(s.random.getrandbits(32))


def fed(s: Scope, numbers: Array) -> Known:
    return Known.given(s.fed(numbers.astype(np.float32)), numbers)


def weights(s: Scope, shape: Shape) -> Known:
    noise = generator(s).standard_normal(shape)
    numbers = s.choice(noise, noise, np.ones(shape), np.round(noise), noise * (noise > 1))
    return Known.given(s.constant(numbers), numbers)


def area(s: Scope, shape: Shape) -> tuple[slice, ...]:
    """A box that takes in half of the axes whole."""

    def span(size: int) -> slice:
        start = s.choice(0, s.random.randrange(size))
        return slice(start, s.random.randint(start + 1, size))

    return tuple(span(size) if s.chance(0.5) else slice(None) for size in shape)


def data(s: Scope, shape: Shape) -> Known:
    noise = generator(s).standard_normal(shape)
    if s.case.special and s.chance(0.15):
        exponents = fed(s, 3 * noise - 88)
        powers = np.exp(exponents.numbers)
        return Known(s.like("Exp", exponents.value), powers, powers + SMALLEST_NORMAL, False)
    numbers = s.choice(noise, noise, np.abs(noise), np.round(noise), 1.0 * (noise > 2.5))
    for _ in range(s.random.randint(1, 2)):
        point = tuple(s.random.randrange(size) for size in shape)
        kinds = ["zeros", "zeros", "huge", "scaled", *["special", "subnormal"] * s.case.special]
        kind = s.choice(*kinds)
        if kind == "zeros":
            numbers[area(s, shape)] = 0
        elif kind == "huge":
            numbers[point] = s.choice(1e4, -1e6, 1e9)
        elif kind == "scaled":
            numbers[area(s, shape)] *= s.choice(1e-12, 1e-4, 1e5)
        elif kind == "special":
            numbers[point] = s.choice(math.nan, math.inf, -math.inf)
        else:
            numbers[s.choice(area(s, shape), ...)] *= 1e-39
    return fed(s, numbers)


def finish(s: Scope, y: Known, channel_shape: Shape) -> Known:
    """Adds what a product may take in as its epilogue."""
    for _ in range(s.random.randint(0, 2)):
        op = s.choice("Add", "Mul", "Relu")
        if op == "Relu":
            y = Known(s.like(op, y.value), np.maximum(y.numbers, 0), y.magnitudes, y.whole)
            continue
        is_residual = op == "Add" and s.chance(0.5)
        other = data(s, y.value.shape) if is_residual else weights(s, channel_shape)
        formula = np.add if op == "Add" else np.multiply
        y = computed(s.binary(op, y.value, other.value), formula, y, other)
    return y


def convolved(s: Scope, x: Known) -> Known:
    side = s.choice(3, 3, 3, 3, 1)
    pad, width = s.choice(side // 2, side // 2, 0), s.choice(32, 32, 24, 3)
    w = weights(s, (width, x.value.shape[1], side, side))

    def formula(picture: Array, kernels: Array) -> Array:
        padded = np.pad(picture, [(0, 0), (0, 0), (pad, pad), (pad, pad)])
        windows = sliding_window_view(padded, (side, side), (2, 3))
        return np.tensordot(windows, kernels, ((1, 4, 5), (1, 2, 3))).transpose(0, 3, 1, 2)

    sizes = [size + 2 * pad - side + 1 for size in x.value.shape[2:]]
    y = s.add("Conv", [x.value, w.value], [x.value.shape[0], width, *sizes], pads=[pad] * 4)
    return finish(s, computed(y, formula, x, w), (width, 1, 1))


def convolutions(s: Scope) -> Known:
    """Mostly with enough channels and pixels for Winograd's method."""
    y = convolved(s, data(s, (1, s.choice(32, 40), *(s.random.randint(12, 20) for _ in "hw"))))
    return convolved(s, y) if s.chance(0.2) else y


def dense(s: Scope) -> Known:
    x = data(s, (s.choice(1, 3, 20), s.choice(5, 32, 100)))
    shape = (x.value.shape[1], s.choice(1, 16, 40))
    w = weights(s, shape) if s.chance(0.7) else fed(s, generator(s).standard_normal(shape))
    return finish(s, computed(s.matmul(x.value, w.value), np.matmul, x, w), shape[1:])


def masked_attention(s: Scope) -> Known:
    """Keys that no query sees hold anything at all."""
    noise = generator(s)
    batch, heads, width = s.choice(1, 2), s.choice(1, 3), s.choice(4, 16)
    queries, keys = s.choice(1, 5, 8, 8, 17, 70), s.choice(2, 6, 30, 110)
    padding = noise.random((batch, 1, 1, keys)) < 0.4
    hidden = padding | (noise.random(s.choice((1,), (queries, keys))) < s.choice(0, 0.3))
    shown = s.random.randrange(keys)
    padding[..., shown] = hidden[..., shown] = False

    junk = s.choice(math.nan, math.nan, math.inf, -math.inf, 3e38, 0)
    k = fed(s, np.where(padding, junk, noise.standard_normal((batch, heads, width, keys))))
    q = fed(s, noise.standard_normal((batch, heads, queries, width)))
    v = fed(s, noise.standard_normal((batch, heads, keys, width)))
    scale = Known.given(s.constant(0.25), np.array(0.25))
    scores = computed(s.matmul(q.value, k.value), np.matmul, q, k)
    scores = computed(s.binary("Mul", scores.value, scale.value), np.multiply, scores, scale)

    filling = s.constant(s.choice(-math.inf, -math.inf, -math.inf, -1e9, -3e38))
    if s.chance(0.5):
        masked = s.where(s.fed(hidden, BOOL), filling, scores.value)
    else:
        masked = s.where(s.fed(~hidden, BOOL), scores.value, filling)
    terms = np.exp(np.where(hidden, -math.inf, scores.numbers))
    shares = terms / terms.sum(-1, keepdims=True)
    # An error in a score is a relative one in the shares.
    spread = 1 + np.where(hidden, 0, scores.magnitudes).max(-1, keepdims=True)
    p = Known(s.like("Softmax", masked, axis=-1), shares, shares * spread, False)
    return computed(s.matmul(p.value, v.value), np.matmul, p, v)


def draw(s: Scope) -> Known:
    with np.errstate(all="ignore"):
        result: Known = s.choice(convolutions, convolutions, dense, masked_attention)(s)
    return result
