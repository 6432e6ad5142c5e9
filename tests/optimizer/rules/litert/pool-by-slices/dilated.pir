graph(%x: f32[1,6,6,2]) {
  %y = max_pool(%x) {window=[2,3], strides=[2,1], dilations=[2,2]}
  yield %y
}
--- without max_pool
