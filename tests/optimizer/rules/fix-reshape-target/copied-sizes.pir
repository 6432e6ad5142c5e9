# sizes: n=0
graph(%x: f32[n,m,6]) {
  %front = shape(%x) {end=2}
  %target = concat(%front, i64[2] [2, 3])
  %y = reshape(%x, %target) {allow_zero=true}
  yield %y
}
--- expect
graph(%x: f32[n,m,6]) {
  %y = reshape(%x, i64[4] [0, 0, 2, 3])
  yield %y
}
