graph(%x: f64[3,4,5,2], %r: f64[6,4], %i: i64[6]) {
  %y = roi_align(%x, %r, %i) {height=2, width=3, samples=2, scale=2}
  yield %y
}
--- unchanged
