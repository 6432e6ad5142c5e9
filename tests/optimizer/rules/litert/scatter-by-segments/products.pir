graph(%x: f32[4,3], %i: i64[6,1], %u: f32[6,3]) {
  %y = scatter_nd(%x, %i, %u) {combine=mul}
  yield %y
}
--- without scatter_nd
