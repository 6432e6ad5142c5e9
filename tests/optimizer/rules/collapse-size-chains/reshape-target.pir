graph(%x: f32[n,m,6]) {
  %y = abs(%x)
  %shape = shape(%y) {end=3}
  %n = gather(%shape, i64[1] 0)
  %m = gather(%shape, i64[1] 1)
  %rows = mul(%n, %m)
  %target = concat(%rows, i64[1] 6)
  yield %target
}
--- expect
graph(%x: f32[n,m,6]) {
  %target = sizes(%x) {program=[1, 0, 1, 1, 0, 0, 3, 0, 6]}
  yield %target
}
