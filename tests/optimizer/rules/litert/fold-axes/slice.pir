graph(%x: f32[2,1,2,3,2,2]) {
  %y = slice(%x, i64[1] 1, i64[1] 2, i64[1] 3)
  yield %y
}
--- expect
graph(%x: f32[2,1,2,3,2,2]) {
  %three = reshape(%x, i64[3] [4, 3, 4])
  %cut = slice(%three, i64[1] 1, i64[1] 2, i64[1] 1)
  %y = reshape(%cut, i64[6] [2, 1, 2, 1, 2, 2])
  yield %y
}
