graph(%x: f32[n]) {
  %front = slice(%x, i64[1] 0, i64[1] 3)
  %a = slice(%front, i64[1] 0, i64[1] -1)
  %back = slice(%x, i64[1] -3, i64[1] 100)
  %b = slice(%back, i64[1] 1, i64[1] 2)
  yield %a, %b
}
--- unchanged
