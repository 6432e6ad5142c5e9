graph(%x: i8[2,3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = quantized_dense(%u, f32[4,3] ..., _, _, f32[] 0.5)
  yield %y
}
--- unchanged
