# weights: int8
graph(%x: f32[5,2]) {
  %hidden = dense(%x, f32[2,2] [1, 0.25, 64, -9])
  %y = dense(%hidden, f32[2,2] [1, 0.001, 2, 0.001])
  yield %y
}
--- unchanged
