graph(%x: f32[2], %w: f32[2], %n: i64[]) {
  %a, %b, %d = loop(%n, bool[] true, %x, %w, %x) (%i: i64[], %s: f32[2], %t: f32[2], %u: f32[2]) {
    yield bool[] true, %t, %s, %w
  }
  yield %a, %b, %d
}
--- unchanged
