# rules: mul-zero, mul-one
graph(%x: f32[n]) {
  %shape = shape(%x) {end=1}
  %n = gather(%shape, i64[] 0)
  %zero = mul(%n, i64[] 0)
  %same = mul(i64[] 1, %n)
  yield %zero, %same
}
--- expect
graph(%x: f32[n]) {
  %shape = shape(%x) {end=1}
  %n = gather(%shape, i64[] 0)
  yield i64[] 0, %n
}
