# lower: Atanh
graph(%x: f32[3] = f32[3] [1e-8, -1, 2]) {
  %y = atanh(%x)
  yield %y
}
--- without atanh
