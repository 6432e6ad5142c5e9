graph(%k: f32[2,3,n,4]) {
  %merged = reshape(%k, i64[3] [6, -1, 4])
  %turned = transpose(%merged) {permutation=[0, 2, 1]}
  %y = reshape(%turned, i64[4] [2, 3, 4, -1])
  yield %y
}
--- expect
graph(%k: f32[2,3,n,4]) {
  %y = transpose(%k) {permutation=[0, 1, 3, 2]}
  yield %y
}
