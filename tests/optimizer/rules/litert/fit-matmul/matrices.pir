graph(%x: f32[2,3], %b: f32[3,4]) {
  %y = matmul(%x, %b)
  yield %y
}
--- unchanged
