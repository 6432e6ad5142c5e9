graph(%x: f32[2], %go: bool[]) {
  %a = loop(i64[] -1, %go, %x) (%i: i64[], %s: f32[2]) {
    %e = exp(%s)
    yield bool[] true, %e
  }
  %b = loop(i64[] 1, bool[] true, %a) (%j: i64[], %t: f32[2]) {
    %n = neg(%t)
    yield bool[] true, %n
  }
  yield %b
}
--- expect
graph(%x: f32[2], %go: bool[]) {
  %n = neg(%x)
  yield %n
}
