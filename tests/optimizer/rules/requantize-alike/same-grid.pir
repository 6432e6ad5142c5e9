# math: exact
graph(%x: u8[3]) {
  %f = dequantize(%x, f32[] 0.1, u8[] 7) {to=f32}
  %y = quantize(%f, f32[] 0.1, u8[] 7) {to=u8}
  yield %y
}
--- expect
graph(%x: u8[3]) {
  yield %x
}
