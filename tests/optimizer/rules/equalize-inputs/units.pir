# weights: int8
# math: exact
graph(%x: f32[5,3]) {
  %y = dense(%x, f32[2,3] [1, 0.01171875, 0, 64, -0.5, 0], f32[2] [1, 2])
  yield %y
}
--- expect
graph(%x: f32[5,3]) {
  %scaled = mul(%x, f32[3] [1, 0.015625, 1])
  %y = dense(%scaled, f32[2,3] [1, 0.75, 0, 64, -32, 0], f32[2] [1, 2])
  yield %y
}
