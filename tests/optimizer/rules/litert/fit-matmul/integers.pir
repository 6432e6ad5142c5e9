graph(%a: i32[3,2], %b: i32[3,4]) {
  %y = matmul(%a, %b) {transpose_a=true}
  yield %y
}
--- without matmul
