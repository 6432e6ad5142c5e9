# lower: Tan
graph(%x: f32[2]) {
  %y = acos(%x)
  yield %y
}
--- unchanged
