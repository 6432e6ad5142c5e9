graph(%x: f32[n,3]) {
  %y = transpose(%x)
  yield %y
}
--- unchanged
