graph(%x: f32[64]) {
  %y = cosh(%x)
  yield %y
}
--- without cosh
