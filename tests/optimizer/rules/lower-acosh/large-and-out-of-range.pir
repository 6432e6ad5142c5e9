# lower: Acosh
graph(%x: f32[3] = f32[3] [1e20, -1e4, 1]) {
  %y = acosh(%x)
  yield %y
}
--- without acosh
