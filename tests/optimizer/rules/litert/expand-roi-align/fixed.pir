graph(%x: f32[3,4,5,2], %r: f32[6,4], %i: i64[6]) {
  %y = roi_align(%x, %r, %i) {height=2, width=3, samples=2, scale=2}
  yield %y
}
--- without roi_align
