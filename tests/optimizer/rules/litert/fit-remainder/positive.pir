graph(%x: i64[2]) {
  %y = mod(%x, i64[] 3)
  yield %y
}
--- unchanged
