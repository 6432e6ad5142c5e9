graph(%x: f32[5,3]) {
  %b = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  %y = slice(%b, i64[1] 3, i64[1] 5, i64[1] 0)
  yield %y
}
--- expect
graph(%x: f32[5,3]) {
  %r = slice(%x, i64[1] 3, i64[1] 5, i64[1] 0)
  %y = dense(%r, f32[2,3] [1, 2, 3, 4, 5, 6])
  yield %y
}
