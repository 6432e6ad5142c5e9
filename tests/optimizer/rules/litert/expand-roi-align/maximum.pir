# sizes: n=9
graph(%x: f32[3,4,5,c], %r: f32[n,4], %i: i64[n]) {
  %y = roi_align(%x, %r, %i) {height=2, width=1, scale=3, maximum=true, half_pixel=true}
  yield %y
}
--- without roi_align
