graph(%a: f32[2,5], %b: f32[5,3]) {
  %y = matmul(%a, %b)
  yield %y
}
--- unchanged
