# lower: Asinh
graph(%x: f32[3] = f32[3] [-1e4, 1e20, 1e-8]) {
  %y = asinh(%x)
  yield %y
}
--- without asinh
