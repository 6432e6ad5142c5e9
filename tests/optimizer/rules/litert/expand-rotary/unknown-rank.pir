graph(%x: f32[2,4], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = rotary(%u, f32[4] ..., f32[4] ...)
  yield %y
}
--- unchanged
