"""Tiny language models, written in the ways of several exporters."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import onnx

from development.data_sets import Array
from development.reference import Reference
from support import f32, floats, i64, parse

WORDS, WIDTH, POSITIONS, LAYERS = 11, 16, 400, 2
CACHES = [f"{layer}.{kind}" for layer in range(LAYERS) for kind in ("key", "value")]

# Each way to make `bias`, which is added to the scores, from `sees` [new, all] and the mask.
PADDINGS = {
    "gathered": """
      flat = Reshape(attention_mask, rest)
      row_numbers = Range(zero, batch, one)
      rows = Unsqueeze(row_numbers, axes_123)
      row_length = Shape <start = 1> (attention_mask)
      starts = Mul(rows, row_length)
      places = Add(starts, keys)
      picked = Gather(flat, places)
      present = Cast <to = 9> (picked)
      both = And(sees, present)
      bias = Where(both, nothing, infinite)""",
    "added": """
      ones = Cast <to = 1> (attention_mask)
      spread = Unsqueeze(ones, axes_12)
      absent = Sub(unit, spread)
      padding = Mul(absent, lowest)
      future = Where(sees, nothing, lowest)
      bias = Add(future, padding)""",
    "triangular": """
      new_vector = Unsqueeze(new, axis_0)
      row_length = Shape <start = 1> (attention_mask)
      square = Concat <axis = 0> (new_vector, row_length)
      filled = Expand(lowest, square)
      upper = Trilu(filled, one)
      unseen = Not(sees)
      factors = Cast <to = 1> (unseen)
      future = Mul(upper, factors)
      ones = Cast <to = 1> (attention_mask)
      spread = Unsqueeze(ones, axes_12)
      sums = Add(future, spread)
      padded = Equal(sums, nothing)
      bias = Where(padded, lowest, future)""",
    "inverted": """
      spread = Unsqueeze(attention_mask, axes_12)
      present = Equal(spread, zero)
      both = And(sees, present)
      bias = Where(both, nothing, lowest)""",
    "by query": """
      given = Cast <to = 9> (attention_mask)
      bias = Where(given, nothing, infinite)""",
}
# Each makes `sees` from the positions of the `queries` [new, 1] and of the `keys` [all].
SIGHTS = {
    "causal": "sees = LessOrEqual(keys, queries)",
    "window": """
      before = LessOrEqual(keys, queries)
      oldest = Sub(queries, three)
      near = Less(oldest, keys)
      sees = And(before, near)""",
    "ahead": """
      next = Add(queries, one)
      sees = LessOrEqual(keys, next)""",
    "before": "sees = Less(keys, queries)",
    "within the run": """
      before = LessOrEqual(keys, queries)
      fresh = GreaterOrEqual(keys, past)
      sees = And(before, fresh)""",
}
LAYER = """
  q@ = MatMul(x@, query@)
  k@ = MatMul(x@, key@)
  v@ = MatMul(x@, value@)
  {attention}
  sum@ = Add(x@, attended@)
  flat@ = Reshape(sum@, by_row)
  wide@ = Gemm(flat@, mixer@)
  bent@ = Tanh(wide@)
  sizes@ = Shape(sum@)
  back@ = Reshape(bent@, sizes@)
  x# = Add(sum@, back@)"""
BY_HAND = """
  split_q@ = Reshape(q@, by_head)
  split_k@ = Reshape(k@, by_head)
  split_v@ = Reshape(v@, by_head)
  head_q@ = Transpose <perm = [0, 2, 1, 3]> (split_q@)
  head_k@ = Transpose <perm = [0, 2, 1, 3]> (split_k@)
  head_v@ = Transpose <perm = [0, 2, 1, 3]> (split_v@)
  "present.@.key" = Concat <axis = 2> ("past_key_values.@.key", head_k@)
  "present.@.value" = Concat <axis = 2> ("past_key_values.@.value", head_v@)
  turned@ = Transpose <perm = [0, 1, 3, 2]> ("present.@.key")
  scores@ = MatMul(head_q@, turned@)
  masked@ = Add(scores@, bias)
  shares@ = Softmax(masked@)
  mixed@ = MatMul(shares@, "present.@.value")
  by_token@ = Transpose <perm = [0, 2, 1, 3]> (mixed@)
  attended@ = Reshape(by_token@, joined)"""
GROUPED = """
  attended@, "present.@.key", "present.@.value" = com.microsoft.GroupQueryAttention
    <num_heads = 2, kv_num_heads = 2> (q@, k@, v@, "past_key_values.@.key",
                                       "past_key_values.@.value", last_places, total_length)"""
