graph(%x: f32[4]) {
  %d = cast(%x) {to=f64}
  %y = less(%d, f64[] 0.1)
  yield %y
}
--- unchanged
