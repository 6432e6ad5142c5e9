# sizes: n=9
graph(%x: f32[n,6]) {
  %a = slice(%x, i64[1] 1, i64[1] -1)
  %b = slice(%a, i64[1] -4, i64[1] 100, i64[1] -1)
  %c = slice(%b, i64[2] [2, 1], i64[2] [-1, -1], i64[2] [0, 1], i64[2] [2, 1])
  yield %c
}
--- expect
graph(%x: f32[n,6]) {
  %c = slice(%x, i64[2] [3, 3], i64[2] [-2, 5], i64[2] [0, 1], i64[2] [2, 1])
  yield %c
}