LENGTHS_FROM_MASK = """
  counts = ReduceSum(attention_mask, axis_1)
  wide_places = Sub(counts, one)
  last_places = Cast <to = 6> (wide_places)
  mask_sizes = Shape(attention_mask)
  wide_total = Gather(mask_sizes, one)
  total_length = Cast <to = 6> (wide_total)"""
SIZES = """
  token_sizes = Shape(input_ids)
  batch = Gather(token_sizes, zero)
  new = Gather(token_sizes, one)
  cache_sizes = Shape("past_key_values.0.key")
  past = Gather(cache_sizes, two)
  all = Add(past, new)
  keys = Range(zero, all, one)
  new_keys = Range(past, all, one)
  queries = Unsqueeze(new_keys, axis_1)"""


def decoder(
    style: str = "gathered", sight: str = "causal", start: str = "x0 = Identity(embedded)"
) -> onnx.ModelProto:
    """`style` is one of PADDINGS or "grouped". `start` makes the first layer's input."""
    grouped = style == "grouped"
    masks = LENGTHS_FROM_MASK if grouped else f"{SIZES}\n{SIGHTS[sight]}\n{PADDINGS[style]}"
    layer = LAYER.format(attention=GROUPED if grouped else BY_HAND)
    layers = "".join(layer.replace("@", str(n)).replace("#", str(n + 1)) for n in range(LAYERS))
    pasts = ", ".join(f'float[b, 2, past_length, 8] "past_key_values.{n}"' for n in CACHES)
    presents = ", ".join(f'float[b, 2, total, 8] "present.{name}"' for name in CACHES)
    model = parse(
        f"""g (int64[b, n] input_ids, int64[b, total] attention_mask, int64[b, n] position_ids,
               {pasts}) => (float[b, n, {WORDS}] logits, {presents}) {{
          words = Gather(word_table, input_ids)
          turns = Gather(position_table, position_ids)
          embedded = Add(words, turns)
          {masks} {start} {layers}
          logits = MatMul(x{LAYERS}, head)
        }}""",
        domains={"com.microsoft": 1},
    )
    names = [f"{kind}{n}" for kind in ("query", "key", "value", "mixer") for n in range(LAYERS)]
    constants = {
        **{name: floats(WIDTH, WIDTH, seed=seed) / 4 for seed, name in enumerate(names)},
        **{name: i64(n) for n, name in enumerate(["zero", "one", "two", "three"])},
        "word_table": floats(WORDS, WIDTH),
        "position_table": floats(POSITIONS, WIDTH),
        "head": floats(WIDTH, WORDS),
        "nothing": f32(0),
        "unit": f32(1),
        "infinite": f32(-np.inf),
        "lowest": f32(np.finfo(np.float32).min),
        "axis_0": i64([0]),
        "axis_1": i64([1]),
        "axes_12": i64([1, 2]),
        "axes_123": i64([1, 2, 3]),
        "rest": i64([-1]),
        "by_head": i64([0, 0, 2, 8]),
        "by_row": i64([-1, WIDTH]),
        "joined": i64([0, 0, WIDTH]),
    }
    used = {name for node in model.graph.node for name in node.input}
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(value, name)
        for name, value in constants.items()
        if name in used
    )
    return model


def tokens(count: int, batch: int = 1, seed: int = 0) -> Array:
    return np.random.default_rng([seed, count]).integers(WORDS, size=(batch, count))


def whole_feed(ids: Array, caches: Mapping[str, Array] = {}) -> dict[str, Array]:
    """All that the ONNX model takes for these tokens."""
    batch, new = ids.shape
    feed = {f"past_key_values.{name}": floats(batch, 2, 0, 8) for name in CACHES} | dict(caches)
    past = feed["past_key_values.0.key"].shape[2]
    return feed | {
        "input_ids": ids,
        "attention_mask": np.ones((batch, past + new), np.int64),
        "position_ids": np.tile(np.arange(past, past + new), (batch, 1)),
    }


def logits_after(model: onnx.ModelProto, *runs: Array) -> Array:
    """What ONNX Runtime gives for the last of these runs, when it is fed by hand."""
    reference = Reference(model.SerializeToString())
    caches: dict[str, Array] = {}
    for ids in runs:
        answer = reference.run(whole_feed(ids, caches))
        caches = {f"past_key_values.{n}": np.asarray(answer[f"present.{n}"]) for n in CACHES}
    return np.asarray(answer["logits"])
