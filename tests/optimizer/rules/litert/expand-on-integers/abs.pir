graph(%x: i64[8]) {
  %d = sub(%x, i64[] 1)
  %y = abs(%d)
  yield %y
}
--- expect
graph(%x: i64[8]) {
  %d = sub(%x, i64[] 1)
  %0 = neg(%d)
  %y = max(%d, %0)
  yield %y
}
