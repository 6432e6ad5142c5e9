graph(%x: u8[2,2]) {
  %a = dequantize(%x, f32[] 0.5, u8[] 1) {to=f32}
  %y = dense(%a, f32[1,2] [0.5, 2])
  yield %y
}
--- unchanged
