graph(%a: f32[n,2], %b: f32[n,3]) {
  %both = concat(%a, %b) {axis=1}
  %y = slice(%both, i64[1] -2, i64[1] 100, i64[1] 1)
  yield %y
}
--- expect
graph(%a: f32[n,2], %b: f32[n,3]) {
  %y = slice(%b, i64[1] 1, i64[1] 3, i64[1] 1)
  yield %y
}
