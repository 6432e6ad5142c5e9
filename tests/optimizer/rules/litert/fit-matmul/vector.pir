graph(%a: f32[3], %b: f32[2,3,4]) {
  %y = matmul(%a, %b)
  yield %y
}
--- expect
graph(%a: f32[3], %b: f32[2,3,4]) {
  %0 = unsqueeze(%a, i64[1] 0)
  %1 = unsqueeze(%0, i64[1] 0)
  %2 = matmul(%1, %b)
  %y = squeeze(%2, i64[1] -2)
  yield %y
}
