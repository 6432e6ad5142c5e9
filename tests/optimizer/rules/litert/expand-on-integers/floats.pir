graph(%x: f32[2,3]) {
  %y = abs(%x)
  yield %y
}
--- unchanged
