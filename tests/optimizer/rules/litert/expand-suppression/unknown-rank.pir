graph(%x: f32[1,8,4], %s: f32[1,3,8], %c: bool[]) {
  %u = if(%c) {
    yield %x
  } {
    %wide = unsqueeze(%x, i64[1] 0)
    yield %wide
  }
  %y = non_max_suppression(%u, %s, i64[] 3)
  yield %y
}
--- unchanged
