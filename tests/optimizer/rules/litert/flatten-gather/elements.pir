graph(%x: f32[4,3], %i: i64[2,5]) {
  %y = gather_elements(%x, %i) {axis=1}
  yield %y
}
--- without gather_elements
