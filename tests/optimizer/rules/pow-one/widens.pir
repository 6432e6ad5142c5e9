graph(%x: f32[2]) {
  %y = pow(%x, i64[3,1] 1)
  yield %y
}
--- expect
graph(%x: f32[2]) {
  %y = expand(%x, i64[2] [3, 1])
  yield %y
}
