graph(%x: f32[2]) {
  %y = max(%x, f32[2] [0, 1])
  yield %y
}
--- unchanged
