graph(%x: i32[n,1]) {
  %y = mul(%x, i32[3] 0)
  yield %y
}
--- expect
graph(%x: i32[n,1]) {
  %shape = shape(%x) {end=9223372036854775807}
  %zeros = expand(i32[] 0, %shape)
  %y = expand(%zeros, i64[1] 3)
  yield %y
}
