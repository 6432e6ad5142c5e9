graph(%x: f32[0,2]) {
  %y = reduce_sum(%x, i64[1] 0)
  yield %y
}
--- without reduce_sum
