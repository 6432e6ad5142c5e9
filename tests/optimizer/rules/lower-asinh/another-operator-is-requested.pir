# lower: Acosh
graph(%x: f32[2]) {
  %y = asinh(%x)
  yield %y
}
--- unchanged
