graph(%x: f32[2], %y: f32[2]) {
  %z = select(bool[2] [true, false], %x, %y)
  yield %z
}
--- unchanged
