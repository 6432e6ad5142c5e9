graph(%x: u64[4]) {
  %y = cast(%x) {to=i32}
  yield %y
}
--- expect
graph(%x: u64[4]) {
  %0 = bitcast(%x) {to=i64}
  %y = cast(%0) {to=i32}
  yield %y
}
