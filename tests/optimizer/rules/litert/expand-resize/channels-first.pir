graph(%x: f32[1,2,3,3]) {
  %y = resize(%x, i64[4] [1, 2, 5, 6]) {interpolation=linear}
  yield %y
}
--- expect
graph(%x: f32[1,2,3,3]) {
  %0 = transpose(%x) {permutation=[0,2,3,1]}
  %1 = resize(%0, i64[4] [1, 5, 6, 2]) {interpolation=linear}
  %y = transpose(%1) {permutation=[0,3,1,2]}
  yield %y
}
