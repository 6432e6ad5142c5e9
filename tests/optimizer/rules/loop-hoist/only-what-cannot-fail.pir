graph(%x: f32[m], %k: i64[], %n: i64[]) {
  %y = loop(%n, bool[] true, %x) (%i: i64[], %s: f32[m]) {
    %e = exp(%x)
    %w = mul(%e, %x)
    %g = gather(%w, %k)
    %t = add(%s, %g)
    yield bool[] true, %t
  }
  yield %y
}
--- expect
graph(%x: f32[m], %k: i64[], %n: i64[]) {
  %e = exp(%x)
  %w = mul(%e, %x)
  %y = loop(%n, bool[] true, %x) (%i: i64[], %s: f32[m]) {
    %g = gather(%w, %k)
    %t = add(%s, %g)
    yield bool[] true, %t
  }
  yield %y
}
