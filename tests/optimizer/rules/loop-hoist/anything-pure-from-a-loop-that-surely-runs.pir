graph(%x: f32[3], %k: i64[]) {
  %y = loop(i64[] 2, bool[] true, %x) (%i: i64[], %s: f32[3]) {
    %g = gather(%x, %k)
    %t = add(%s, %g)
    yield bool[] true, %t
  }
  yield %y
}
--- expect
graph(%x: f32[3], %k: i64[]) {
  %g = gather(%x, %k)
  %y = loop(i64[] 2, bool[] true, %x) (%i: i64[], %s: f32[3]) {
    %t = add(%s, %g)
    yield bool[] true, %t
  }
  yield %y
}
