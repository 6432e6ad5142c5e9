graph(%x: f32[3]) {
  %y = add(%x, f32[2,3] 0)
  yield %y
}
--- expect
graph(%x: f32[3]) {
  %y = expand(%x, i64[2] [2, 3])
  yield %y
}
