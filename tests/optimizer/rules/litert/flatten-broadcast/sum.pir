graph(%x: f32[2,1,2,1,2], %b: f32[3,1]) {
  %y = add(%x, %b)
  yield %y
}
--- unchanged
