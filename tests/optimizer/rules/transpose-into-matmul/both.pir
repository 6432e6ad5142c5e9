graph(%a: f32[2,3,4], %b: f32[3,5]) {
  %at = transpose(%a) {permutation=[0,2,1]}
  %bt = transpose(%b)
  %y = matmul(%at, %bt) {transpose_b=true}
  yield %y
}
--- expect
graph(%a: f32[2,3,4], %b: f32[3,5]) {
  %y = matmul(%a, %b) {transpose_a=true}
  yield %y
}
