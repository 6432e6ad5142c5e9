graph(%x: f32[], %c: bool[]) {
  %a, %b, %d = loop(i64[] 3, bool[] true, %x, %x, %x) (%i: i64[], %s: f32[], %t: f32[], %u: f32[]) {
    %go = less(%s, f32[] 1)
    %p = add(%s, f32[] 1)
    %q = neg(%t)
    %r = if(%c) {
      yield %t
    } {
      yield %u
    }
    yield %go, %p, %q, %r
  }
  yield %d
}
--- unchanged
