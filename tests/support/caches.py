"""Layers of attention with KV caches, and sessions that are held to ONNX Runtime step by step."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import onnx

import pith
from development.data_sets import Array
from support import f32, floats, i64, parse, reference_outputs, with_weights

KINDS = ("key", "value")
PRESENTS = [f"present_{kind}" for kind in KINDS]


def concatenating(width: int = 16, window: int = 0, element: str = "float") -> onnx.ModelProto:
    """It is written as optimum writes it, with a mask that is made from the cache's length."""
    return with_weights(
        f"""g ({element}[b,2,new,{width}] x, bool[b,all] padding,
               {element}[b,2,past,{width}] past_key, {element}[b,2,past,{width}] past_value)
        => ({element}[b,2,new,{width}] y, {element}[b,2,all,{width}] present_key,
            {element}[b,2,all,{width}] present_value) {{
          k = Sin(x)  v = Cos(x)
          present_key = Concat <axis = 2> (past_key, k)
          present_value = Concat <axis = 2> (past_value, v)
          old = Shape(past_key)  start = Gather(old, two)
          fresh = Shape(x)  count = Gather(fresh, two)  end = Add(start, count)
          keys = Range(zero, end, one)  places = Range(start, end, one)
          queries = Unsqueeze(places, last)  earliest = Sub(queries, window)
          earlier = LessOrEqual(keys, queries)  near = Greater(keys, earliest)
          seen = {"And(earlier, near)" if window else "Identity(earlier)"}
          real = Unsqueeze(padding, middle)  both = And(seen, real)
          terms = Where(both, nothing, lowest)  mask = CastLike(terms, x)
          turned = Transpose <perm = [0, 1, 3, 2]> (present_key)
          scores = MatMul(x, turned)  masked = Add(scores, mask)  weights = Softmax(masked)
          y = MatMul(weights, present_value)
        }}""",
        zero=i64(0),
        one=i64(1),
        two=i64(2),
        window=i64(window),
        last=i64([-1]),
        middle=i64([1, 2]),
        nothing=f32(0),
        lowest=f32(-65504 if element == "float16" else np.finfo(np.float32).min),
    )


def grouped(width: int = 16, window: int = 0, attributes: str = "") -> onnx.ModelProto:
    """It is written as onnxruntime-genai writes it. Six heads of queries share two of keys."""
    return parse(
        f"""g (float[b,2,new,{width}] x, bool[b,all] padding,
               float[b,2,past,{width}] past_key, float[b,2,past,{width}] past_value)
        => (float[b,new,{6 * width}] y, float[b,2,all,{width}] present_key,
            float[b,2,all,{width}] present_value)
        <int64[3] merged = {{0, 0, -1}}, int64[1] last = {{1}}, int64 axis = {{1}},
         int32 one = {{1}}> {{
          by_token = Transpose <perm = [0, 2, 1, 3]> (x)  rows = Reshape(by_token, merged)
          k = Sin(rows)  v = Cos(rows)  q = Concat <axis = 2> (rows, k, v)
          ones = Cast <to = 6> (padding)  lengths = ReduceSum <keepdims = 0> (ones, last)
          seqlens = Sub(lengths, one)
          sizes = Shape(padding)  size = Gather(sizes, axis)  total = Cast <to = 6> (size)
          y, present_key, present_value = com.microsoft.GroupQueryAttention
            <num_heads = 6, kv_num_heads = 2, local_window_size = {window or -1} {attributes}>
            (q, k, v, past_key, past_value, seqlens, total)
        }}""",
        domains={"com.microsoft": 1},
    )


class Lockstep:
    """A session, and the caches that ONNX Runtime has after the same runs."""

    def __init__(self, model: onnx.ModelProto, batch: int = 1, **flags: Any) -> None:
        self.model, self.batch = model, batch
        self.report = pith.convert(model, Path("g.pith"), state="auto", **flags)
        self.session = pith.Session("g.pith")
        x = model.graph.input[0].type.tensor_type
        self.width = x.shape.dim[3].dim_value
        self.dtype = onnx.helper.tensor_dtype_to_np_dtype(x.elem_type)
        empty = np.zeros((batch, 2, 0, self.width), self.dtype)
        self.caches: dict[str, Array] = {f"past_{kind}": empty for kind in KINDS}

    @property
    def length(self) -> int:
        return int(self.caches["past_key"].shape[2])

    def feed(self, new: int) -> dict[str, Array]:
        x = floats(self.batch, 2, new, self.width, seed=self.length).astype(self.dtype)
        return {"x": x, "padding": np.ones((self.batch, self.length + new), bool)}

    def step(self, new: int, atol: float = 2e-5, **others: Array) -> None:
        feed = self.feed(new) | others
        y, *presents = reference_outputs(self.model, self.caches | feed).values()
        np.testing.assert_allclose(self.session.run(None, feed)[0], y, atol=atol)
        self.caches = dict(zip(self.caches, presents, strict=True))
        assert self.session.state_length == self.length

    def cut(self, length: int) -> None:
        self.session.truncate_state(length)
        self.caches = {name: cache[:, :, :length] for name, cache in self.caches.items()}
