graph(%x: f32[2,1,2,3,2,2]) {
  %y = reduce_sum(%x, i64[1] 3)
  yield %y
}
--- unchanged
