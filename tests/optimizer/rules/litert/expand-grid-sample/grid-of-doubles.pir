graph(%x: f32[1,3,3,2], %g: f64[1,2,2,2]) {
  %y = grid_sample(%x, %g) {interpolation=linear}
  yield %y
}
--- unchanged
