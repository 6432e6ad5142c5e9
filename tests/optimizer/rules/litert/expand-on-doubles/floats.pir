graph(%x: f32[16]) {
  %y = exp(%x)
  yield %y
}
--- unchanged
