graph(%x: f32[5]) {
  %y = reduce_sum(%x)
  yield %y
}
--- unchanged
