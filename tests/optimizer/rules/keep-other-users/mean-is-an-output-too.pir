# rules: reduce-sink-add, sum-to-mean
# math: fast
graph(%x: f32[2,1] = f32[2,1] [1, 2]) {
  %p = dense(%x, f32[1,1] 1)
  %s = reduce_sum(%p, i64[1] 0)
  %m = mul(%s, f32[] 0.5)
  %y = add(%m, f32[] 10)
  yield %y, %m
}
--- expect
graph(%x: f32[2,1] = f32[2,1] [1, 2]) {
  %p = dense(%x, f32[1,1] 1)
  %m = reduce_mean(%p, i64[1] 0)
  %y = add(%m, f32[] 10)
  yield %y, %m
}
