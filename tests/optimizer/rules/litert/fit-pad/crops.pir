graph(%x: f32[2,3]) {
  %y = pad(%x, i64[4] [1, -1, 0, 2])
  yield %y
}
--- expect
graph(%x: f32[2,3]) {
  %0 = slice(%x, i64[2] [0, 1], i64[2] 4611686018427387904)
  %y = pad(%0, i32[4] [1, 0, 0, 2])
  yield %y
}
