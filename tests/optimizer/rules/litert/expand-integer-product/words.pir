graph(%a: i32[n,3], %b: i32[3,2]) {
  %y = matmul(%a, %b)
  yield %y
}
--- unchanged
