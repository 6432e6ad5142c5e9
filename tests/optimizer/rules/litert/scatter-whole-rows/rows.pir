graph(%x: f32[3,4], %i: i64[2,1], %u: f32[2,4]) {
  %wide = expand(%i, i64[2] [2, 4])
  %y = scatter_elements(%x, %wide, %u)
  yield %y
}
--- without scatter_elements
