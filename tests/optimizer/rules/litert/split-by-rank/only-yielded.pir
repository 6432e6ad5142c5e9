graph(%x: f32[2,3], %c: bool[]) {
  %y = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  yield %y
}
--- unchanged
