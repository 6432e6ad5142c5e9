graph(%x: f32[2], %go: bool[]) {
  %y = loop(i64[] 1, %go, %x) (%i: i64[], %s: f32[2]) {
    %n = neg(%s)
    yield bool[] true, %n
  }
  yield %y
}
--- unchanged
