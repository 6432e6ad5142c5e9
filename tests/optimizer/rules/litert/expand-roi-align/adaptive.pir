# sizes: n=9
graph(%x: f32[3,h,w,2], %r: f32[n,4], %i: i64[n]) {
  %y = roi_align(%x, %r, %i) {height=1, width=2, scale=3, half_pixel=true}
  yield %y
}
--- without roi_align
