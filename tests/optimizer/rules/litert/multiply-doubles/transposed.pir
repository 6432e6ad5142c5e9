graph(%a: f64[2,5,n], %b: f64[1,5,3]) {
  %y = matmul(%a, %b) {transpose_a=true}
  yield %y
}
--- without matmul
