# rules: reduce-sink-add, sum-to-mean
# math: fast
graph(%x: f32[2,1] = f32[2,1] [1, 2]) {
  %p = dense(%x, f32[1,1] 1)
  %s = reduce_sum(%p, i64[1] 0)
  %y = add(%s, f32[] 10)
  yield %y
}
--- unchanged
