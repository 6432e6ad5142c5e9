graph(%x: f32[1,3]) {
  %y = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  yield %y
}
--- unchanged
