graph(%x: f32[3,4], %m: f32[1,4]) {
  %wide = expand(%m, i64[2] [3, 4])
  %y = add(%x, %wide)
  yield %y
}
--- expect
graph(%x: f32[3,4], %m: f32[1,4]) {
  %y = add(%x, %m)
  yield %y
}
