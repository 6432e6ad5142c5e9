graph(%x: f32[64]) {
  %y = erf(%x)
  yield %y
}
--- without erf
