graph(%x: f32[2,3]) {
  %y = softmax(%x)
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %0 = transpose(%x) {permutation=[1,0]}
  %1 = softmax(%0) {axis=-1}
  %y = transpose(%1) {permutation=[1,0]}
  yield %y
}
