graph(%x: f32[n,m], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = sizes(%u) {program=[1,0,0]}
  yield %y
}
--- unchanged
