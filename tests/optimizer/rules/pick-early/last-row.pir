# sizes: n=5
graph(%x: f32[2,n,3]) {
  %a = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  %b = softmax(%a) {axis = 2}
  %c = mul(%b, f32[1,1,2] [2, 3])
  %y = gather(%c, i64[] -1) {axis = 1}
  yield %y
}
--- expect
graph(%x: f32[2,n,3]) {
  %r = gather(%x, i64[] -1) {axis = 1}
  %a = dense(%r, f32[2,3] [1, 2, 3, 4, 5, 6])
  %b = softmax(%a) {axis = 1}
  %y = mul(%b, f32[1,2] [2, 3])
  yield %y
}
