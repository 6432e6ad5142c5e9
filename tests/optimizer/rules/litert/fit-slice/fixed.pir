graph(%x: f32[2,3]) {
  %y = slice(%x, i64[1] 1, i64[1] 2)
  yield %y
}
--- unchanged
