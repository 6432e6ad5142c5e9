# lower: Tan
graph(%x: f32[2]) {
  %y = atanh(%x)
  yield %y
}
--- unchanged
