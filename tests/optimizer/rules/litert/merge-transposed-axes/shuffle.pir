graph(%x: f32[1,2,3,4,5]) {
  %y = transpose(%x) {permutation=[0,2,1,3,4]}
  yield %y
}
--- expect
graph(%x: f32[1,2,3,4,5]) {
  %0 = reshape(%x, i64[3] [2, 3, 20])
  %1 = transpose(%0) {permutation=[1,0,2]}
  %y = reshape(%1, i64[5] [1, 3, 2, 4, 5])
  yield %y
}
