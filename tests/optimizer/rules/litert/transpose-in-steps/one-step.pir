graph(%x: f32[2,2,2,2,2,2,2]) {
  %y = transpose(%x) {permutation=[0, 5, 1, 2, 3, 4, 6]}
  yield %y
}
--- unchanged
