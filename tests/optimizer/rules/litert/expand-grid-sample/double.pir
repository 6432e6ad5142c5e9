graph(%x: f64[2,3,4,2], %g: f64[2,3,3,2]) {
  %y = grid_sample(%x, %g)
  yield %y
}
--- unchanged
