graph(%x: f32[1,3,4,5,2]) {
  %y = max_pool_indices(%x) {window=[2,2,3], padding=same_upper}
  yield %y
}
--- without max_pool_indices
