# math: fast
graph(%x: f32[2,3,2]) {
  %a = add(f32[2,1,2] [1, 2, 3, 4], %x)
  %y = reduce_mean(%a, i64[1] 1)
  yield %y
}
--- expect
graph(%x: f32[2,3,2]) {
  %m = reduce_mean(%x, i64[1] 1)
  %y = add(%m, f32[2,2] [1, 2, 3, 4])
  yield %y
}
