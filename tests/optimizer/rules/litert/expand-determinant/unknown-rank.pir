graph(%x: f32[3,3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = determinant(%u)
  yield %y
}
--- unchanged
