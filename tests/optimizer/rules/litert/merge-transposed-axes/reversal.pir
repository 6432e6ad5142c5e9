graph(%x: f32[2,2,2,2,2]) {
  %y = transpose(%x)
  yield %y
}
--- unchanged
