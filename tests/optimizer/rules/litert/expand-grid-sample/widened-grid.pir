graph(%x: f32[1,3,3,2], %g: f32[1,2,2,2]) {
  %wide = cast(%g) {to=f64}
  %grid = mul(%wide, f64[] 0.5)
  %y = grid_sample(%x, %grid) {interpolation=linear}
  yield %y
}
--- without grid_sample
