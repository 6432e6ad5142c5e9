graph(%q: i8[4,8], %r: i8[4,8]) {
  %a = dequantize(%q, f32[] 0.0213, i8[] 7) {to=f32}
  %b = dequantize(%r, f32[] 0.0137) {to=f32}
  %c = mul(%a, %b)
  %y = quantize(%c, f32[] 0.0173, i8[] -3) {to=i8}
  yield %y
}
--- without mul
