graph(%x: f32[2,3,4,2], %g: f32[2,3,3,2]) {
  %y = grid_sample(%x, %g) {interpolation=linear, border=reflection}
  yield %y
}
--- without grid_sample
