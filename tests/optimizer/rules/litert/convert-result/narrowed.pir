graph(%x: f32[n,m,4]) {
  %s = shape(%x) {end=3}
  %y = cast(%s) {to=i32}
  yield %y
}
--- unchanged
