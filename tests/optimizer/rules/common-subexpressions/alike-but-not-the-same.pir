graph(%x: f32[2,2], %y: f32[2,2], %c: bool[]) {
  %a = sub(%x, %y)
  %b = sub(%y, %x)
  %p = softmax(%x) {axis=0}
  %q = softmax(%x) {axis=1}
  %r = random(i64[1] 2) {to=f32, seeded=true}
  %s = random(i64[1] 2) {to=f32, seeded=true}
  %z = if(%c) {
    %e = exp(%x)
    yield %e
  } {
    yield %x
  }
  %f = exp(%x)
  yield %a, %b, %p, %q, %r, %s, %z, %f
}
--- unchanged
