graph(%x: u8[2,2], %s: f32[]) {
  %a = dequantize(%x, f32[] 1, u8[] 1) {to=f32}
  %p = dense(%a, f32[1,2] [0.5, 2])
  %y = mul(%p, %s)
  yield %y
}
--- unchanged
