graph(%x: i16[4]) {
  %w = cast(%x) {to=i64}
  %y = div(%w, i64[] 7)
  yield %y
}
--- expect
graph(%x: i16[4]) {
  %w = cast(%x) {to=i64}
  %0 = cast(%w) {to=i32}
  %1 = div(%0, i32[] 7)
  %y = cast(%1) {to=i64}
  yield %y
}
