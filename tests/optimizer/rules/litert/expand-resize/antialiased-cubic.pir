graph(%x: f32[2,9]) {
  %y = resize(%x, i64[2] [2, 4]) {interpolation=cubic, cubic_coefficient=-0.75, antialias=true}
  yield %y
}
--- without resize
