graph(%n: i64[1]) {
  %y = iota(%n)
  yield %y
}
--- expect
graph(%n: i64[1]) {
  %0 = reshape(%n, i64[0] [])
  %1 = max(%0, i64[] 0)
  %y = iota(%1)
  yield %y
}
