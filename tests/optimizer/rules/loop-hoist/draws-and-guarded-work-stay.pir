graph(%x: f32[3], %k: i64[] = i64[] 7) {
  %y = loop(i64[] 2, bool[] true, %x) (%i: i64[], %s: f32[3]) {
    %r = random(i64[1] 3) {to=f32, seeded=true}
    %never = less(%i, i64[] 0)
    %t = if(%never) {
      %g = gather(%x, %k)
      %u = add(%s, %g)
      yield %u
    } {
      yield %r
    }
    yield bool[] true, %t
  }
  yield %y
}
--- unchanged
