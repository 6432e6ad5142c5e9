graph(%x: f32[1,4,4,2]) {
  %q = quantize(%x, f32[] 0.02) {to=i8}
  %a = dequantize(%q, f32[] 0.02) {to=f32}
  %c = sub(%a, f32[2] [0.313, -0.771])
  %b = mul(%c, f32[2] [1.117, 0.253])
  %y = quantize(%b, f32[] 0.05) {to=i8}
  yield %y
}
--- without mul
