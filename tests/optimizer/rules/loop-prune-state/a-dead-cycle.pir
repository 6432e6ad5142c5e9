graph(%x: f32[2], %n: i64[]) {
  %a, %b, %d = loop(%n, bool[] true, %x, %x, %x) (%i: i64[], %s: f32[2], %t: f32[2], %u: f32[2]) {
    %p = add(%u, %t)
    %e = exp(%t)
    %q = neg(%s)
    yield bool[] true, %p, %e, %q
  }
  yield %b
}
--- expect
graph(%x: f32[2], %n: i64[]) {
  %b = loop(%n, bool[] true, %x) (%i: i64[], %t: f32[2]) {
    %e = exp(%t)
    yield bool[] true, %e
  }
  yield %b
}
