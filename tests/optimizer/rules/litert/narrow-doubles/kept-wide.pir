graph(%x: f32[4]) {
  %d = cast(%x) {to=f64}
  %y = mul(%d, f64[] 3)
  yield %y
}
--- unchanged
