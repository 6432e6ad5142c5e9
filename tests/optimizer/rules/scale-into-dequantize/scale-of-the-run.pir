# rules: scale-into-dequantize, fold-constants
graph(%x: u8[2,64], %s: f32[]) {
  %a = dequantize(%x, f32[] 1, u8[] 1) {to=f32}
  %w = dequantize(i8[32,64] 3, f32[] 1) {to=f32}
  %p = dense(%a, %w)
  %factor = mul(%s, f32[1] 0.5)
  %y = mul(%p, %factor)
  yield %y
}
--- without mul
