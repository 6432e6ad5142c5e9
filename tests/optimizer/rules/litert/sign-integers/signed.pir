graph(%a: i64[4]) {
  %y = add(%a, i64[] 3)
  yield %y
}
--- unchanged
