graph() {
  %y = div(i64[] -7, i64[] 2)
  yield %y
}
--- expect
graph() {
  yield i64[] -3
}
