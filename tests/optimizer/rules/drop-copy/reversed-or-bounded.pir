graph(%x: f32[3], %y: f32[n]) {
  %reversed = slice(%x, i64[1] -1, i64[1] -4, i64[1] 0, i64[1] -1)
  %bounded = slice(%y, i64[1] 0, i64[1] 3)
  yield %reversed, %bounded
}
--- unchanged
