graph(%x: f32[3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y, %first, %inverse, %counts = unique(%u) {axis=-1}
  yield %y, %first, %inverse, %counts
}
--- unchanged
