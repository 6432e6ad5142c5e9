"""`pith verify` on KV caches as onnxruntime-genai declares them."""

from pathlib import Path

import onnx
import pytest

from support import floats, parse
from support.verifying import verified

SLIDING = "float[batch_size, 1, past_sliding_length, kv_cache_dim]"
WHOLE = "float[batch_size, 1, past_sequence_length, kv_cache_dim]"
DECODER = f"""
g (int64[batch_size, sequence_length] input_ids,
   int64[batch_size, total_sequence_length] attention_mask,
   {SLIDING} past_key_0, {SLIDING} past_value_0,
   {WHOLE} past_key_1, {WHOLE} past_value_1)
  => (float[] y, float[] present_key_0, float[] present_value_0,
      float[] present_key_1, float[] present_value_1)
<int64[1] axes = {{1}}, int64 one = {{1}}> {{
  x = Gather(table, input_ids)
  counts = ReduceSum<keepdims = 0>(attention_mask, axes)
  last = Sub(counts, one)
  lengths = Cast<to = 6>(last)
  sizes = Shape(attention_mask)
  columns = Gather(sizes, one)
  total = Cast<to = 6>(columns)
  h, present_key_0, present_value_0 = com.microsoft.GroupQueryAttention
    <num_heads = 1, kv_num_heads = 1, local_window_size = 5, sliding_window_cache = 1>
    (x, x, x, past_key_0, past_value_0, lengths, total)
  y, present_key_1, present_value_1 = com.microsoft.GroupQueryAttention
    <num_heads = 1, kv_num_heads = 1>(h, h, h, past_key_1, past_value_1, lengths, total)
}}"""


@pytest.mark.parametrize("flags", [(), ("--state", "auto")])
def test_a_sliding_cache_of_open_width(
    flags: tuple[str, ...], tmp_path: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.chdir(tmp_path)
    model = parse(DECODER, domains={"com.microsoft": 1})
    model.graph.initializer.append(onnx.numpy_helper.from_array(floats(20, 16), "table"))
    assert len(verified(model, convert=flags)["runs"]) >= (7 if flags else 4)
