graph(%x: f32[1,2,3,4]) {
  %heads = attention(%x, %x, %x) {scale=0.5}
  %y = transpose(%heads) {permutation=[0, 2, 1, 3]}
  yield %y
}
--- expect
graph(%x: f32[1,2,3,4]) {
  %y = attention(%x, %x, %x) {scale=0.5, result_by_token=true}
  yield %y
}
