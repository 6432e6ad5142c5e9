graph(%x: f32[5,2]) {
  %y, %i = top_k(%x, i64[1] 2) {smallest=true}
  yield %y, %i
}
--- expect
graph(%x: f32[5,2]) {
  %0 = neg(%x)
  %1 = transpose(%0) {permutation=[1,0]}
  %2, %3 = top_k(%1, i32[1] 2) {axis=-1}
  %4 = transpose(%2) {permutation=[1,0]}
  %y = neg(%4)
  %i = transpose(%3) {permutation=[1,0]}
  yield %y, %i
}
