graph(%q: i8[4,8], %r: i8[4,8]) {
  %a = dequantize(%q, f32[] 0.25) {to=f32}
  %b = dequantize(%r, f32[] 0.5) {to=f32}
  %c = add(%a, %b)
  %y = quantize(%c, f32[] 1) {to=i8}
  yield %y
}
--- unchanged
