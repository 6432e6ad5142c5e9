# rules: add-zero
graph(%x: i64[]) {
  %y = add(%x, i64[1] 0)
  yield %y
}
--- expect
graph(%x: i64[]) {
  %y = expand(%x, i64[1] 1)
  yield %y
}
