# sizes: n=0
graph(%x: f32[n,1,1,3], %y: f32[1,n,1]) {
  %a = transpose(%x) {permutation=[0,3,1,2]}
  %b = transpose(%y) {permutation=[0,2,1]}
  yield %a, %b
}
--- expect
graph(%x: f32[n,1,1,3], %y: f32[1,n,1]) {
  %a = reshape(%x, i64[4] [0, 3, 1, 1])
  %b = reshape(%y, i64[3] [1, 1, -1])
  yield %a, %b
}
