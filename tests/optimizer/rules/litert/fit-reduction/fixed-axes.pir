graph(%x: f32[2,3]) {
  %y = reduce_mean(%x, i64[1] 1)
  yield %y
}
--- unchanged
