graph(%a: u64[4]) {
  %y = add(%a, u64[] 3)
  yield %y
}
--- expect
graph(%a: u64[4]) {
  %0 = bitcast(%a) {to=i64}
  %1 = add(%0, i64[] 3)
  %y = bitcast(%1) {to=u64}
  yield %y
}
