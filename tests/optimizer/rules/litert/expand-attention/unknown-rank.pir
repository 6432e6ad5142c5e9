graph(%x: f32[1,2,3,4], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = attention(%u, %x, %x) {scale=1}
  yield %y
}
--- unchanged
