graph(%x: i64[2], %d: i64[2] = i64[2] [-1, 3]) {
  %y = mod(%x, %d)
  yield %y
}
--- expect
graph(%x: i64[2], %d: i64[2] = i64[2] [-1, 3]) {
  %0 = equal(%d, i64[] -1)
  %1 = select(%0, i64[] 1, %d)
  %y = mod(%x, %1)
  yield %y
}
