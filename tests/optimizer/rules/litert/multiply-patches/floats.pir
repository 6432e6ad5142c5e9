graph(%x: f32[1,4,4,32]) {
  %y = conv(%x, f32[8,3,3,32] ...)
  yield %y
}
--- unchanged
