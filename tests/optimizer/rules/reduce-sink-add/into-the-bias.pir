# rules: reduce-sink-add, sum-to-mean
# math: fast
graph(%x: f32[4,3]) {
  %p = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6], f32[2] [1, 2])
  %s = reduce_sum(%p, i64[1] 0)
  %m = mul(%s, f32[] 0.25)
  %y = add(%m, f32[2] [10, 20])
  yield %y
}
--- expect
graph(%x: f32[4,3]) {
  %p = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6], f32[2] [11, 22])
  %y = reduce_mean(%p, i64[1] 0)
  yield %y
}
