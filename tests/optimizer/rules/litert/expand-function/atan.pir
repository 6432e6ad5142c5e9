graph(%x: f32[64]) {
  %y = atan(%x)
  yield %y
}
--- without atan
