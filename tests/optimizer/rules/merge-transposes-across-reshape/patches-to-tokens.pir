graph(%x: f32[n,2,3,4]) {
  %first = transpose(%x) {permutation=[0,3,1,2]}
  %flat = reshape(%first, i64[3] [0, 4, 6])
  %tokens = transpose(%flat) {permutation=[0,2,1]}
  yield %tokens
}
--- expect
graph(%x: f32[n,2,3,4]) {
  %tokens = reshape(%x, i64[3] [0, 6, 4])
  yield %tokens
}
