graph(%x: f32[n,m,4]) {
  %y = shape(%x) {start=1, end=3}
  yield %y
}
--- expect
graph(%x: f32[n,m,4]) {
  %0 = shape(%x) {end=9223372036854775807}
  %1 = cast(%0) {to=i32}
  %2 = slice(%1, i64[1] 1, i64[1] 2, i64[1] 0)
  %3 = concat(%2, i32[1] 4)
  %y = cast(%3) {to=i64}
  yield %y
}
