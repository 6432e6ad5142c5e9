graph(%x: f32[2,3,4,2], %i: i64[2,5,2]) {
  %y = gather_nd(%x, %i) {batch_axes=1}
  yield %y
}
--- without gather_nd
