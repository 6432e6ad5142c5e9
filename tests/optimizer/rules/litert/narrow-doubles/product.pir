# rules: narrow-doubles, merge-casts
graph(%x: f32[4]) {
  %d = cast(%x) {to=f64}
  %p = mul(%d, f64[] 3)
  %y = cast(%p) {to=f32}
  yield %y
}
--- expect
graph(%x: f32[4]) {
  %y = mul(%x, f32[] 3)
  yield %y
}
