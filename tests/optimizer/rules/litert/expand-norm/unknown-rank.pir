graph(%x: f32[2,3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = rms_norm(%u) {axis=-1}
  yield %y
}
--- unchanged
