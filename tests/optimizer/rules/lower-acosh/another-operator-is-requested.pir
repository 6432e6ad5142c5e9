# lower: Asinh
graph(%x: f32[2]) {
  %y = acosh(%x)
  yield %y
}
--- unchanged
