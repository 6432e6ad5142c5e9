graph(%x: f32[3,2,4], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y, %h = gru(%u, f32[9,4] ..., f32[9,3] ...)
  yield %y, %h
}
--- unchanged
