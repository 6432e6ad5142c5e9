graph(%x: f32[5,2]) {
  %y = dense(%x, f32[2,2] [1, 0.001, 2, 0.001])
  yield %y
}
--- unchanged
