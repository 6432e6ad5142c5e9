graph(%x: f32[n,m,4]) {
  %y = shape(%x) {end=3}
  yield %y
}
--- unchanged
