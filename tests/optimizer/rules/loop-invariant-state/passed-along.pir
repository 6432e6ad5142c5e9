# rules: loop-invariant-state, loop-prune-state
graph(%x: f32[2], %w: f32[2], %n: i64[]) {
  %y, %v = loop(%n, bool[] true, %x, %w) (%i: i64[], %s: f32[2], %u: f32[2]) {
    %t = add(%s, %u)
    yield bool[] true, %t, %u
  }
  yield %y, %v
}
--- expect
graph(%x: f32[2], %w: f32[2], %n: i64[]) {
  %y = loop(%n, bool[] true, %x) (%i: i64[], %s: f32[2]) {
    %t = add(%s, %w)
    yield bool[] true, %t
  }
  yield %y, %w
}
