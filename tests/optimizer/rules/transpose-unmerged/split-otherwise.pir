graph(%k: f32[2,3,5,4]) {
  %merged = reshape(%k, i64[3] [6, 5, 4])
  %turned = transpose(%merged) {permutation=[0, 2, 1]}
  %y = reshape(%turned, i64[4] [3, 2, 4, 5])
  yield %y
}
--- unchanged
