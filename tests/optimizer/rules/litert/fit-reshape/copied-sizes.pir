graph(%x: f32[n,m,4]) {
  %y = reshape(%x, i64[4] [0, 0, 2, 2])
  yield %y
}
--- expect
graph(%x: f32[n,m,4]) {
  %0 = shape(%x) {end=9223372036854775807}
  %1 = cast(%0) {to=i32}
  %2 = slice(%1, i64[1] 0, i64[1] 1, i64[1] 0)
  %3 = shape(%x) {end=9223372036854775807}
  %4 = cast(%3) {to=i32}
  %5 = slice(%4, i64[1] 1, i64[1] 2, i64[1] 0)
  %6 = concat(%2, %5, i32[1] 2, i32[1] 2)
  %y = reshape(%x, %6) {allow_zero=true}
  yield %y
}
