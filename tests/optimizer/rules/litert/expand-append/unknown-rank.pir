graph(%x: f32[2,3], %row: f32[3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = append(%u, %row)
  yield %y
}
--- unchanged
