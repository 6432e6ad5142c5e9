graph(%x: f32[2,3]) {
  %y = quantize(%x, f32[3] [0.001, 0.1, 1], u8[3] [0, 128, 255]) {to=u8, axis=1}
  yield %y
}
--- without quantize
