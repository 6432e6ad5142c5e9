# sizes: h=6, w=7
graph(%x: f32[n,h,w,2]) {
  %y = max_pool_indices(%x) {window=[2,3], dilations=[2,1], strides=[1,2], pads=[1,1,0,1], ceil=true}
  yield %y
}
--- without max_pool_indices
