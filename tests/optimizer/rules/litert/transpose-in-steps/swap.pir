graph(%x: f32[2,2,2,2,2,2,2]) {
  %y = transpose(%x) {permutation=[1, 0, 2, 3, 4, 6, 5]}
  yield %y
}
--- expect
graph(%x: f32[2,2,2,2,2,2,2]) {
  %first = transpose(%x) {permutation=[1, 0, 2, 3, 4, 5, 6]}
  %y = transpose(%first) {permutation=[0, 1, 2, 3, 4, 6, 5]}
  yield %y
}
