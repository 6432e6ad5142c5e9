# A draw is never made to run less often.
graph(%x: f32[2]) {
  %r = random(i64[1] 2) {to=f32}
  yield %x
}
--- unchanged
