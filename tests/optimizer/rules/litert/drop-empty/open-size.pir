graph(%x: f32[n,2]) {
  %y = reduce_sum(%x, i64[1] 0)
  yield %y
}
--- unchanged
