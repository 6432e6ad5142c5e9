graph(%x: f32[n,64]) {
  %y = dense(%x, f32[16,64] ...)
  yield %y
}
--- unchanged
