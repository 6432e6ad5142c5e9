graph(%x: i64[2]) {
  %first = gather(%x, i64[1] 0)
  %y = concat(%first, i64[1] 6)
  yield %y
}
--- unchanged
