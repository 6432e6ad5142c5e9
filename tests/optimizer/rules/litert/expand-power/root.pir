graph(%x: f32[2,3]) {
  %y = pow(%x, f32[] 0.5)
  yield %y
}
--- unchanged
