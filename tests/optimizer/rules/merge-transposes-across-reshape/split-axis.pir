graph(%x: f32[5,6]) {
  %turned = transpose(%x)
  %heads = reshape(%turned, i64[3] [2, 3, 5])
  %y = transpose(%heads) {permutation=[0,2,1]}
  yield %y
}
--- expect
graph(%x: f32[5,6]) {
  %heads = reshape(%x, i64[3] [5, 2, 3])
  %y = transpose(%heads) {permutation=[1,0,2]}
  yield %y
}
