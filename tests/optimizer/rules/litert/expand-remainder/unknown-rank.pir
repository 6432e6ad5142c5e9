graph(%x: f32[2,3], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = rem(%u, f32[] 2)
  yield %y
}
--- unchanged
