# math: fast
graph(%x: f32[2,3]) {
  %p = dense(%x, f32[2,3] [1, 2, 3, 4, 5, 6])
  %m = reduce_mean(%p, i64[1] 1)
  %y = add(%m, f32[2] [10, 20])
  yield %y
}
--- unchanged
