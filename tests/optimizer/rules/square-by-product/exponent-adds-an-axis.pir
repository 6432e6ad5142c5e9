graph(%x: f32[4]) {
  %y = pow(%x, f32[1,1] 2)
  yield %y
}
--- unchanged
